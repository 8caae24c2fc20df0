#pragma once

#include "hf/net/data/case_reader.hpp"
#include "hf/plan/training_plan.hpp"

namespace hf {

/// What a net is to be trained on, and how much is left to the plan.
struct TrainingTask {
  CaseSource cases;
  Holdout holdout = Holdout::as_needed;
  CaseSource validation{};  ///< For Holdout::given.
  CaseGroups groups{};      ///< Of cases that must not be parted by a fold.
  /// Whether a net that only holds a place may be replaced by the best of net_candidates().
  bool may_choose_net = false;
  /// Whether the outcome should have the held-out outputs. Each case must then be one row.
  bool wants_outputs = false;
};

/// Carries out the plan, stage by stage. Every rank of the cases' group calls it. If a resumption fails
/// before its first update, the net keeps its weights and its saved run.
TrainingOutcome carry_out(Network& network, const TrainingTask& task, const TrainOptions& options);

}  // namespace hf
