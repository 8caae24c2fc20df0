#pragma once

// Your own objective, with no network. Its functions run on the host, on the calling thread, in float64. What
// they write starts as zeros. A value that is not finite marks a point to stay away from.

#include <functional>
#include <span>
#include <vector>

#include "hf/api/backend_handle.hpp"
#include "hf/api/derivative_check.hpp"
#include "hf/api/matrix.hpp"
#include "hf/api/options.hpp"

namespace hf {

/// Writes a vector that depends on the parameters x.
using VectorFunction = std::function<void(std::span<const double> x, std::span<double> result)>;
/// Writes the product of a vector with a matrix that depends on the parameters x.
using ProductFunction =
    std::function<void(std::span<const double> x, std::span<const double> vector, std::span<double> product)>;

/// The loss is half the sum of the squared residuals. Give either their Jacobian J, or both products with it.
struct LeastSquares {
  Index residual_count = 0;
  VectorFunction residuals{};
  /// (i, j) is the derivative of residual i by parameter j.
  std::function<void(std::span<const double> x, Matrix& jacobian)> jacobian{};
  ProductFunction jacobian_product{};    ///< J v
  ProductFunction transposed_product{};  ///< J' u
};

struct Problem {
  std::function<double(std::span<const double> x)> loss{};
  VectorFunction gradient{};
  /// With the Hessian, or better with a positive semidefinite matrix near it.
  ProductFunction curvature_product{};
  /// Optional. With more than 64 parameters, only this makes scaled damping and a preconditioner possible.
  VectorFunction curvature_diagonal{};
};

/// Lowers the loss from `parameters`, which hold the best point after each update. Options about cases,
/// sequences and validation data have no effect.
Summary minimize(const BackendHandle& backend, const LeastSquares& problem, std::vector<double>& parameters,
                 const TrainOptions& options = {});
Summary minimize(const BackendHandle& backend, const Problem& problem, std::vector<double>& parameters,
                 const TrainOptions& options = {});

/// Compares your derivatives with finite differences, for each parameter or, if there are many, for each of
/// 32 ranges. For least squares, "curvature" is J v, and "symmetry" whether J' is its transpose. A Problem's
/// "symmetry" includes its diagonal.
DerivativeCheck check_derivatives(const LeastSquares& problem, const std::vector<double>& parameters,
                                  const DerivativeCheckOptions& options = {});
DerivativeCheck check_derivatives(const Problem& problem, const std::vector<double>& parameters,
                                  const DerivativeCheckOptions& options = {});

}  // namespace hf
