#include "hf/model/series/forecaster.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace hf {
namespace {

class KalmanFilter {
 public:
  explicit KalmanFilter(const Forecaster& model)
      : model_(model), state_(first_wave + 2 * model.wavelengths.size()), covariance_(size(), size()) {
    // This variance stands for knowing nothing.
    constexpr double diffuse = 1e9;
    for (const double length : model.wavelengths)
      turns_.emplace_back(std::cos(2 * std::numbers::pi / length), std::sin(2 * std::numbers::pi / length));
    const double has_trend = model.has_trend ? 1 : 0;
    noises_ = {model.level_noise, has_trend * model.slope_noise, model.transient_noise};
    noises_.resize(size(), model.wave_noise);
    for (Index k = 0; k < size(); ++k) covariance_(k, k) = diffuse;
    covariance_(slope, slope) *= has_trend;
    covariance_(transient, transient) = model.transient_noise / (1 - model.persistence * model.persistence);
  }

  /// Takes the present step's value into account, unless it is a lone shock.
  void observe(double value) {
    std::vector<double> gains(size());
    for (Index k = 0; k < size(); ++k) gains[k] = reading(&covariance_(k, 0));
    const double variance = std::max(reading(gains.data()), 0.0) + 1,
                 surprise = value - reading(state_.data());
    if (is_lone_shock(surprise * surprise / variance)) return;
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

  void forecast(std::span<double> values, Index trend_steps) const {
    std::vector<double> future = state_;
    for (double& value : values) {
      if (trend_steps-- == 0) future[slope] = 0;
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

  /// A second one in a row counts, since the series has then changed.
  bool is_lone_shock(double square) {
    constexpr Index fewest_errors = 10;
    const Index errors = seen_++ - model_.settling;
    follows_shock_ = !follows_shock_ && errors >= fewest_errors &&
                     square * static_cast<double>(errors) > widest_error * widest_error * squares_;
    if (errors >= 0) squares_ += square;
    return follows_shock_;
  }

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

  const Forecaster& model_;
  std::vector<double> state_, noises_;
  Matrix covariance_;
  std::vector<std::pair<double, double>> turns_;
  Index seen_ = 0;
  double squares_ = 0;  ///< Of the surprises since it settled, each over its variance.
  bool follows_shock_ = false;
};

}  // namespace

double SeriesScale::transform(double y) const {
  return ((knee > 0 ? std::asinh(y / knee) : y) - centre) / spread;
}

std::vector<double> SeriesScale::transform(std::span<const double> values) const {
  std::vector<double> z;
  z.reserve(values.size());
  for (const double y : values) z.push_back(transform(y));
  return z;
}

double SeriesScale::restore(double z) const {
  constexpr double largest_exponent = 300;
  const double value = centre + spread * z;
  return knee > 0 ? knee * std::sinh(std::clamp(value, -largest_exponent, largest_exponent)) : value;
}

Forecasts run_forecaster(const Forecaster& forecaster, std::span<const double> values, Index horizon) {
  const Index steps = std::ssize(values);
  if (forecaster.lag > 0)
    return {naive_forecasts(values, forecaster.lag, 0, horizon, forecaster.has_trend), Matrix(steps, 0)};
  Forecasts run{naive_forecasts(values, 1, 0, horizon), Matrix(steps, 2)};
  KalmanFilter filter(forecaster);
  for (Index step = 0, seen = 0; step < steps; ++step) {
    if (!std::isnan(values[step])) {
      filter.observe(values[step]);
      ++seen;
    }
    if (seen >= forecaster.settling) {
      filter.forecast({&run.ahead(step, 0), static_cast<std::size_t>(horizon)}, seen);
      for (Index part = 0; part < 2; ++part) run.seasons(step, part) = filter.season(part);
    }
    if (seen > 0) filter.advance();
  }
  return run;
}

Matrix naive_forecasts(std::span<const double> values, Index lag, double mean, Index horizon, bool drifts) {
  Matrix forecasts(std::ssize(values), horizon);
  std::vector<Index> latest_of_phase(std::max<Index>(lag, 1), -1);
  double rise = 0, run = 0;
  for (Index step = 0, latest = -1; step < forecasts.rows(); ++step) {
    if (lag > 0 && !std::isnan(values[step])) {
      const Index before = std::exchange(latest_of_phase[step % lag], latest = step);
      if (drifts && before >= 0) {
        rise += values[step] - values[before];
        run += static_cast<double>(step - before);
      }
    }
    for (Index ahead = 1; ahead <= horizon; ++ahead) {
      const Index in_phase = latest_of_phase[(step + ahead) % std::ssize(latest_of_phase)],
                  source = in_phase >= 0 ? in_phase : latest;
      const auto distance = static_cast<double>(std::min(step + ahead - source, step + 1));
      forecasts(step, ahead - 1) = source < 0 ? mean : values[source] + (run > 0 ? distance * rise / run : 0);
    }
  }
  return forecasts;
}

}  // namespace hf
