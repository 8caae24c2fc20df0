#include "hf/net/curvature.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/require.hpp"
#include "hf/net/hessian.hpp"
#include "hf/net/network_objective.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/upload.hpp"
#include "hf/solver/recipe.hpp"
#include "hf/solver/validate_options.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

class Curvature::State {
 public:
  State(const NetworkState& net, const Dataset& data)
      : handle_(net.handle),
        backend_(net.backend),
        layout_(net.layout.around(data.plant)),
        batch_(upload(backend_, layout_, data, "data")),
        objective_(backend_, layout_, batch_, nullptr, {.curvature_batch = batch_.cases()}) {
    backend_.run(op::Copy{net.parameters, parameters_});
    objective_.linearize(parameters_);
  }

  LinearOperator& gauss_newton() { return objective_.curvature(); }

  LinearOperator& hessian() {
    if (!hessian_) hessian_.emplace(backend_, layout_, batch_, parameters_);
    require(hessian_->obstacle().empty(), "there is no exact Hessian product: {}", hessian_->obstacle());
    return *hessian_;
  }

  std::vector<double> multiply(LinearOperator& matrix, const std::vector<double>& vector) {
    layout_.write(backend_, vector, in_, "the vector's element");
    matrix.apply(in_, out_);
    return layout_.read(backend_, out_);
  }

  CurvatureSolution solve(const std::vector<double>& b, double damping,
                          const CurvatureSolveOptions& options) {
    require(damping > 0 && std::isfinite(damping), "damping must be a number above 0, not {}", damping);
    validate(CgOptions{.max_steps = options.max_steps, .residual_tolerance = options.tolerance});
    layout_.write(backend_, b, in_, "the right-hand side's element");
    prepare(damping, options);
    const CgResult result = solver_->cg->solve(damping);
    const Tensor& x = result.last().x;
    gauss_newton().apply(x, out_);
    backend_.run(op::Scale{x, op::add_to(out_), damping});
    backend_.run(op::Scale{in_, op::add_to(out_), -1});
    const Vectors vectors(backend_);
    const double missed = vectors.squared_norm(out_);
    return {layout_.read(backend_, x), result.exit,
            missed == 0 ? 0 : std::sqrt(missed / vectors.squared_norm(in_)), result.last().step};
  }

 private:
  struct Solver {
    double damping;
    CurvatureSolveOptions options;
    std::unique_ptr<ApproximateInverse> preconditioner;
    std::unique_ptr<ConjugateGradient> cg;
  };

  void prepare(double damping, const CurvatureSolveOptions& options) {
    if (solver_ && solver_->damping == damping && solver_->options == options) return;
    solver_.reset();
    const Recipe recipe =
        choose_recipe(objective_.shape(), {.weight_decay = 0, .preconditioner = options.preconditioner});
    auto preconditioner = make_preconditioner(backend_, objective_, parameters_, recipe, 0);
    if (preconditioner) {
      if (const Tensor squares = preconditioner->gradient_squares())
        objective_.gradient(parameters_, out_, squares);
      preconditioner->prepare(1, damping);
    }
    auto cg =
        std::make_unique<ConjugateGradient>(backend_, CgProblem{&gauss_newton(), preconditioner.get(), in_},
                                            CgSettings{options.max_steps, 0, options.tolerance, 0, false});
    solver_ = {damping, options, std::move(preconditioner), std::move(cg)};
  }

  BackendHandle handle_;  ///< First, so that it outlives the buffers.
  Backend& backend_;
  Layout layout_;
  Batch batch_;
  Buffer parameters_ = layout_.make_vector(backend_), in_ = layout_.make_vector(backend_),
         out_ = layout_.make_vector(backend_);
  NetworkObjective objective_;
  std::optional<Hessian> hessian_;
  std::optional<Solver> solver_;
};

Curvature::Curvature(const Network& network, const Dataset& data)
    : state_(std::make_unique<State>(state_of(network), data)) {}
Curvature::Curvature(Curvature&& other) noexcept = default;
Curvature& Curvature::operator=(Curvature&& other) noexcept = default;
Curvature::~Curvature() = default;

Curvature::State& Curvature::state() const {
  require(state_ != nullptr, "this curvature has been moved from");
  return *state_;
}

std::vector<double> Curvature::gauss_newton_product(const std::vector<double>& vector) const {
  return state().multiply(state().gauss_newton(), vector);
}

std::vector<double> Curvature::hessian_product(const std::vector<double>& vector) const {
  return state().multiply(state().hessian(), vector);
}

CurvatureSolution Curvature::solve(const std::vector<double>& b, double damping,
                                   const CurvatureSolveOptions& options) const {
  return state().solve(b, damping, options);
}

}  // namespace hf
