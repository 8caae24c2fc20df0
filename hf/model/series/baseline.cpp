#include "hf/model/series/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/format.h>

namespace hf {
namespace {

/// A trend carries a value beyond all that the net has seen, and asinh slows that down.
double softened(double signal) { return 2 * std::asinh(signal / 2); }

}  // namespace

Index Baseline::settling() const {
  Index most = 1;
  for (const Part& part : parts) most = std::max(most, part.forecaster.settling);
  return most;
}

std::string Baseline::describe() const {
  double trend = 0, logarithm = 0;
  std::map<double, double> seasons;
  for (const auto& [share, forecaster] : parts) {
    if (forecaster.has_trend) trend += share;
    if (forecaster.scale.knee > 0) logarithm += share;
    if (forecaster.lag > 1) seasons[static_cast<double>(forecaster.lag)] += share;
    // The harmonics of each season follow it, and are ever shorter.
    for (double last = 0; const double length : forecaster.wavelengths) {
      if (length > std::exchange(last, length)) seasons[length] += share;
    }
  }
  std::string text = trend > 0.5 ? "level, trend" : "level";
  for (const auto& [length, share] : seasons) {
    if (share > 0.5) text += fmt::format(", season of {:.5g} steps", length);
  }
  return logarithm > 0.5 ? text + ", on a logarithmic scale" : text;
}

std::vector<double> running_spreads(std::span<const double> z, const Matrix& forecasts) {
  std::vector<double> spreads{1};
  double squares = 0, weights = 0;
  for (Index step = 1; step < std::ssize(z); ++step) {
    if (const double error = z[step] - forecasts(step - 1, 0); !std::isnan(error)) {
      const auto weight = static_cast<double>(step * step);
      squares += weight * error * error;
      weights += weight;
    }
    spreads.push_back(weights > 0 ? std::max(std::sqrt(squares / weights), least_spread) : 1);
  }
  return spreads;
}

BaselineRun run_baseline(const Baseline& baseline, std::span<const double> values, Index horizon) {
  const Index steps = std::ssize(values);
  BaselineRun run{Matrix(steps, horizon), Matrix(steps, horizon), Matrix(steps, BaselineRun::signal_count)};
  for (const auto& [share, forecaster] : baseline.parts) {
    const Forecasts own = run_forecaster(forecaster, forecaster.scale.transform(values), horizon);
    for (Index step = 0; step < steps; ++step) {
      for (Index k = 0; k < horizon; ++k)
        run.forecasts(step, k) += share * forecaster.scale.restore(own.ahead(step, k));
      for (Index k = 0; k < own.seasons.cols(); ++k) run.signals(step, 2 + k) += share * own.seasons(step, k);
    }
  }
  for (double& forecast : run.forecasts) forecast = baseline.scale().transform(forecast);

  const std::vector<double> z = baseline.scale().transform(values);
  const std::vector<double> sizes =
      baseline.is_relative ? running_spreads(z, run.forecasts) : std::vector(z.size(), 1.0);
  for (Index step = 0; step < steps; ++step) {
    for (Index k = 0; k < horizon; ++k) run.spreads(step, k) = sizes[step] * baseline.spreads[k];
    const bool is_known = !std::isnan(z[step]);
    const double expected = step > 0 ? run.forecasts(step - 1, 0) : is_known ? z[step] : 0;
    run.signals(step, 0) = softened(is_known ? z[step] : expected);
    run.signals(step, 1) = is_known ? softened((z[step] - expected) / run.spreads(step, 0)) : 0;
  }
  return run;
}

}  // namespace hf
