#pragma once

#include "hf/api/fit.hpp"
#include "hf/plan/candidates.hpp"
#include "hf/plan/plan_state.hpp"

namespace hf {

/// Where a plan's evidence comes from.
enum class Holdout {
  given,      ///< The caller's validation cases, which never join the training. They count as fold 0.
  folds,      ///< Folds of the cases, from the first stage on, so that the result has a score.
  as_needed,  ///< The first stage takes all cases. A fold is only held out to compare it with another.
};

/// One run of the solver, on one member.
struct PlannedStage {
  Member member;     ///< As it is before the stage.
  Index number = 0;  ///< The member's place in the state, or the next one if it is new.
  Stage kind = Stage::first;
  TrainOptions options{};  ///< Its `max_updates` is the plan's own limit for the stage.
  /// Whether the stage would still gain at that limit. The plan then ends there, and a limit that the user
  /// gives takes its place.
  bool is_open_ended = false;

  bool holds_out() const { return member.fold != no_fold && kind != Stage::more_cases; }
};

struct TrainingOutcome {
  Summary summary{};
  /// The result's outputs, from weights that had not seen those cases. Their numbers count the validation
  /// cases if those were given, and otherwise all.
  HeldOut held_out{};
  bool is_refitted = false;
  /// The fold that the result's main member has not been trained on, if the plan was cut short.
  std::optional<Selection> unseen{};
  std::vector<EnsemblePart> ensemble{};
};

/// Decides what a training does, from the results so far. It trains nothing itself, and has no state.
///
/// It first trains *members*: each candidate without one fold of the cases, on which the member is then
/// scored. The members that do best get a share in the result, and go on with all cases.
///
/// With the user's own net, the candidates are that net with a tuned weight decay and without any, and one
/// member gets the whole share. Otherwise they are unlike nets. Those train in short *rounds*, for as long as
/// a round gains more on the held-out cases than chance explains.
struct TrainingPlan {
  TrainOptions options;
  Holdout holdout;
  Folds folds;
  Architecture ends;  ///< A net with the right inputs, outputs and loss.
  double mean_weight = 1;
  std::vector<bool> is_affordable{};  ///< For each of net_candidates(), under the memory budget.

  /// Nothing once the members are to get their shares, and again once those with a share are refitted.
  std::optional<PlannedStage> next_stage(const PlanState& state) const;

  /// A stage on that member, new or not, with its options.
  PlannedStage stage_for(const PlanState& state, Member member, Stage kind) const;

  /// The member to keep after a stage, which turned `stage.member` into `result` and ended for that reason.
  Member judge(const PlanState& state, const PlannedStage& stage, Member result, StopReason stop) const;

  /// Gives the members their shares, which add up to 1.
  void assign_shares(PlanState& state) const;

  /// Of a state whose members have their shares.
  TrainingOutcome outcome(const PlanState& state) const;
};

}  // namespace hf
