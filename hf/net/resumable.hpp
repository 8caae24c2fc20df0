#pragma once

#include "hf/net/case_set.hpp"
#include "hf/net/network_state.hpp"

namespace hf {

/// Calls `train(options)`, under a Journal if the options ask for one and the net has none yet. If a
/// resumption fails before its first update, the net keeps its weights and its saved run.
void train_resumably(NetworkState& net, TrainOptions options,
                     const std::function<void(const TrainOptions&)>& train);

/// A hash of all values, which is the same on every backend and any number of ranks. `validation` may be
/// null.
double fingerprint_of(const CaseSet& training, const CaseSet* validation);

/// What a file should hold: the best weights so far, and the state of a resumable run, or none.
struct Checkpoint {
  std::vector<double> parameters;
  SavedState run;
};

Checkpoint checkpoint_of(const Network& network);

}  // namespace hf
