#pragma once

// Tables that are made from a known function, and a model that remembers its notices.

#include <cmath>

#include "hf/core/base/random.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {

using Truth = std::function<double(const double* inputs)>;

inline double smooth_truth(const double* x) { return std::cos(3 * x[0]) + x[1] * x[2]; }

/// Inputs from -1 to 1, and then the target.
inline Matrix rows_of(const Truth& truth, Index rows, Index inputs, double noise, std::uint64_t seed) {
  Random random(seed, Random::Use::probes);
  Matrix numbers(rows, inputs + 1);
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < inputs; ++col) numbers(row, col) = 2 * random.uniform() - 1;
    numbers(row, inputs) = truth(&numbers(row, 0)) + noise * random.normal();
  }
  return numbers;
}

/// A table's text, from the cells of each row.
inline Table table_from(const std::string& header, Index rows, const std::function<std::string(Index)>& row) {
  std::string text = header + "\n";
  for (Index k = 0; k < rows; ++k) text += row(k) + "\n";
  return table_of(text);
}

struct LoggedModel : Immovable {
  explicit LoggedModel(const Table& table, const ModelOptions& options = {})
      : model(make_backend(
                  {.device = device(), .log = [this](std::string_view line) { (log += line) += '\n'; }}),
              table, options) {}

  double rmse(const Table& table) const { return model.evaluate(table).rmse.value(); }

  std::string log;
  Model model;
};

struct FittedModel : LoggedModel {
  explicit FittedModel(const Table& table, const ModelOptions& options = {}, const FitOptions& how = {})
      : LoggedModel(table, options), outcome(fit(model, table, how)) {}

  Fit outcome;
};

}  // namespace hf::test
