#pragma once

#include "hf/net/data/case_reader.hpp"
#include "hf/plan/training_plan.hpp"

namespace hf {

/// What a net is to be trained on, and how much is left to the plan.
struct TrainingTask {
  CaseSource cases;
  Holdout holdout = Holdout::as_needed;
  CaseSource validation{};          ///< For Holdout::given.
  std::optional<CaseSource> all{};  ///< With those: the cases of a last fit, which has both.
  CaseGroups groups{};              ///< Of cases that must not be parted by a fold.
  /// Whether a net that only holds a place may be replaced by the best of a plan's own.
  bool may_choose_net = false;
  /// Whether the outcome should have the held-out outputs. Each case must then be one row.
  bool wants_outputs = false;
  /// For a recurrent net whose targets are what a simpler model leaves: the share of their loss that a chosen
  /// net must remove, or else the result answers 0.
  std::optional<double> least_gain{};
};

/// Whether the training will replace the net's layers.
bool chooses_net(const Network& network, const TrainingTask& task, const TrainOptions& options);

/// Carries out the plan, stage by stage. Every rank of the cases' group calls it. If a resumption fails
/// before its first update, the net keeps its weights and its saved run.
TrainingOutcome carry_out(Network& network, const TrainingTask& task, const TrainOptions& options);

}  // namespace hf
