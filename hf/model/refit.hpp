#pragma once

#include "hf/model/split.hpp"

namespace hf {

/// Trains a feed-forward model on the split as it is.
Fit fit_once(Model& model, const RowSplit& split, const TrainOptions& options);

/// Trains a feed-forward model whose weight decay is tuned, which needs no rows to be held out. The split's
/// validation rows measure the model once it has settled without them, and then join in.
Fit fit_and_refit(Model& model, const RowSplit& split, const TrainOptions& options);

}  // namespace hf
