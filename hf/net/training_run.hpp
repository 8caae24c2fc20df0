#pragma once

#include "hf/net/case_reader.hpp"
#include "hf/net/case_set.hpp"
#include "hf/net/network_state.hpp"

namespace hf {

/// A net with its data, which has been checked.
struct TrainingRun {
  const NetworkState& net;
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

}  // namespace hf
