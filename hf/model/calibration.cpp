#include "hf/model/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace hf {
namespace {

/// The z for which that share of a normal distribution lies within z deviations of its mean.
double normal_half_width(double share) {
  double low = 0, high = 10;
  for (int step = 0; step < 50; ++step) {
    const double middle = (low + high) / 2;
    (std::erf(middle / std::numbers::sqrt2) < share ? low : high) = middle;
  }
  return low;
}

/// Between the two values around a position, which counts from 0.
double interpolate(std::span<const double> values, double position) {
  const auto below = std::min(static_cast<std::size_t>(position), values.size() - 1);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace

double Calibration::deviation(double prediction, double leverage) const {
  // The noise is not known to go on changing beyond the targets' usual range.
  constexpr double usual_range = 3;
  const double noise = std::exp(slope * std::clamp(prediction, -usual_range, usual_range));
  return std::sqrt(variance * (noise + leverage_factor * leverage));
}

// Beyond the first and the last quantile, the shape is a normal distribution's.
double Calibration::half_width(double share) const {
  const auto count = static_cast<double>(quantiles.size());
  const double place = std::clamp(share * (count + 1), 1.0, count);
  return interpolate(quantiles, place - 1) * normal_half_width(share) /
         normal_half_width(place / (count + 1));
}

// The two constants are searched on a grid. Their priors favour even noise and the Laplace approximation as
// it stands, which matters if there are few errors.
Calibration calibrate(std::span<const HeldOutError> errors) {
  constexpr std::size_t most_quantiles = 199;
  constexpr double slope_deviation = 0.3;
  const auto count = static_cast<double>(errors.size());
  Calibration best;
  double least_cost = std::numeric_limits<double>::infinity();
  for (int step = -6; step <= 6; ++step) {
    for (const double factor : {1, 3, 10, 30, 100}) {
      Calibration guess{1, step / 4.0, factor};
      double squares = 0, log_deviations = 0;
      for (const auto& [prediction, error, leverage] : errors) {
        const double deviation = guess.deviation(prediction, leverage);
        squares += std::pow(error / deviation, 2);
        log_deviations += std::log(deviation);
      }
      guess.variance = std::max(squares / count, std::numeric_limits<double>::min());
      const double cost = count * std::log(guess.variance) / 2 + log_deviations + std::log(factor) +
                          std::pow(guess.slope / slope_deviation, 2) / 2;
      if (!(cost < least_cost)) continue;
      least_cost = cost;
      best = guess;
    }
  }

  std::vector<double> sizes;
  sizes.reserve(errors.size());
  for (const auto& [prediction, error, leverage] : errors)
    sizes.push_back(std::abs(error) / best.deviation(prediction, leverage));
  std::ranges::sort(sizes);
  const std::size_t kept = std::min(sizes.size(), most_quantiles);
  for (std::size_t k = 1; k <= kept; ++k)
    best.quantiles.push_back(
        interpolate(sizes, static_cast<double>(k) * (count + 1) / static_cast<double>(kept + 1) - 1));
  return best;
}

}  // namespace hf
