#include "hf/model/series/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include <fmt/format.h>

namespace hf {
namespace {

class KalmanFilter {
 public:
  explicit KalmanFilter(const Baseline& model)
      : model_(model), state_(first_wave + 2 * model.wavelengths.size()), covariance_(size(), size()) {
    // This variance stands for knowing nothing.
    constexpr double diffuse = 1e9;
    for (const double length : model.wavelengths)
      turns_.emplace_back(std::cos(2 * std::numbers::pi / length), std::sin(2 * std::numbers::pi / length));
    const double has_trend = model.slope_damping > 0 ? 1 : 0;
    noises_ = {model.level_noise, has_trend * model.slope_noise, model.transient_noise};
    noises_.resize(size(), model.wave_noise);
    for (Index k = 0; k < size(); ++k) covariance_(k, k) = diffuse;
    covariance_(slope, slope) *= has_trend;
    covariance_(transient, transient) = model.transient_noise / (1 - model.persistence * model.persistence);
  }

  /// Takes the present step's value into account.
  void observe(double value) {
    std::vector<double> gains(size());
    for (Index k = 0; k < size(); ++k) gains[k] = reading(&covariance_(k, 0));
    const double variance = std::max(reading(gains.data()), 0.0) + 1,
                 surprise = value - reading(state_.data());
    for (Index row = 0; row < size(); ++row) {
      state_[row] += gains[row] * surprise / variance;
      const double factor = gains[row] / variance;
      double* entries = &covariance_(row, 0);
      for (Index col = 0; col < size(); ++col) entries[col] -= factor * gains[col];
    }
  }

  /// Goes to the next step: x <- T x and P <- T P T' + Q.
  void advance() {
    move(state_.data(), 1);
    move(covariance_.data(), size());
    for (Index row = 0; row < size(); ++row) {
      move(&covariance_(row, 0), 1);
      covariance_(row, row) += noises_[row];
    }
  }

  void forecast(std::span<double> values) const {
    std::vector<double> future = state_;
    for (double& value : values) {
      move(future.data(), 1);
      value = reading(future.data());
    }
  }

  /// The sum of the waves or, with 1, of what they will be a quarter of their lengths later.
  double season(Index part) const {
    double sum = 0;
    for (Index k = first_wave + part; k < size(); k += 2) sum += state_[k];
    return sum;
  }

 private:
  static constexpr Index level = 0, slope = 1, transient = 2, first_wave = 3;

  Index size() const { return std::ssize(state_); }

  double reading(const double* state) const {
    double sum = state[level] + state[transient];
    for (Index k = first_wave; k < size(); k += 2) sum += state[k];
    return sum;
  }

  /// Multiplies a matrix of that width by T, from the left.
  void move(double* matrix, Index width) const {
    const auto row = [&](Index k) { return matrix + k * width; };
    for (Index col = 0; col < width; ++col) {
      row(level)[col] += row(slope)[col];
      row(slope)[col] *= model_.slope_damping;
      row(transient)[col] *= model_.persistence;
    }
    for (Index k = first_wave; const auto& [cosine, sine] : turns_) {
      double *now = row(k++), *later = row(k++);
      for (Index col = 0; col < width; ++col) {
        const double before = now[col];
        now[col] = cosine * before + sine * later[col];
        later[col] = cosine * later[col] - sine * before;
      }
    }
  }

  const Baseline& model_;
  std::vector<double> state_, noises_;
  Matrix covariance_;
  std::vector<std::pair<double, double>> turns_;
};

}  // namespace

double Baseline::transform(double y) const {
  return ((knee > 0 ? std::asinh(y / knee) : y) - centre) / scale;
}

double Baseline::restore(double z) const {
  constexpr double largest_exponent = 300;
  const double value = centre + scale * z;
  return knee > 0 ? knee * std::sinh(std::clamp(value, -largest_exponent, largest_exponent)) : value;
}

std::string Baseline::describe() const {
  if (is_naive)
    return naive_lag == 1 ? "its last value" : fmt::format("its value of {} steps before", naive_lag);
  std::vector<std::string> parts{"level"};
  if (slope_damping > 0) parts.emplace_back(slope_damping < 1 ? "damped trend" : "trend");
  // The harmonics of each season follow it, and are ever shorter.
  for (double last = 0; const double length : wavelengths) {
    if (length > std::exchange(last, length)) parts.push_back(fmt::format("season of {:.5g} steps", length));
  }
  return fmt::format("{}{}", fmt::join(parts, ", "), knee > 0 ? ", on a logarithmic scale" : "");
}

BaselineRun run_baseline(const Baseline& baseline, std::span<const double> values, Index horizon) {
  const Index steps = std::ssize(values);
  BaselineRun run{naive_forecasts(values, baseline.is_naive ? baseline.naive_lag : 1, 0, horizon),
                  Matrix(steps, BaselineRun::signal_count)};
  const double spread = baseline.spreads.empty() ? 1 : baseline.spreads.front();
  KalmanFilter filter(baseline);
  for (Index step = 0, seen = 0; step < steps; ++step) {
    const double expected = step > 0 ? run.forecasts(step - 1, 0) : values[0];
    const bool is_known = !std::isnan(values[step]);
    if (is_known) {
      filter.observe(values[step]);
      ++seen;
    }
    const bool has_settled = seen >= baseline.settling;
    if (has_settled && !baseline.is_naive) filter.forecast({&run.forecasts(step, 0), std::size_t(horizon)});
    // A trend carries the value beyond all that the net has seen, and asinh slows that down.
    if (seen > 0) run.signals(step, 0) = 2 * std::asinh((is_known ? values[step] : expected) / 2);
    if (is_known) run.signals(step, 1) = 2 * std::asinh((values[step] - expected) / spread / 2);
    for (Index part = 0; part < 2 && has_settled; ++part) run.signals(step, 2 + part) = filter.season(part);
    if (seen > 0) filter.advance();
  }
  return run;
}

Matrix naive_forecasts(std::span<const double> values, Index lag, double mean, Index horizon) {
  Matrix forecasts(std::ssize(values), horizon);
  std::vector<double> of_phase(std::max<Index>(lag, 1), NAN);
  double latest = mean;
  for (Index step = 0; step < forecasts.rows(); ++step) {
    if (lag > 0 && !std::isnan(values[step])) latest = of_phase[step % lag] = values[step];
    for (Index ahead = 1; ahead <= horizon; ++ahead) {
      const double known = of_phase[(step + ahead) % std::ssize(of_phase)];
      forecasts(step, ahead - 1) = std::isnan(known) ? latest : known;
    }
  }
  return forecasts;
}

}  // namespace hf
