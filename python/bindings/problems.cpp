// A user's own objective. The package has wrapped its functions, so that they return float64 in one
// dimension.

#include <algorithm>

#include "python/bindings/bind.hpp"

namespace hf::python {
namespace {

using Values = std::span<const double>;

/// The function gets copies, which it may keep or change.
template <class... Arguments>
void call(nb::handle function, std::span<double> result, Arguments... arguments) {
  with_interpreter([&] {
    const auto found =
        nb::cast<Vector>(function(to_numpy(std::vector(arguments.begin(), arguments.end()))...));
    if (found.size() != result.size()) throw InputError("a function returned an array of the wrong size");
    std::copy_n(found.data(), found.size(), result.begin());
  });
}

VectorFunction vector_function(nb::handle function) {
  if (function.is_none()) return {};
  return [function](Values x, std::span<double> result) { call(function, result, x); };
}

ProductFunction product_function(nb::handle function) {
  if (function.is_none()) return {};
  return
      [function](Values x, Values vector, std::span<double> product) { call(function, product, x, vector); };
}

LeastSquares least_squares_of(const nb::dict& parts) {
  LeastSquares problem{.residual_count = nb::cast<Index>(parts["residual_count"]),
                       .residuals = vector_function(parts["residuals"]),
                       .jacobian_product = product_function(parts["jacobian_product"]),
                       .transposed_product = product_function(parts["transposed_product"])};
  if (const VectorFunction jacobian = vector_function(parts["jacobian"]))
    problem.jacobian = [jacobian](Values x, Matrix& result) { jacobian(x, {result.begin(), result.end()}); };
  return problem;
}

Problem problem_of(const nb::dict& parts) {
  return {.loss =
              [loss = vector_function(parts["loss"])](Values x) {
                double value = 0;
                loss(x, {&value, 1});
                return value;
              },
          .gradient = vector_function(parts["gradient"]),
          .curvature_product = product_function(parts["curvature_product"]),
          .curvature_diagonal = vector_function(parts["curvature_diagonal"])};
}

template <auto parse>
nb::tuple minimize_from(SharedBackend& backend, const nb::dict& parts, const Vector& start,
                        const nb::dict& options, nb::handle callback) {
  const auto problem = parse(parts);
  auto parsed = from_python<TrainOptions>(options);
  TrainingWatch watch(parsed, callback);
  std::vector<double> parameters = copy_of(start);
  Summary summary = backend.run([&] {
    return watch.over(backend, [&] { return minimize(backend.handle, problem, parameters, parsed); });
  });
  return nb::make_tuple(to_numpy(std::move(parameters)), to_python(std::move(summary)));
}

template <auto parse>
nb::tuple check_at(const nb::dict& parts, const Vector& point, bool compares_curvature) {
  const DerivativeCheck check =
      check_derivatives(parse(parts), copy_of(point), {.compares_curvature = compares_curvature});
  return nb::make_tuple(check.passed, check.report);
}

}  // namespace

void bind_problems(nb::module_& module) {
  module.def("minimize_least_squares", minimize_from<least_squares_of>, nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none());
  module.def("minimize_problem", minimize_from<problem_of>, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("check_least_squares", check_at<least_squares_of>);
  module.def("check_problem", check_at<problem_of>);
}

}  // namespace hf::python
