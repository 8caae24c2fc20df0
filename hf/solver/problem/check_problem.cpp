// check_derivatives for a user's own problem.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "hf/core/base/random.hpp"
#include "hf/solver/objective/check_table.hpp"
#include "hf/solver/problem/problem_objective.hpp"

namespace hf {
namespace {

using Estimate = CheckTable::Estimate;

Estimate host_dot(const HostVector& a, const HostVector& b) {
  Estimate sum;
  for (std::size_t k = 0; k < a.size(); ++k) {
    sum.value += a[k] * b[k];
    sum.noise += CheckTable::rounding * std::abs(a[k] * b[k]);
  }
  return sum;
}

/// Directions are in proportion to each parameter, so that units do not matter.
class ProblemDifferences {
 public:
  ProblemDifferences(HostProblem& problem, const HostVector& x, const DerivativeCheckOptions& options)
      : problem_(problem),
        x_(x),
        step_(options.step),
        tolerance_(options.tolerance),
        table_(options),
        random_(options.seed, Random::Use::probes) {}

  HostVector random_vector(Index size) {
    HostVector values(size);
    std::ranges::generate(values, [&] { return std::copysign(0.5 + random_.uniform(), random_.normal()); });
    return values;
  }

  HostVector random_direction(Index first, Index end) {
    HostVector u = random_vector(std::ssize(x_));
    for (Index k = 0; k < std::ssize(u); ++k)
      u[k] *= k < first || k >= end ? 0 : std::isnormal(x_[k]) ? x_[k] : 1;
    return u;
  }

  double error(const Estimate& a, const Estimate& b) const { return table_.relative_error(a, b); }

  /// Of the slope of `function(x)` along u. A parameter's size may say nothing of how far it must move to
  /// matter, so if the usual step does not settle it, others are tried, and the sharpest counts.
  template <class Function>
  double slope_error(const Estimate& claimed, const Function& function, const HostVector& u) const {
    const auto along_u = [&](double length) {
      HostVector moved = x_;
      for (std::size_t k = 0; k < u.size(); ++k) moved[k] += length * u[k];
      return function(moved);
    };
    const double size = std::abs(std::ranges::max(u, {}, [](double x) { return std::abs(x); }));
    Estimate best = CheckTable::slope(along_u, step_);
    const auto blur = [](const Estimate& slope) {
      return slope.value == 0 ? INFINITY : slope.noise / std::abs(slope.value);
    };
    for (const double step : {step_ / size, step_ / std::sqrt(size), step_ * 1e-3, step_ * 1e-6}) {
      if (blur(best) <= tolerance_ || step * size > step_ * std::max(size, 1.0)) continue;
      const Estimate found = CheckTable::slope(along_u, step);
      if (blur(found) < std::min(blur(best), 0.01)) best = found;
    }
    return error(claimed, best);
  }

  /// `check(u)` returns the errors of the curvature and of its symmetry.
  template <class Loss, class Check>
  DerivativeCheck check_parts(const Loss& loss, const Check& check) {
    constexpr Index most_parts = 32;
    const HostVector gradient = problem_.gradient(x_);
    const Index size = std::ssize(x_), part = ceil_div(size, most_parts);
    for (Index first = 0; first < size; first += part) {
      const Index end = std::min(first + part, size);
      const HostVector u = random_direction(first, end);
      const auto [curvature, asymmetry] = check(u);
      table_.add(
          part == 1 ? fmt::format("parameter {}", first) : fmt::format("parameters {} to {}", first, end - 1),
          {slope_error(host_dot(gradient, u), loss, u), curvature, asymmetry});
    }
    return table_.result();
  }

 private:
  HostProblem& problem_;
  const HostVector& x_;
  double step_, tolerance_;
  CheckTable table_;
  Random random_;
};

}  // namespace

DerivativeCheck check_derivatives(const LeastSquares& problem, const std::vector<double>& parameters,
                                  const DerivativeCheckOptions& options) {
  HostLeastSquares host(problem, parameters);
  ProblemDifferences differences(host, parameters, options);
  const HostVector w = differences.random_vector(problem.residual_count),
                   pulled = host.multiply(parameters, w, true);
  // A residual is a small difference of terms, which are about as large as what the parameters make of it.
  const HostVector terms =
      host.multiply(parameters, differences.random_direction(0, std::ssize(parameters)), false);
  const auto loss = [&](const HostVector& x) {
    return Estimate{host.loss(x),
                    CheckTable::rounding * host.loss(x) + host_dot(host.residuals(x), terms).noise};
  };
  const auto mixed_residuals = [&](const HostVector& x) {
    const Estimate sum = host_dot(w, host.residuals(x));
    return Estimate{sum.value, sum.noise + host_dot(w, terms).noise};
  };
  return differences.check_parts(loss, [&](const HostVector& u) {
    const Estimate pushed = host_dot(w, host.multiply(parameters, u, false));
    return std::pair(differences.slope_error(pushed, mixed_residuals, u),
                     differences.error(pushed, host_dot(pulled, u)));
  });
}

DerivativeCheck check_derivatives(const Problem& problem, const std::vector<double>& parameters,
                                  const DerivativeCheckOptions& options) {
  HostFunctions host(problem, parameters);
  ProblemDifferences differences(host, parameters, options);
  const HostVector v = differences.random_direction(0, std::ssize(parameters)),
                   along_v = host.curvature_product(parameters, v);
  const auto loss = [&](const HostVector& x) {
    const double value = host.loss(x);
    return Estimate{value, CheckTable::rounding * std::abs(value)};
  };
  // At a minimum the gradient is 0, but what cancels in it is as large as the curvature times the parameters.
  const auto mixed_gradient = [&](const HostVector& x) {
    const Estimate sum = host_dot(v, host.gradient(x));
    return Estimate{sum.value, sum.noise + host_dot(v, along_v).noise};
  };
  // At the first parameter that u moves.
  const HostVector diagonal = host.has_diagonal() ? host.diagonal(parameters) : HostVector();
  const auto diagonal_error = [&](const HostVector& u) {
    if (diagonal.empty()) return 0.0;
    const auto k = std::ranges::find_if(u, [](double x) { return x != 0; }) - u.begin();
    HostVector unit(u.size());
    unit[k] = 1;
    return differences.error({diagonal[k]}, {host.curvature_product(parameters, unit)[k]});
  };
  return differences.check_parts(loss, [&](const HostVector& u) {
    const Estimate form = host_dot(v, host.curvature_product(parameters, u));
    return std::pair(differences.slope_error(form, mixed_gradient, u),
                     std::max(differences.error(form, host_dot(u, along_v)), diagonal_error(u)));
  });
}

}  // namespace hf
