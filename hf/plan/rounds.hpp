#pragma once

// How a member of net_candidates() trains: in short rounds, with a look at its held-out cases after each.

#include "hf/plan/training_plan.hpp"

namespace hf {

/// What the member's updates have cost, in multiplications by one parameter in one case. Two cores do about
/// 6e8 in a second.
double work_of(const TrainingPlan& plan, const Member& member);

/// Sets the options for the member's next round, or for its refit.
void plan_round(const TrainingPlan& plan, const PlanState& state, PlannedStage& stage);

/// The member to keep after a round that ended for that reason. It has a `stop` if that round was its last.
Member judge_round(const TrainingPlan& plan, const PlanState& state, const Member& before, Member after,
                   StopReason stop);

}  // namespace hf
