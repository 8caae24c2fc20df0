#pragma once

#include <optional>

#include "hf/api/group.hpp"
#include "hf/api/model.hpp"
#include "hf/api/options.hpp"

namespace hf {

struct FitOptions {
  /// The share of rows that is held out for early stopping, and never trained on. 0: none. A recurrent model
  /// holds out the end of each sequence or, if it has 7 or more and is no forecast, the last ones.
  /// Default: with a tuned weight decay or a chosen net, rows are only held out to compare and score nets,
  /// and then join the training. Otherwise it is 0.15, or none with fewer than 50 rows.
  std::optional<double> validation_fraction{};
  /// A feed-forward model tunes its weight decay. Otherwise the default is a value that suits standardised
  /// data and shrinks with the number of rows.
  TrainOptions training{};
  /// For a recurrent model: how many steps one case scores, as in WindowOptions. 0 keeps each sequence whole,
  /// which is the default for sequences of up to 1000 rows or with rare targets. Otherwise the default is
  /// 200, or four times the warm-up if that is more. A model that reads its warm-up has windows that follow
  /// the memory of its system.
  std::optional<Index> window{};
  /// Optional: every rank calls `fit` with the same model and the whole table, and works on its share of the
  /// rows.
  Group group{};
};

/// One kind of net in a model that its fit has chosen.
struct EnsemblePart {
  std::string name;
  double share = 0;  ///< Of the outputs.
};

struct Fit {
  Summary summary;
  Metrics train;
  std::optional<Metrics> validation{};   ///< Always of weights that had not been trained on those rows.
  bool is_refitted = false;              ///< Whether training went on with the validation rows after that.
  std::vector<EnsemblePart> ensemble{};  ///< Empty unless the fit chose the net.
};

/// Trains the model on a table, from its present weights unless it chooses the net.
Fit fit(Model& model, const Table& table, const FitOptions& options = {});

}  // namespace hf
