#pragma once

// All that a plan knows between two stages. A checkpoint holds this, and the state of the run under way.

#include "hf/plan/held_out.hpp"

namespace hf {

/// The fold of a net that trains on all cases.
inline constexpr Index no_fold = -1;

/// One candidate, trained without one fold of the cases. That may take several stages.
struct Member {
  Index candidate = 0;
  Index fold = no_fold;

  // Where its last stage left it.
  SavedArray parameters{};      ///< In the backend's layout. Empty before the first stage.
  std::vector<double> gains{};  ///< For its next stage, as in ScaledInputs. Empty if there are none.
  double weight_decay = 0, damping = 0;
  Preconditioner preconditioner = Preconditioner::automatic;
  Index updates = 0;
  Index kept_update = 0;  ///< Among those of the whole plan.
  double loss = 0;        ///< On the cases that it trained on.
  /// On its fold: score_of for one of net_candidates(), and the loss for the user's own net.
  double score = 0;
  HeldOut held_out{};
  double output_factor = 1;  ///< As calibrate_logits has applied it to those outputs.
  /// Why it got no further stage on its fold. Empty while it may.
  std::optional<StopReason> stop{};

  /// Its weight in the result. The members get their shares all at once, when no more are to be tried.
  double share = 0;
  bool is_refitted = false;  ///< Whether it has gone on with its fold too.

  bool is_trained() const { return parameters.cols > 0; }
};

struct PlanState {
  /// Whether the candidates are net_candidates(). Otherwise there is only the user's net, and the candidates
  /// are its ways to train.
  bool chooses_net = false;
  double net_seed = 0;  ///< For the first weights of those.
  SavedArray start{};   ///< The parameters that the user's net began with, if it may begin again.
  std::vector<Member> members{};
  std::vector<Update> history{};
  Index finished_updates = 0;  ///< Those of the stages that have ended.
  double seconds = 0;

  bool has_shares() const;
  void archive(const Archive& state);
  /// Throws InputError unless a state from a file fits those folds, and a net with those inputs and outputs.
  void require_sound(const Folds& folds, const Architecture& ends) const;
};

}  // namespace hf
