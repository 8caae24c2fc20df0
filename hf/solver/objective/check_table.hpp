#pragma once

#include <functional>
#include <string_view>

#include "hf/api/derivative_check.hpp"
#include "hf/core/base/tensor.hpp"

namespace hf {

/// Turns comparisons with finite differences into a DerivativeCheck.
class CheckTable {
 public:
  /// What rounding leaves of a computed value, relative to it.
  static constexpr double rounding = 8 * epsilon(DType::f64);

  /// A number, and how far from it the truth may be.
  struct Estimate {
    double value = 0, noise = 0;
  };

  struct Line {
    double gradient = 0, curvature = 0, asymmetry = 0;
    std::optional<double> hessian{};
  };

  /// Throws InputError for impossible options.
  explicit CheckTable(const DerivativeCheckOptions& options);

  /// `noise` is what rounding alone may leave between the two. Where both are so small that it would decide
  /// the check, the error is measured against a size at which it cannot. NaN gives infinity.
  double relative_error(double a, double b, double noise) const;

  double relative_error(const Estimate& a, const Estimate& b) const {
    return relative_error(a.value, b.value, a.noise + b.noise);
  }

  /// The slope at 0, by a central difference. At a minimum that is all error, so a second one with twice the
  /// step measures the error.
  static Estimate slope(const std::function<Estimate(double)>& function, double step);

  void add(std::string_view part, const Line& line);
  const DerivativeCheck& result() const { return result_; }

 private:
  DerivativeCheckOptions options_;
  DerivativeCheck result_{.passed = true};
};

}  // namespace hf
