#pragma once

// The simple forecast on which a forecasting net builds, as in Smyl, "A hybrid method of exponential
// smoothing and recurrent neural networks for time series forecasting", 2020.

#include <span>
#include <string>
#include <vector>

#include "hf/api/matrix.hpp"

namespace hf {

/// A structural time series model (Harvey, "Forecasting, structural time series models and the Kalman
/// filter", 1989). With each w an independent noise, the series on its own scale is
///
///     z = level + transient + the sum of the waves + noise,
///     level     <- level + slope + w,        slope <- slope_damping * slope + w,
///     transient <- persistence * transient + w,
///
/// where a wave is a sine of its own length, whose amplitude and phase also drift by a w. The mean, the last
/// value, a drift and the method of Holt and Winters are all special cases. Its Kalman filter needs no start
/// values, passes over missing steps, and never looks ahead.
struct Baseline {
  /// Above 0, z follows asinh(y / knee). That is a logarithm, which turns growth into a trend, and yet is
  /// defined for any y.
  double knee = 0;
  double centre = 0, scale = 1;
  // The variance of each w, over that of the noise.
  double level_noise = 0, slope_noise = 0, wave_noise = 0, transient_noise = 0;
  double slope_damping = 0;  ///< 0 if there is no trend.
  double persistence = 0;
  std::vector<double> wavelengths{};
  /// How many values the filter must have seen. Until then, the forecast is the last value.
  Index settling = 1;

  /// The best naive forecast repeats the value that many steps earlier. With 0 it is the mean.
  Index naive_lag = 1;
  bool is_naive = false;  ///< Whether that one takes the place of the filter's.
  /// The standard deviation of the errors in z, for each step ahead.
  std::vector<double> spreads{};

  double transform(double y) const;
  double restore(double z) const;
  /// Such as "level, trend and a season of 12 steps, on a logarithmic scale".
  std::string describe() const;
};

/// What a baseline makes of one sequence. Each matrix has a row for each step.
struct BaselineRun {
  /// What a net is told at each step: the value, its surprise, and where the season stands and is heading.
  static constexpr Index signal_count = 4;

  Matrix forecasts;  ///< Of z, for each step ahead.
  Matrix signals;
};

/// The values are those of z, with NaN for a missing one.
BaselineRun run_baseline(const Baseline& baseline, std::span<const double> values, Index horizon);

/// For each step and each step ahead, the latest known value that lies a multiple of `lag` before the target.
/// Where there is none, it is the latest of all, or else the mean.
Matrix naive_forecasts(std::span<const double> values, Index lag, double mean, Index horizon);

/// Chooses the parts and their constants by the errors of the forecasts that they would have made along those
/// sequences of y. The periods of the calendar, in steps, are tried beside any that the values show.
Baseline choose_baseline(const std::vector<std::vector<double>>& sequences, std::vector<double> periods,
                         Index horizon);

}  // namespace hf
