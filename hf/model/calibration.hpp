#pragma once

#include <span>
#include <vector>

namespace hf {

/// One prediction of a row that the net was not trained on, in standardised units.
struct HeldOutError {
  double prediction = 0;
  double error = 0;
  double leverage = 0;  ///< The variance that the weights' uncertainty gives it, over that of the noise.
  double weight = 1;
};

/// How far one target's predictions miss. For a prediction y with the leverage h, the variance is
///
///     variance * (exp(slope * y) + leverage_factor * h),
///
/// of which the first term is the noise, and the second the Laplace approximation's.
struct Calibration {
  double variance = 0, slope = 0, leverage_factor = 1;
  /// Of the errors' sizes in deviations, in rising order. With n of them, the kth is exceeded with a chance
  /// of 1 - k / (n + 1).
  std::vector<double> quantiles{};

  double deviation(double prediction, double leverage) const;
  /// How many deviations to each side hold that share of the targets.
  double half_width(double share) const;
};

/// The most likely constants, and the quantiles that the errors really have, as in split conformal prediction
/// (Lei et al., "Distribution-free predictive inference for regression", 2018).
Calibration calibrate(std::span<const HeldOutError> errors);

}  // namespace hf
