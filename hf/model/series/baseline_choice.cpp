#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "hf/core/base/tensor.hpp"
#include "hf/model/series/baseline.hpp"
#include "hf/model/series/periods.hpp"

namespace hf {
namespace {

/// The latest values, which say the most about the next, and of which a few thousand say enough.
Sequences latest_of(const Sequences& all) {
  constexpr Index most_of_one = 1600, most_of_all = 3000;
  const auto kept = [&](const std::vector<double>& values) {
    return std::min(std::ssize(values), most_of_one);
  };
  const Index stride = std::max<Index>(
      std::transform_reduce(all.begin(), all.end(), Index{0}, std::plus(), kept) / most_of_all, 1);
  Sequences latest;
  for (std::size_t k = 0; k < all.size(); k += stride)
    latest.emplace_back(all[k].end() - kept(all[k]), all[k].end());
  return latest;
}

/// Whether the changes of one sequence are several times as large as another's. Short ones cannot tell.
bool differ_in_size(const Sequences& sequences) {
  constexpr double fewest_changes = 20, usual_ratio = 3;
  double least = INFINITY, most = 0;
  for (const std::vector<double>& values : sequences) {
    double sum = 0, count = 0;
    for (std::size_t k = 1; k < values.size(); ++k) {
      if (std::isnan(values[k] - values[k - 1])) continue;
      sum += std::abs(values[k] - values[k - 1]);
      ++count;
    }
    if (count < fewest_changes || sum == 0) continue;
    least = std::min(least, sum / count);
    most = std::max(most, sum / count);
  }
  return most > usual_ratio * least;
}

/// The weighted root mean square of some errors, in which a shock only counts as a large error.
double spread_of(const std::vector<double>& errors, const std::vector<double>& weights) {
  std::vector<double> sorted = errors;
  const auto large = sorted.begin() + 19 * std::ssize(sorted) / 20;
  std::ranges::nth_element(sorted, large);
  // That quantile of a normal distribution is at two standard deviations.
  const double limit = widest_error * *large / 2;
  double squares = 0;
  for (std::size_t k = 0; k < errors.size(); ++k)
    squares += weights[k] * std::pow(std::min(errors[k], limit), 2);
  return std::max(std::sqrt(squares / std::reduce(weights.begin(), weights.end())), least_spread);
}

/// From the shortest to the longest. A season must have come twice to be judged.
std::vector<double> periods_to_try(const Sequences& sequences, std::vector<double> periods) {
  constexpr Index longest_period = 400;
  const std::vector<double>& values = *std::ranges::max_element(sequences, {}, &std::vector<double>::size);
  const Index longest = std::min(std::ssize(values) / 2, longest_period);
  std::erase_if(periods, [&](double period) { return period > static_cast<double>(longest); });
  const std::vector<double> calendar = periods;
  for (const double found : apparent_periods(values, 2 * longest / 3)) {
    const auto is_known = [&](double period) {
      return std::abs(found - period * std::round(found / period)) < 0.1 * period;
    };
    if (std::ranges::none_of(calendar, is_known)) periods.push_back(found);
  }
  std::ranges::sort(periods);
  return periods;
}

/// Those that a naive forecast might repeat.
std::vector<Index> lags_of(const std::vector<double>& periods) {
  std::vector<Index> lags{1};
  for (const double period : periods) lags.push_back(std::lround(period));
  return lags;
}

/// A filter estimates its states as it goes, so they pay for themselves in its errors. These do not.
double chosen_constants(const Forecaster& forecaster) {
  const auto count = [](double noise) { return noise > 0 ? 1.0 : 0.0; };
  return count(forecaster.level_noise) + count(forecaster.slope_noise) + count(forecaster.wave_noise) +
         2 * count(forecaster.transient_noise) + (forecaster.has_trend ? 1 : 0);
}

/// Judges forecasters on one scale, by the forecasts that they make along some sequences.
class Judge {
 public:
  struct Verdict {
    double cost = INFINITY;  ///< The mean negative log-likelihood of y at all steps ahead, with a penalty.
    std::vector<double> spreads{};
  };

  /// No forecast from before `first_step` counts.
  Judge(const Sequences& sequences, double knee, Index horizon, Index first_step, bool is_relative)
      : scale_{knee},
        values_(sequences),
        horizon_(horizon),
        first_step_(first_step),
        is_relative_(is_relative) {
    double count = 0, sum = 0, norm = 0;
    each_value([&](double& y) {
      sum += y = scale_.transform(y);
      ++count;
    });
    const double centre = count > 0 ? sum / count : 0;
    each_value([&](double z) { norm = std::hypot(norm, z - centre); });
    scale_ = {knee, centre, norm > 0 ? norm / std::sqrt(count) : 1};
    each_value([&](double& z) { z = (z - scale_.centre) / scale_.spread; });
  }

