#include <algorithm>
#include <cmath>
#include <numeric>

#include "hf/core/base/require.hpp"
#include "hf/core/ops/random_sign.hpp"
#include "hf/solver/problem/problem_objective.hpp"

namespace hf {
namespace {

void validate_start(const HostVector& start) {
  require(!start.empty(), "there are no parameters");
  for (std::size_t k = 0; k < start.size(); ++k)
    require(std::isfinite(start[k]), "parameter {} (from 0) is {}, but must be finite", k, start[k]);
}

/// What the function writes to a vector of that many zeros.
template <class Function, class... Arguments>
HostVector written_by(const Function& function, std::size_t size, const Arguments&... arguments) {
  HostVector result(size);
  function(arguments..., result);
  return result;
}

}  // namespace

HostLeastSquares::HostLeastSquares(const LeastSquares& problem, const HostVector& start) : problem_(problem) {
  validate_start(start);
  require(problem.residual_count >= 1, "residual_count must be 1 or more, not {}", problem.residual_count);
  require(problem.residuals != nullptr, "the problem has no function for its residuals");
  require(problem.jacobian ? !problem.jacobian_product && !problem.transposed_product
                           : problem.jacobian_product && problem.transposed_product,
          "the problem needs either a jacobian, or both a jacobian_product and a transposed_product");
}

const HostVector& HostLeastSquares::residuals(const HostVector& x) {
  if (x != residuals_at_) {
    residuals_ = written_by(problem_.residuals, problem_.residual_count, x);
    residuals_at_ = x;
  }
  return residuals_;
}

const Matrix* HostLeastSquares::jacobian(const HostVector& x) {
  if (!problem_.jacobian) return nullptr;
  if (x != jacobian_at_) {
    jacobian_ = Matrix(problem_.residual_count, std::ssize(x));
    problem_.jacobian(x, jacobian_);
    require(jacobian_.rows() == problem_.residual_count && jacobian_.cols() == std::ssize(x),
            "the Jacobian must be {} x {}, not {} x {}", problem_.residual_count, x.size(), jacobian_.rows(),
            jacobian_.cols());
    jacobian_at_ = x;
  }
  return &jacobian_;
}

HostVector HostLeastSquares::multiply(const HostVector& x, const HostVector& vector, bool transpose) {
  const std::size_t size = transpose ? x.size() : problem_.residual_count;
  const Matrix* matrix = jacobian(x);
  if (matrix == nullptr)
    return written_by(transpose ? problem_.transposed_product : problem_.jacobian_product, size, x, vector);
  HostVector product(size);
  for (Index i = 0; i < matrix->rows(); ++i) {
    for (Index j = 0; j < matrix->cols(); ++j)
      product[transpose ? j : i] += (*matrix)(i, j) * vector[transpose ? i : j];
  }
  return product;
}

double HostLeastSquares::loss(const HostVector& x) {
  const HostVector& r = residuals(x);
  return std::inner_product(r.begin(), r.end(), r.begin(), 0.0) / 2;
}

// For random signs z, the mean of (J'z)^2 is the diagonal of J'J. Its error is relative to each entry,
// whatever their sizes, and the same signs each time keep a running maximum from drifting up.
HostVector HostLeastSquares::diagonal(const HostVector& x) {
  constexpr int probes = 16;
  HostVector sums(x.size());
  const auto add_squares = [&](const double* row, double factor) {
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += factor * row[j] * row[j];
  };
  if (const Matrix* matrix = jacobian(x)) {
    for (Index i = 0; i < matrix->rows(); ++i) add_squares(matrix->data() + i * matrix->cols(), 1);
    return sums;
  }
  HostVector signs(problem_.residual_count);
  for (int probe = 0; probe < probes; ++probe) {
    for (Index i = 0; i < problem_.residual_count; ++i) signs[i] = random_sign(probe, i);
    add_squares(multiply(x, signs, true).data(), 1.0 / probes);
  }
  return sums;
}

HostFunctions::HostFunctions(const Problem& problem, const HostVector& start) : problem_(problem) {
  validate_start(start);
  require(problem.loss && problem.gradient && problem.curvature_product, "the problem has no {}",
          !problem.loss       ? "loss"
          : !problem.gradient ? "gradient"
                              : "curvature_product");
}

HostVector HostFunctions::gradient(const HostVector& x) { return written_by(problem_.gradient, x.size(), x); }

HostVector HostFunctions::curvature_product(const HostVector& x, const HostVector& vector) {
  return written_by(problem_.curvature_product, x.size(), x, vector);
}

HostVector HostFunctions::diagonal(const HostVector& x) {
  return written_by(problem_.curvature_diagonal, x.size(), x);
}

}  // namespace hf
