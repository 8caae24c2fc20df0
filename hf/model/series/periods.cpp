#include "hf/model/series/periods.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <optional>

namespace hf {
namespace {

/// One shock would outweigh all else, so no value may lie further outside the bulk than that is wide.
std::vector<double> winsorised(std::vector<double> values) {
  std::vector<double> known = values;
  std::erase_if(known, [](double value) { return std::isnan(value); });
  if (known.empty()) return values;
  std::ranges::sort(known);
  const std::size_t tail = known.size() / 50;
  const double low = known[tail], high = known[known.size() - 1 - tail];
  for (double& value : values) value = high > low ? std::clamp(value, 2 * low - high, 2 * high - low) : value;
  return values;
}

/// Less its straight line of least squares, and with 0 for a missing value.
std::vector<double> detrended(std::vector<double> values) {
  double count = 0, t = 0, y = 0, tt = 0, ty = 0;
  for (double step = 0; const double value : values) {
    ++step;
    if (std::isnan(value)) continue;
    ++count;
    t += step;
    y += value;
    tt += step * step;
    ty += step * value;
  }
  const double slope = (count * ty - t * y) / (count * tt - t * t);
  for (double step = 0; double& value : values) {
    const double rest = value - y / count - slope * (++step - t / count);
    value = std::isfinite(rest) ? rest : 0;
  }
  return values;
}

/// The highest peak of the autocorrelation after its first fall below 0. The usual estimate shrinks with the
/// lag, so a period wins over its multiples.
std::optional<double> highest_peak(const std::vector<double>& values, Index longest) {
  const Index count = std::ssize(values);
  std::vector<double> sums(std::min(longest + 2, count));
  for (Index lag = 0; lag < std::ssize(sums); ++lag) {
    for (Index k = lag; k < count; ++k) sums[lag] += values[k] * values[k - lag];
  }
  double highest = 0;
  std::vector<Index> peaks;
  for (auto lag = std::ranges::find_if(sums, [](double sum) { return sum < 0; }) - sums.begin() + 1;
       lag + 1 < std::ssize(sums); ++lag) {
    if (sums[lag] <= sums[lag - 1] || sums[lag] < sums[lag + 1]) continue;
    peaks.push_back(lag);
    highest = std::max(highest, sums[lag]);
  }
  // White noise has correlations of about 1 / sqrt(count).
  if (peaks.empty() || highest <= sums[0] * std::max(0.1, 2.5 / std::sqrt(static_cast<double>(count))))
    return std::nullopt;
  const Index best = *std::ranges::find_if(peaks, [&](Index lag) { return sums[lag] == highest; });
  // In a long series it hardly shrinks, and noise may favour a multiple.
  const auto divides_best = [&](Index lag) { return best % lag == 0 && sums[lag] > 0.8 * highest; };
  return static_cast<double>(*std::ranges::find_if(peaks, divides_best));
}

/// The sum of squares that the first harmonics of a period explain, by the periodogram.
double explained_by(const std::vector<double>& values, double period, Index harmonics) {
  double power = 0;
  for (Index k = 1; k <= harmonics; ++k) {
    const std::complex<double> turn = std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(k) / period);
    std::complex<double> sum;
    for (const double value : values) sum = sum * turn + value;
    power += std::norm(sum);
  }
  return 2 * power / static_cast<double>(values.size());
}

/// A tide or a machine does not count in steps. So the best period near the lag replaces it, if the
/// likelihood ratio leaves no doubt.
double refined(const std::vector<double>& values, double lag) {
  constexpr double least_ratio = 12, most_harmonics = 8;
  const auto count = static_cast<double>(values.size());
  const double harmonics = std::min(std::floor(0.45 * lag), most_harmonics);
  if (harmonics == 0) return lag;
  const auto explained = [&](double period) { return explained_by(values, period, std::lround(harmonics)); };
  // From one trial to the next, the shortest wave slips by a thirtieth of its length over the whole series.
  const double step = lag * lag / (30 * harmonics * count);
  const Index reach = std::lround(std::min(lag / 10, 1.0) / step);
  const double whole = explained(lag);
  std::pair best(whole, lag);
  for (Index k = -reach; k <= reach; ++k) {
    const double period = lag + step * static_cast<double>(k);
    best = std::max(best, {explained(period), period});
  }
  const double noise =
      (std::inner_product(values.begin(), values.end(), values.begin(), 0.0) - whole) / count;
  return best.first - whole > least_ratio * std::abs(noise) ? best.second : lag;
}

}  // namespace

// The changes show a sharp season on a wandering level, and the values a smooth one under noise.
std::vector<double> apparent_periods(std::span<const double> values, Index longest) {
  std::vector<double> changes, periods;
  for (std::size_t k = 1; k < values.size(); ++k) changes.push_back(values[k] - values[k - 1]);
  for (const std::vector<double>& series : {changes, std::vector(values.begin(), values.end())}) {
    const std::vector<double> rest = detrended(winsorised(series));
    const std::optional<double> lag = highest_peak(rest, longest);
    if (!lag) continue;
    const double period = refined(rest, *lag);
    if (periods.empty() || std::abs(period / periods.front() - 1) > 1e-3) periods.push_back(period);
  }
  return periods;
}

}  // namespace hf
