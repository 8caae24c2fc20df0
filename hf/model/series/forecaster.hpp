#pragma once

// Simple forecasts of one series from its own past. None needs start values or looks ahead, and all pass over
// missing values, which are NaN.

#include <span>
#include <vector>

#include "hf/api/matrix.hpp"

namespace hf {

/// An error of more than this many standard deviations is a shock, which says little of the next.
inline constexpr double widest_error = 10;
/// Errors in z that are smaller come from rounding.
inline constexpr double least_spread = 1e-6;

/// Between a series' values y, and the standardised z on which a forecaster works.
struct SeriesScale {
  /// Above 0, z follows asinh(y / knee). That is a logarithm, which turns growth into a trend, and yet is
  /// defined for any y.
  double knee = 0;
  double centre = 0, spread = 1;

  double transform(double y) const;
  std::vector<double> transform(std::span<const double> values) const;
  double restore(double z) const;
};

/// With a lag, it repeats the value of that many steps earlier. Without one, it is the Kalman filter of a
/// structural time series model (Harvey, "Forecasting, structural time series models and the Kalman filter",
/// 1989). With each w an independent noise, that is
///
///     z = level + transient + the sum of the waves + noise,
///     level     <- level + slope + w,        slope <- slope + w,
///     transient <- persistence * transient + w,
///
/// where a wave is a sine of its own length, whose amplitude and phase also drift by a w. The mean, the last
/// value, a drift and the method of Holt and Winters are all special cases.
struct Forecaster {
  SeriesScale scale{};
  Index lag = 0;
  /// A trend is followed no further ahead than it has been seen, so that a few values cannot run away.
  bool has_trend = false;
  // The variance of each w, over that of the noise.
  double level_noise = 0, slope_noise = 0, wave_noise = 0, transient_noise = 0;
  double persistence = 0;
  std::vector<double> wavelengths{};
  /// How many values the filter must have seen. Until then, the forecast is the last value.
  Index settling = 1;
};

/// Each matrix has a row for each step of a sequence.
struct Forecasts {
  Matrix ahead;    ///< For each step ahead.
  Matrix seasons;  ///< The sum of the waves, and of what they will be a quarter of their lengths later.
};

/// The values and the results are those of z.
Forecasts run_forecaster(const Forecaster& forecaster, std::span<const double> values, Index horizon);

/// For each step and each step ahead, the latest known value that lies a multiple of `lag` before the target.
/// Where there is none, it is the latest of all, or else the mean, which a lag of 0 gives throughout. A drift
/// adds the mean change so far.
Matrix naive_forecasts(std::span<const double> values, Index lag, double mean, Index horizon,
                       bool drifts = false);

}  // namespace hf