  const SeriesScale& scale() const { return scale_; }

  Verdict operator()(const Forecaster& forecaster) const {
    return of([&](std::size_t k) { return run_forecaster(forecaster, values_[k], horizon_).ahead; },
              chosen_constants(forecaster));
  }

  double cost_of_naive(Index lag) const {
    return of([&](std::size_t k) { return naive_forecasts(values_[k], lag, 0, horizon_); }, 0).cost;
  }

  /// Of the forecasts of z along each sequence. The penalty for that many constants is like Akaike's. Later
  /// forecasts count more, since a filter then knows more, and since the series may have changed.
  Verdict of(const std::function<Matrix(std::size_t)>& forecasts_of, double constants) const {
    std::vector<std::vector<double>> errors(horizon_), weights(horizon_);
    double log_slopes = 0;
    for (std::size_t sequence = 0; const std::vector<double>& z : values_) {
      const Matrix forecasts = forecasts_of(sequence++);
      const std::vector<double> sizes =
          is_relative_ ? running_spreads(z, forecasts) : std::vector(z.size(), 1.0);
      for (Index step = first_step_; step + 1 < std::ssize(z); ++step) {
        const auto weight = static_cast<double>(step + 1);
        for (Index k = 0; k < std::min(horizon_, std::ssize(z) - step - 1) && sizes[step] > least_spread;
             ++k) {
          const double error = std::abs(z[step + 1 + k] - forecasts(step, k)) / sizes[step];
          if (std::isnan(error)) continue;
          errors[k].push_back(error);
          weights[k].push_back(weight);
          if (k == 0) log_slopes += weight * (log_slope(z[step + 1]) + std::log(sizes[step]));
        }
      }
    }
    const auto origins = static_cast<double>(errors.front().size());
    const double optimism = 2 * constants / std::max(origins, 1.0);
    Verdict verdict{optimism +
                    (origins > 0 ? log_slopes / std::reduce(weights[0].begin(), weights[0].end()) : 0)};
    double spread = 1, widest = 0;
    for (Index k = 0; k < horizon_; ++k) {
      if (!errors[k].empty()) spread = spread_of(errors[k], weights[k]);
      verdict.cost += std::log(spread) / static_cast<double>(horizon_);
      // The forecasts far ahead are few and overlap, so they may look better than the near ones by luck.
      verdict.spreads.push_back(widest = std::max(widest, spread * (1 + optimism)));
    }
    return verdict;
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
    return std::log(scale_.spread * (scale_.knee > 0 ? std::hypot(scale_.knee, scale_.restore(z)) : 1));
  }

  SeriesScale scale_;
  Sequences values_;
  Index horizon_, first_step_;
  bool is_relative_;
};

enum class Trend { none, steady, changing };

/// The filters with one kind of trend. A point of the grid has a position among the values of each constant,
/// and then among each period's numbers of harmonics.
class Grid {
 public:
  using Point = std::vector<Index>;

  Grid(std::vector<double> periods, Trend trend) : periods_(std::move(periods)), trend_(trend) {
    if (trend != Trend::changing) axes_.front() = {0};
    for (const double period : periods_) {
      std::vector<double>& counts = axes_.emplace_back(std::vector<double>{0, 1, 2, 3, 4, 6, 9, 12, 18, 26});
      const double all = std::min(std::floor(period / 2), counts.back());
      std::erase_if(counts, [&](double count) { return count >= all; });
      counts.push_back(all);
    }
  }

  Index size(std::size_t axis) const { return std::ssize(axes_[axis]); }

  /// A slowly changing level and seasons.
  Point start() const {
    Point point{0, 4, 0, 0, 1};
    for (std::size_t axis = point.size(); axis < axes_.size(); ++axis)
      point.push_back(std::min<Index>(size(axis) - 1, 5));
    return point;
  }

  Forecaster at(const Point& point, const SeriesScale& scale) const {
    Forecaster filter{.scale = scale, .has_trend = trend_ != Trend::none};
    std::size_t axis = 0;
    for (double* constant : {&filter.slope_noise, &filter.level_noise, &filter.wave_noise,
                             &filter.transient_noise, &filter.persistence}) {
      *constant = axes_[axis][point[axis]];
      ++axis;
    }
    filter.settling = filter.has_trend ? 3 : 1;
    for (const double period : periods_) {
      const auto harmonics = static_cast<Index>(axes_[axis][point[axis]]);
      ++axis;
      if (harmonics > 0) filter.settling = static_cast<Index>(period) + 2;
      for (Index k = 1; k <= harmonics; ++k) {
        const double length = period / static_cast<double>(k);
        const auto is_same = [&](double other) { return std::abs(other / length - 1) < 1e-3; };
        if (std::ranges::none_of(filter.wavelengths, is_same)) filter.wavelengths.push_back(length);
      }
    }
    return filter;
  }

