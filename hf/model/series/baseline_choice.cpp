#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "hf/core/base/tensor.hpp"
#include "hf/model/series/baseline.hpp"
#include "hf/model/series/periods.hpp"

namespace hf {
namespace {

using Sequences = std::vector<std::vector<double>>;

/// The latest values, which say the most about the next, and of which a few thousand say enough.
Sequences latest_of(const Sequences& all) {
  constexpr Index most_of_one = 1600, most_of_all = 3000;
  Sequences latest;
  for (Index total = 0; const std::vector<double>& values : all) {
    total += std::ssize(
        latest.emplace_back(values.end() - std::min(std::ssize(values), most_of_one), values.end()));
    if (total >= most_of_all) break;
  }
  return latest;
}

/// From the shortest to the longest. A season must have come twice to be judged.
std::vector<double> periods_to_try(const Sequences& sequences, std::vector<double> periods) {
  constexpr Index longest_period = 400;
  const std::vector<double>& values = *std::ranges::max_element(sequences, {}, &std::vector<double>::size);
  const Index longest = std::min(std::ssize(values) / 2, longest_period);
  std::erase_if(periods, [&](double period) { return period > static_cast<double>(longest); });
  for (const double found : apparent_periods(values, 2 * longest / 3)) {
    const auto is_known = [&](double period) {
      return std::abs(found - period * std::round(found / period)) < 0.1 * period;
    };
    if (std::ranges::none_of(periods, is_known)) periods.push_back(found);
  }
  std::ranges::sort(periods);
  return periods;
}

/// Judges baselines on one scale, by the forecasts that they make along some sequences.
class Judge {
 public:
  /// No forecast from before `first_step` counts.
  Judge(const Sequences& sequences, double knee, Index horizon, Index first_step)
      : blank_{.knee = knee}, values_(sequences), horizon_(horizon), first_step_(first_step) {
    double count = 0, sum = 0, norm = 0;
    each_value([&](double& y) {
      sum += y = blank_.transform(y);
      ++count;
    });
    const double centre = count > 0 ? sum / count : 0;
    each_value([&](double z) { norm = std::hypot(norm, z - centre); });
    blank_.centre = centre;
    blank_.scale = norm > 0 ? norm / std::sqrt(count) : 1;
    each_value([&](double& z) { z = (z - blank_.centre) / blank_.scale; });
  }

  /// It has the scale, and nothing else.
  const Baseline& blank() const { return blank_; }

  /// Sets the baseline's spreads, and returns the mean negative log-likelihood of y at all steps ahead, with
  /// a penalty like Akaike's for that many chosen constants. Later forecasts count more, since the filter
  /// then knows more, and since the series may have changed.
  double cost(Baseline& baseline, double constants) const {
    constexpr double least_spread = 1e-6;
    std::vector<double> squares(horizon_), weights(horizon_);
    double origins = 0, log_slopes = 0;
    for (const std::vector<double>& z : values_) {
      const Matrix forecasts = baseline.is_naive ? naive_forecasts(z, baseline.naive_lag, 0, horizon_)
                                                 : run_baseline(baseline, z, horizon_).forecasts;
      for (Index step = first_step_; step + 1 < std::ssize(z); ++step) {
        const auto weight = static_cast<double>(step + 1);
        for (Index k = 0; k < std::min(horizon_, std::ssize(z) - step - 1); ++k) {
          const double error = z[step + 1 + k] - forecasts(step, k);
          if (std::isnan(error)) continue;
          squares[k] += weight * error * error;
          weights[k] += weight;
          if (k > 0) continue;
          log_slopes += weight * log_slope(z[step + 1]);
          ++origins;
        }
      }
    }
    const double optimism = 2 * constants / std::max(origins, 1.0);
    double cost = optimism + (origins > 0 ? log_slopes / weights.front() : 0), spread = 1;
    baseline.spreads.clear();
    for (Index k = 0; k < horizon_; ++k) {
      if (weights[k] > 0) spread = std::max(std::sqrt(squares[k] / weights[k]), least_spread);
      cost += std::log(spread) / static_cast<double>(horizon_);
      // The forecasts far ahead are few and overlap, so they may look better than the near ones by luck.
      baseline.spreads.push_back(std::max(spread * (1 + optimism), k > 0 ? baseline.spreads.back() : 0));
    }
    return cost;
  }

 private:
  template <class Visit>
  void each_value(const Visit& visit) {
    for (std::vector<double>& values : values_) {
      for (double& value : values) {
        if (!std::isnan(value)) visit(value);
      }
    }
  }

  /// log(dy / dz), which makes the costs on different scales comparable.
  double log_slope(double z) const {
    return std::log(blank_.scale * (blank_.knee > 0 ? std::hypot(blank_.knee, blank_.restore(z)) : 1));
  }

  Baseline blank_;
  Sequences values_;
  Index horizon_, first_step_;
};

/// The baselines to choose from. A point of it has a position among the values of each constant, and then
/// among each period's numbers of harmonics.
class Grid {
 public:
  using Point = std::vector<Index>;

  explicit Grid(std::vector<double> periods) : periods_(std::move(periods)) {
    for (const double period : periods_) {
      std::vector<double>& counts = axes_.emplace_back(std::vector<double>{0, 1, 2, 3, 4, 6, 9, 12, 18, 26});
      const double all = std::min(std::floor(period / 2), counts.back());
      std::erase_if(counts, [&](double count) { return count >= all; });
      counts.push_back(all);
    }
  }

