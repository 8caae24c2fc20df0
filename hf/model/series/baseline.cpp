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

BaselineRun run_baseline(const Baseline& baseline, std::span<const double> values, Index horizon) {
  const Index steps = std::ssize(values);
  BaselineRun run{Matrix(steps, horizon), Matrix(steps, BaselineRun::signal_count)};
  for (const auto& [share, forecaster] : baseline.parts) {
    std::vector<double> z;
    for (const double y : values) z.push_back(forecaster.scale.transform(y));
    const Forecasts own = run_forecaster(forecaster, z, horizon);
    for (Index step = 0; step < steps; ++step) {
      for (Index k = 0; k < horizon; ++k)
        run.forecasts(step, k) += share * forecaster.scale.restore(own.ahead(step, k));
      for (Index k = 0; k < own.seasons.cols(); ++k) run.signals(step, 2 + k) += share * own.seasons(step, k);
    }
  }
  for (double& forecast : run.forecasts) forecast = baseline.scale().transform(forecast);

  const double spread = baseline.spreads.empty() ? 1 : baseline.spreads.front();
  for (Index step = 0; step < steps; ++step) {
    const double z = baseline.scale().transform(values[step]), first = std::isnan(z) ? 0 : z;
    const double expected = step > 0 ? run.forecasts(step - 1, 0) : first;
    run.signals(step, 0) = softened(std::isnan(z) ? expected : z);
    run.signals(step, 1) = std::isnan(z) ? 0 : softened((z - expected) / spread);
  }
  return run;
}

}  // namespace hf
