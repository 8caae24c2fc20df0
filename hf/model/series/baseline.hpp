#pragma once

// The simple forecast on which a forecasting net builds, as in Smyl, "A hybrid method of exponential
// smoothing and recurrent neural networks for time series forecasting", 2020.

#include <algorithm>
#include <string>

#include "hf/model/series/forecaster.hpp"

namespace hf {

/// The values of one column, along each of several sequences.
using Sequences = std::vector<std::vector<double>>;

/// A weighted mean of unlike forecasters. A short history cannot tell which of them is right, and their mean
/// forecasts better than the one that has done best so far (Bates and Granger, "The combination of
/// forecasts", 1969).
struct Baseline {
  struct Part {
    double share = 1;
    Forecaster forecaster{};
  };

  std::vector<Part> parts{};  ///< The largest share comes first.
  /// The standard deviation of the errors in z, for each step ahead.
  std::vector<double> spreads{};
  /// For sequences of unlike sizes: the spreads are multiples of each sequence's own running spread.
  bool is_relative = false;
  bool stops_at_zero = false;  ///< As counts and rainfall do.
  Index naive_lag = 1;         ///< Of the best naive forecast, against which a model is scored.

  const SeriesScale& scale() const { return parts.front().forecaster.scale; }
  double restore(double z) const {
    return stops_at_zero ? std::max(scale().restore(z), 0.0) : scale().restore(z);
  }
  Index settling() const;
  /// What most of the shares have, such as "level, trend, season of 12 steps, on a logarithmic scale".
  std::string describe() const;
};

/// What a baseline makes of one sequence. Each matrix has a row for each step.
struct BaselineRun {
  /// What a net is told at each step: the value, its surprise, and where the season stands and is heading.
  static constexpr Index signal_count = 4;

  Matrix forecasts;  ///< Of z, for each step ahead.
  Matrix spreads;    ///< Of their errors.
  Matrix signals;
};

/// For each step, the root mean square of the errors one step ahead so far, of which the later count more. It
/// is 1 before the first.
std::vector<double> running_spreads(std::span<const double> z, const Matrix& forecasts);

/// The values are those of y, with NaN for a missing one.
BaselineRun run_baseline(const Baseline& baseline, std::span<const double> values, Index horizon);

/// Chooses the parts and their constants by the errors of the forecasts that they would have made along those
/// sequences of y. The periods of the calendar, in steps, are tried beside any that the values show.
Baseline choose_baseline(const Sequences& sequences, std::vector<double> periods, Index horizon);

}  // namespace hf