  Index size(std::size_t axis) const { return std::ssize(axes_[axis]); }

  /// A slowly changing level and seasons, with or without a trend.
  Point start(bool has_trend) const {
    Point point{has_trend ? size(0) - 1 : 0, 4, 0, 0, 0, 1};
    for (std::size_t axis = point.size(); axis < axes_.size(); ++axis)
      point.push_back(std::min<Index>(size(axis) - 1, 5));
    return point;
  }

  Baseline at(const Point& point, Baseline baseline) const {
    std::size_t axis = 0;
    for (double* constant : {&baseline.slope_damping, &baseline.level_noise, &baseline.slope_noise,
                             &baseline.wave_noise, &baseline.transient_noise, &baseline.persistence}) {
      *constant = axes_[axis][point[axis]];
      ++axis;
    }
    baseline.settling = baseline.slope_damping > 0 ? 3 : 1;
    for (const double period : periods_) {
      const auto harmonics = static_cast<Index>(axes_[axis][point[axis]]);
      ++axis;
      if (harmonics > 0) baseline.settling = static_cast<Index>(period) + 2;
      for (Index k = 1; k <= harmonics; ++k) {
        const double length = period / static_cast<double>(k);
        const auto is_same = [&](double other) { return std::abs(other / length - 1) < 1e-3; };
        if (std::ranges::none_of(baseline.wavelengths, is_same)) baseline.wavelengths.push_back(length);
      }
    }
    return baseline;
  }

 private:
  std::vector<double> periods_;
  std::vector<std::vector<double>> axes_{{0, 0.8, 0.9, 0.98, 1},
                                         {0, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100},
                                         {0, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10},
                                         {0, 1e-4, 1e-3, 0.01, 0.1, 1},
                                         {0, 0.3, 1, 10, 100},
                                         {0.5, 0.8, 0.95}};
};

/// The states are estimated as the filter goes, and so pay for themselves in its errors. These do not.
double chosen_constants(const Baseline& baseline) {
  const auto count = [](bool is_chosen) { return is_chosen ? 1.0 : 0.0; };
  return count(baseline.level_noise > 0) + count(baseline.slope_noise > 0) + count(baseline.wave_noise > 0) +
         2 * count(baseline.transient_noise > 0) + count(baseline.slope_damping > 0) +
         count(baseline.slope_damping > 0 && baseline.slope_damping < 1);
}

struct Choice {
  double cost = INFINITY;
  Baseline baseline{};

  bool take_if_better(const Judge& judge, Baseline other) {
    const double its_cost = judge.cost(other, chosen_constants(other));
    if (!(its_cost < cost - 1e-4) && !baseline.spreads.empty()) return false;
    *this = {its_cost, std::move(other)};
    return true;
  }
};

/// Coordinate descent, which tries each point once. It looks that many positions to each side.
Choice descend(const Grid& grid, const Judge& judge, Index reach) {
  Choice best;
  Grid::Point here;
  std::set<Grid::Point> tried;
  const auto moves_to = [&](const Grid::Point& point) {
    if (!tried.insert(point).second || !best.take_if_better(judge, grid.at(point, judge.blank())))
      return false;
    here = point;
    return true;
  };
  for (const bool has_trend : {false, true}) moves_to(grid.start(has_trend));
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    // The seasons come first, since dropping them makes all later runs cheaper.
    for (std::size_t axis = here.size(); axis-- > 0;) {
      Grid::Point point = here;
      const Index last = std::min(here[axis] + reach, grid.size(axis) - 1);
      for (point[axis] = std::max<Index>(here[axis] - reach, 0); point[axis] <= last; ++point[axis])
        has_moved = moves_to(point) || has_moved;
    }
  }
  return best;
}

}  // namespace

Baseline choose_baseline(const Sequences& sequences, std::vector<double> periods, Index horizon) {
  const Sequences latest = latest_of(sequences);
  periods = periods_to_try(latest, std::move(periods));
  const Index first_step = periods.empty() ? 2 : static_cast<Index>(periods.back()) + 1;
  double least = INFINITY, most = 0;
  Index count = 0;
  for (const std::vector<double>& values : latest) {
    for (const double value : values) {
      least = std::fmin(least, value);
      most = std::fmax(most, value);
      ++count;
    }
  }
  const Judge plain(latest, 0, horizon, first_step);
  Choice naive;
  std::vector<double> lags{1, 0};
  lags.insert(lags.end(), periods.begin(), periods.end());
  for (const double lag : lags) {
    Baseline repeat = plain.blank();
    repeat.is_naive = true;
    repeat.settling = std::max<Index>(repeat.naive_lag = std::lround(lag), 1);
    naive.take_if_better(plain, repeat);
  }

  const Grid grid(periods);
  const Index reach = count <= 500 ? 10 : 2;
  Choice best = descend(grid, plain, reach);
  if (least > 0 && most > 1.5 * least) {
    constexpr double knee_share = 0.1;
    Choice logarithmic = descend(grid, Judge(latest, knee_share * least, horizon, first_step), reach);
    if (logarithmic.cost < best.cost) best = std::move(logarithmic);
  }
  best.baseline.naive_lag = naive.baseline.naive_lag;
  // The filter's constant level is the mean too, and does not know it in advance.
  return naive.cost <= best.cost && naive.baseline.naive_lag > 0 ? naive.baseline : best.baseline;
}

}  // namespace hf
