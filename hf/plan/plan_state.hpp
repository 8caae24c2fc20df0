#pragma once

// All that a plan knows between two stages. A checkpoint holds this, and the state of the run under way.

#include "hf/plan/held_out.hpp"

namespace hf {

/// The fold of a net that trains on all cases.
inline constexpr Index no_fold = -1;

/// One candidate, trained without one fold of the cases. That may take several stages.
struct Member {
  Index candidate = 0;  ///< Among those of its kind of plan.
  Index fold = no_fold;

  // Where its last stage left it.
  SavedArray parameters{};      ///< In the backend's layout. Empty before the first stage.
  std::vector<double> gains{};  ///< For its next stage, as in ScaledInputs. Empty if there are none.
  double weight_decay = 0, damping = 0;
  Preconditioner preconditioner = Preconditioner::automatic;
  Index updates = 0;
  Index kept_update = 0;  ///< Among those of the whole plan.
  double loss = 0;        ///< On the cases that it trained on.
  /// On its fold: score_of in an ensemble, and otherwise the loss.
  double score = 0;
  HeldOut held_out{};
  double output_factor = 1;  ///< As calibrate_logits has applied it to those outputs.
  // In a race: how many heats it has run, and its flat parameters before any refit.
  Index heats = 0;
  std::vector<double> scored_parameters{};
  /// Why it got no further stage on its fold. Empty while it may.
  std::optional<StopReason> stop{};

  /// Its weight in the result. The members get their shares all at once, when no more are to be tried.
  double share = 0;
  bool is_refitted = false;  ///< Whether it has gone on with its fold too.

  bool is_trained() const { return parameters.cols > 0; }
};

class TrainingPlan;

struct PlanState {
  /// Whether the plan replaces the user's net by one of its own.
  bool chooses_net = false;
  double net_seed = 0;  ///< For the first weights of those.
  SavedArray start{};   ///< The parameters that the user's net began with, if it may begin again.
  std::vector<Member> members{};
  std::vector<Update> history{};
  Index finished_updates = 0;  ///< Those of the stages that have ended.
  double seconds = 0;

  bool has_shares() const;
  /// The member must be one of these.
  void give_share(const Member& member, double share) { members[&member - members.data()].share = share; }
  void archive(const Archive& state);
  /// Throws InputError unless a state from a file fits that plan.
  void require_sound(const TrainingPlan& plan) const;
};

}  // namespace hf
