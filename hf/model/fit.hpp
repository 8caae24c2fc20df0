#pragma once

#include <optional>

#include "hf/model/model.hpp"
#include "hf/solver/options.hpp"

namespace hf {

struct FitOptions {
  /// The share of rows that is held out for early stopping, chosen by `training.seed`. 0: none.
  /// Default: 0.15, or none with fewer than 50 rows.
  std::optional<double> validation_fraction{};
  /// Weight decay defaults to a value that suits standardised data and shrinks with the number of rows.
  TrainOptions training{};
};

struct Fit {
  Summary summary;
  Metrics train;
  std::optional<Metrics> validation;
};

/// Trains the model on a table, from its present weights.
Fit fit(Model& model, const Table& table, const FitOptions& options = {});

}  // namespace hf
