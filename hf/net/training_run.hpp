#pragma once

#include "hf/net/batch.hpp"
#include "hf/net/dataset.hpp"
#include "hf/net/network_state.hpp"

namespace hf {

/// A net with its data in backend memory.
struct TrainingRun {
  const NetworkState& net;
  const Layout& layout;  ///< The net's, around the data's plant.
  const Batch& training;
  const Batch* validation;  ///< May be null.
  Tensor mask;              ///< Optional: 0 for the frozen parameters.
  Stage stage = Stage::first;

  /// Minimises, and if the weight decay is tuned, also asks whether the net does better without any.
  Summary train(const TrainOptions& options) const;
  Summary minimize(const TrainOptions& options) const;

 private:
  Summary try_without_decay(const Summary& tuned, const Tensor& start, TrainOptions options) const;
};

/// As hf::train, for a net that has been through that: it only minimises.
Summary train_further(Network& network, const Dataset& data, const TrainOptions& options);

}  // namespace hf
