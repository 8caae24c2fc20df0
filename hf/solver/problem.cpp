#include "hf/solver/problem.hpp"

#include "hf/core/backend_access.hpp"
#include "hf/core/require.hpp"
#include "hf/core/transfer.hpp"
#include "hf/solver/minimize.hpp"
#include "hf/solver/problem_objective.hpp"
#include "hf/solver/validate_options.hpp"

namespace hf {
namespace {

Summary minimize_on_host(const BackendHandle& handle, HostProblem&& problem, HostVector& parameters,
                         const TrainOptions& options) {
  validate(options);
  require(!options.resumes && !options.is_resumable,
          "only a net's training is resumable; call hf::minimize again from its parameters");
  Backend& backend = BackendAccess::backend(handle);
  const Index size = std::ssize(parameters);
  const auto uploaded = [&](const HostVector& values) {
    Buffer vector(backend, DType::f64, 1, size);
    copy_in(backend, as_row(ConstView(values)), vector);
    return vector;
  };
  const Buffer point = uploaded(parameters);
  const Buffer mask = options.frozen.empty() ? Buffer() : uploaded(free_parameters(options.frozen, size));
  ProblemObjective objective(backend, problem, size, options);
  TrainOptions reporting = options;
  reporting.callback = [&](const Update& update) {
    parameters.resize(size);
    copy_out(backend, point, as_row(View(parameters)));
    return options.callback ? options.callback(update) : Next::proceed;
  };
  return minimize(backend, objective, point, mask, reporting);
}

}  // namespace

Summary minimize(const BackendHandle& backend, const LeastSquares& problem, std::vector<double>& parameters,
                 const TrainOptions& options) {
  return minimize_on_host(backend, HostLeastSquares(problem, parameters), parameters, options);
}

Summary minimize(const BackendHandle& backend, const Problem& problem, std::vector<double>& parameters,
                 const TrainOptions& options) {
  return minimize_on_host(backend, HostFunctions(problem, parameters), parameters, options);
}

}  // namespace hf