 private:
  std::vector<double> periods_;
  Trend trend_;
  std::vector<std::vector<double>> axes_{{1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10},
                                         {0, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100},
                                         {0, 1e-4, 1e-3, 0.01, 0.1, 1},
                                         {0, 0.3, 1, 10, 100},
                                         {0.5, 0.8, 0.95}};
};

struct Choice {
  double cost = INFINITY;
  std::optional<Forecaster> forecaster{};

  bool take_if_better(const Judge& judge, Forecaster other) {
    const double its_cost = judge(other).cost;
    if (forecaster && !(its_cost < cost - 1e-4)) return false;
    *this = {its_cost, std::move(other)};
    return true;
  }
};

/// Coordinate descent from that point, which ends at the best. It looks that many positions to each side.
Choice descend(const Grid& grid, const Judge& judge, Index reach, Grid::Point& here) {
  Choice best;
  std::set<Grid::Point> tried;
  const auto moves_to = [&](const Grid::Point& point) {
    if (!tried.insert(point).second || !best.take_if_better(judge, grid.at(point, judge.scale())))
      return false;
    here = point;
    return true;
  };
  for (bool has_moved = moves_to(Grid::Point(here)); std::exchange(has_moved, false);) {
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

/// The best naive forecast with and without a drift, and on each scale the best filter with each trend.
std::vector<Choice> best_of_each_kind(const std::vector<Judge>& judges, const std::vector<double>& periods,
                                      Index reach) {
  std::vector<Choice> choices;
  for (const bool drifts : {false, true}) {
    Choice& best = choices.emplace_back();
    for (const Index lag : lags_of(periods))
      best.take_if_better(
          judges.front(),
          {.scale = judges.front().scale(), .lag = lag, .has_trend = drifts, .settling = lag});
  }
  Grid::Point point = Grid(periods, Trend::steady).start();
  for (const Trend trend : {Trend::steady, Trend::none, Trend::changing}) {
    for (const Judge& judge : judges) choices.push_back(descend(Grid(periods, trend), judge, reach, point));
  }
  return choices;
}

/// Each share follows exp(-evidence * cost), as Akaike's weights do.
std::vector<Baseline::Part> combine(std::vector<Choice> choices, double evidence) {
  constexpr double least_weight = 0.05;
  std::ranges::stable_sort(choices, {}, &Choice::cost);
  std::vector<Baseline::Part> parts;
  double total = 0;
  for (const Choice& choice : choices) {
    const double weight = parts.empty() ? 1 : std::exp(evidence * (choices.front().cost - choice.cost));
    if (!(weight >= least_weight)) break;
    parts.push_back({weight, choice.forecaster.value()});
    total += weight;
  }
  for (Baseline::Part& part : parts) part.share /= total;
  return parts;
}

}  // namespace

Baseline choose_baseline(const Sequences& sequences, std::vector<double> periods, Index horizon) {
  const Sequences latest = latest_of(sequences);
  periods = periods_to_try(latest, std::move(periods));
  const bool is_relative = differ_in_size(sequences);
  // A running spread needs some errors first.
  const Index first_step =
      std::max(periods.empty() ? 2 : static_cast<Index>(periods.back()) + 1, Index{is_relative ? 10 : 0});
  double least = INFINITY, most = 0, count = 0;
  for (const std::vector<double>& values : latest) {
    for (const double value : values) {
      least = std::fmin(least, value);
      most = std::fmax(most, value);
      ++count;
    }
  }
  constexpr double knee_share = 0.1;
  std::vector<Judge> judges{{latest, 0, horizon, first_step, is_relative}};
  if (least > 0 && most > 1.5 * least)
    judges.emplace_back(latest, knee_share * least, horizon, first_step, is_relative);

  // Forecasts that overlap share their errors, and a series may change its ways. So four horizons of it count
  // as one piece of evidence.
  const double evidence = count / static_cast<double>(4 * horizon);
  Baseline baseline{combine(best_of_each_kind(judges, periods, count <= 500 ? 10 : 2), evidence),
                    std::vector(horizon, 1.0), is_relative};
  auto all_values = std::views::join(sequences);
  baseline.stops_at_zero = std::ranges::count(all_values, 0) > 1 &&
                           std::ranges::none_of(all_values, [](double y) { return y < 0; });
  const Judge& judge = baseline.scale().knee > 0 ? judges.back() : judges.front();
  baseline.spreads =
      judge
          .of([&](std::size_t k) { return run_baseline(baseline, latest[k], horizon).forecasts; },
              chosen_constants(baseline.parts.front().forecaster))
          .spreads;

  std::vector<Index> lags = lags_of(periods);
  lags.push_back(0);
  baseline.naive_lag =
      std::ranges::min(lags, {}, [&](Index lag) { return judges.front().cost_of_naive(lag); });
  return baseline;
}

}  // namespace hf
