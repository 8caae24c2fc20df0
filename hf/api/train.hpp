#pragma once

#include "hf/api/evaluate.hpp"
#include "hf/api/options.hpp"

namespace hf {

/// Trains the net from its present weights. Unless the options say otherwise, a feed-forward net with 50
/// targets or more and a built-in loss chooses its own weight decay.
/// Any other has none.
Summary train(Network& network, const Dataset& data, const TrainOptions& options = {});

/// Also stops early when the loss on `validation` no longer falls, and keeps the weights that did best on it.
Summary train(Network& network, const Dataset& data, const Dataset& validation, const TrainOptions& options);

}  // namespace hf
