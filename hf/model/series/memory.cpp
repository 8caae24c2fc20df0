#include "hf/model/series/memory.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "hf/core/base/host_algebra.hpp"

namespace hf {
namespace {

constexpr Index most_coefficients = 100;

/// The least-squares coefficients of an ARX model (Ljung, "System identification", 1999, section 4.2): a
/// constant, and then each column of the last `order` rows, of which the very last output is the target. A
/// high order keeps noise from making the system look quicker than it is.
std::vector<double> fit_arx(const std::vector<Matrix>& sequences, Index order) {
  constexpr Index most_rows = 30'000;
  const Index cols = sequences.front().cols(), size = order * cols;
  Matrix gram(size + 1, size + 1), row(1, size + 1);
  row(0, 0) = 1;
  Index rows = 0;
  for (const Matrix& values : sequences) {
    for (Index first = 0; first + order <= values.rows() && rows < most_rows; ++first) {
      std::copy_n(values.data() + first * cols, size, row.data() + 1);
      if (std::ranges::any_of(row, [](double x) { return std::isnan(x); })) continue;
      add_gram_matrix(row, 1, gram);
      ++rows;
    }
  }
  if (rows < 2 * size) return {};
  for (Index k = 0; k <= size; ++k) gram(k, k) += 1e-12 * static_cast<double>(rows);
  // The last row of the inverse Cholesky factor is a multiple of (-coefficients, 1).
  const Matrix factor = inverse_cholesky_factor(gram);
  std::vector<double> coefficients(size);
  for (Index k = 0; k < size; ++k) coefficients[k] = -factor(size, k) / factor(size, size);
  return std::isnan(coefficients.front()) ? std::vector<double>() : coefficients;
}

/// The squares of the output after an impulse, summed over the inputs.
std::vector<double> response_energy(const std::vector<double>& coefficients, Index cols, Index steps) {
  const Index order = std::ssize(coefficients) / cols;
  const auto coefficient = [&](Index lag, Index col) {
    return coefficients[1 + (order - 1 - lag) * cols + col];
  };
  std::vector<double> energy(steps), response(steps);
  for (Index input = 0; input + 1 < cols; ++input) {
    for (Index step = 0; step < steps; ++step) {
      double value = step < order ? coefficient(step, input) : 0;
      for (Index lag = 1; lag < order && lag <= step; ++lag)
        value += coefficient(lag, cols - 1) * response[step - lag];
      response[step] = std::abs(value) < 1e-100 ? 0 : std::clamp(value, -1e100, 1e100);
      energy[step] += response[step] * response[step];
    }
  }
  return energy;
}

/// The correlation of an ARX model's errors with the changes of an input, for each lag.
std::vector<double> error_correlations(const std::vector<Matrix>& sequences,
                                       const std::vector<double>& coefficients, Index input, Index lags) {
  const Index cols = sequences.front().cols(), order = std::ssize(coefficients) / cols;
  std::vector<double> sums(lags);
  double errors = 0, changes = 0;
  for (const Matrix& values : sequences) {
    std::vector<double> change(values.rows());
    for (Index step = 1; step < values.rows(); ++step) {
      const double difference = values(step, input) - values(step - 1, input);
      change[step] = std::isnan(difference) ? 0 : difference;
      changes += change[step] * change[step];
      if (step < order) continue;
      const double error =
          values(step, cols - 1) - std::inner_product(coefficients.begin() + 1, coefficients.end(),
                                                      values.data() + (step + 1 - order) * cols,
                                                      coefficients.front());
      if (std::isnan(error)) continue;
      errors += error * error;
      for (Index lag = 0; lag < std::min(lags, step); ++lag) sums[lag] += error * change[step - lag];
    }
  }
  for (double& sum : sums) sum = errors * changes > 0 ? std::abs(sum) / std::sqrt(errors * changes) : 0;
  return sums;
}

}  // namespace

// A net needs a state for each step that it holds an input back, and may have only 16. What a model of a low
// order cannot explain shows how long that would be.
std::vector<Index> dead_times(const std::vector<Matrix>& sequences) {
  constexpr Index order = 6, shortest = 16, longest = 500;
  const Index inputs = sequences.front().cols() - 1;
  Index rows = 0, lags = 0;
  for (const Matrix& values : sequences) {
    rows += values.rows();
    lags = std::clamp(values.rows() / 5, lags, longest);
  }
  std::vector<Index> times(inputs);
  if (lags <= shortest || order * inputs > most_coefficients) return times;
  const std::vector<double> coefficients = fit_arx(sequences, order);
  for (Index input = 0; input < inputs && !coefficients.empty(); ++input) {
    const std::vector<double> correlations = error_correlations(sequences, coefficients, input, lags);
    const double highest = std::ranges::max(correlations);
    const Index onset = std::ranges::find_if(correlations, [&](double each) { return each > highest / 2; }) -
                        correlations.begin();
    if (highest > std::max(0.2, 5 / std::sqrt(static_cast<double>(rows))) && onset >= shortest)
      times[input] = onset;
  }
  return times;
}

SystemMemory system_memory(const std::vector<Matrix>& sequences) {
  constexpr Index highest_order = 24, fewest_steps_to_integrate = 50;
  // What is left of the response then is a thousandth of its size.
  constexpr double faded_share = 1e-6;
  const Index cols = sequences.front().cols();
  Index rows = 0, steps = 0;
  for (const Matrix& values : sequences) {
    rows += values.rows();
    steps = std::max(steps, values.rows() / 4);
  }
  const Index order = std::min({highest_order, std::min(rows / 20, most_coefficients) / cols, steps});
  const std::vector<double> coefficients = order > 1 ? fit_arx(sequences, order) : std::vector<double>();
  if (coefficients.empty() || cols == 1) return {};
  std::vector<double> energy = response_energy(coefficients, cols, 4 * steps);
  // A system that is merely slow has lost half of its response by the end of the record. A sum's response
  // grows at most as a power of the time, and anything faster only shows that the linear model is wrong.
  const bool lasts = energy.back() > std::ranges::max(energy) / 4,
             explodes = energy.back() > 1e6 * std::ranges::max(std::span(energy).first(steps));
  SystemMemory memory{steps, steps >= fewest_steps_to_integrate && lasts && !explodes};
  energy.resize(steps);
  const double total = std::accumulate(energy.begin(), energy.end(), 0.0);
  for (double tail = 0; memory.steps > 0 && (tail += energy[memory.steps - 1]) <= faded_share * total;)
    --memory.steps;
  return memory;
}

}  // namespace hf
