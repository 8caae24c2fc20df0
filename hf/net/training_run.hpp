#pragma once

#include "hf/net/data/case_reader.hpp"
#include "hf/net/data/case_set.hpp"
#include "hf/net/network_state.hpp"

namespace hf {

/// A net with its data, which has been checked.
struct TrainingRun {
  NetworkState& net;
  const Layout& layout;  ///< The net's, around the data's plant.
  const CaseSet& training;
  const CaseSet* validation;  ///< May be null.
  MemoryPlan plan;            ///< What the data has left.
  Tensor mask;                ///< Optional: 0 for the frozen parameters.
  Stage stage = Stage::first;

  /// Minimises, and if the weight decay is tuned, also asks whether the net does better without any.
  Summary train(const TrainOptions& options) const;
  Summary minimize(const TrainOptions& options) const;

 private:
  Summary try_without_decay(const Summary& tuned, const Tensor& start, TrainOptions options) const;
};

/// A net that has been through the trial without decay needs no second one.
enum class Tuning { with_trial, without_trial };

/// In bytes. Every rank of the data's group calls this.
double least_budget_to_train(const Network& network, const CaseSource& source, const TrainOptions& options);

/// As hf::train. `validation` may be null.
Summary train_on(Network& network, const CaseSource& source, const CaseSource* validation,
                 const TrainOptions& options, Tuning tuning = Tuning::with_trial);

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
