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
  constexpr double most_quantiles = 199;
  constexpr double slope_deviation = 0.3;
  double total = 0, squared_weights = 0;
  for (const HeldOutError& each : errors) {
    total += each.weight;
    squared_weights += each.weight * each.weight;
  }
  // This is Kish's effective number of rows, which is their number if all weigh the same.
  const double count = total * total / squared_weights;
  Calibration best;
  double least_cost = std::numeric_limits<double>::infinity();
  for (int step = -6; step <= 6; ++step) {
    for (const double factor : {1, 3, 10, 30, 100}) {
      Calibration guess{1, step / 4.0, factor};
      double squares = 0, log_deviations = 0;
      for (const auto& [prediction, error, leverage, weight] : errors) {
        const double deviation = guess.deviation(prediction, leverage);
        squares += weight / total * std::pow(error / deviation, 2);
        log_deviations += weight / total * std::log(deviation);
      }
      guess.variance = std::max(squares, std::numeric_limits<double>::min());
      const double cost = count * (std::log(guess.variance) / 2 + log_deviations) + std::log(factor) +
                          std::pow(guess.slope / slope_deviation, 2) / 2;
      if (!(cost < least_cost)) continue;
      least_cost = cost;
      best = guess;
    }
  }

  std::vector<std::pair<double, double>> sizes;
  sizes.reserve(errors.size());
  for (const auto& [prediction, error, leverage, weight] : errors)
    sizes.emplace_back(std::abs(error) / best.deviation(prediction, leverage), weight * count / total);
  std::ranges::sort(sizes);
  // The kth smallest of n errors is exceeded with a chance of 1 - k / (n + 1).
  const double kept = std::min(std::round(count), most_quantiles);
  for (double rank = 0; const auto& [size, rows] : sizes) {
    rank += rows;
    const double wanted = std::min(std::floor((rank + 0.5) * (kept + 1) / (count + 1)), kept);
    best.quantiles.resize(static_cast<std::size_t>(wanted), size);
  }
  best.quantiles.resize(static_cast<std::size_t>(kept), sizes.back().first);
  return best;
}

}  // namespace hf
