#include <algorithm>

#include "hf/plan/standings.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {
namespace {

class OwnNetPlan final : public TrainingPlan {
 public:
  using TrainingPlan::TrainingPlan;

  Index candidates() const override { return 2; }

  bool needs_outputs() const override {
    return rule_of(ends.loss).takes_logits() && holdout != Holdout::given && steps == 1;
  }

  // A net without decay is sure of every answer, and so seems far better on a few cases until it errs once.
  // Scaled logits take that lead away, and leave that of finding the better boundary.
  void review(const PlannedStage& stage, Member& member, Network& /*network*/) const override {
    if (!stage.holds_out() || !needs_outputs()) return;
    HeldOut scaled = member.held_out;
    calibrate_logits(scaled, rule_of(ends.loss));
    member.score = score_of(scaled, rule_of(ends.loss));
  }

  Member judge(const PlanState& /*state*/, const PlannedStage& stage, Member result,
               StopReason stop) const override {
    if (stage.kind != Stage::more_cases || stop != StopReason::max_updates) result.stop = stop;
    return result;
  }

  void assign_shares(PlanState& state) const override {
    const Standings standings(*this, state);
    const bool decay_has_lost =
        standings.contenders() == std::vector{without_decay} && standings.member(as_given, 0) != nullptr;
    state.give_share(decay_has_lost ? *standings.best_members(without_decay).front() : state.members.front(),
                     1);
  }

 private:
  static constexpr Index as_given = 0, without_decay = 1;

  std::optional<Member> next_member(const PlanState& state) const override {
    if (state.members.empty()) return Member{.fold = holdout == Holdout::as_needed ? no_fold : 0};
    const Member &first = state.members.front(), &last = state.members.back();
    if (!last.stop) return last;
    // To the tuning, what the net has yet to learn looks like noise. On a sharp function the decay can then
    // shrink the weights until there is nothing to learn with. Only held-out cases can tell that from noise.
    const bool may_be_misled = tunes_weight_decay(options, true) && first.weight_decay > 0 &&
                               first.stop != StopReason::max_updates && folds.cases > 1;
    if (!may_be_misled) return std::nullopt;
    const Standings standings(*this, state);
    for (const Index candidate : {without_decay, as_given}) {
      if (standings.member(candidate, 0) == nullptr) return Member{candidate, 0};
    }
    return standings.next_on_another_fold(false);
  }

  void plan_stage(const PlanState& state, PlannedStage& stage) const override {
    TrainOptions& run = stage.options;
    const Member& member = stage.member;
    run.max_updates = usual_max_updates;
    if (stage.kind == Stage::more_cases) {
      if (holdout == Holdout::as_needed) run.preconditioner = member.preconditioner;
      run.tunes_weight_decay = member.weight_decay > 0;
      // Without a decay to hold it, a net that has begun to overfit should not go far.
      stage.is_open_ended = member.weight_decay > 0 || member.stop != StopReason::early_stopping;
      run.max_updates = stage.is_open_ended ? std::max<Index>(usual_max_updates - member.updates, 30) : 10;
    } else if (member.candidate == without_decay) {
      run.weight_decay = 0;
      run.tunes_weight_decay = false;
      run.preconditioner = state.members.front().preconditioner;
      run.patience = 30;
      run.keeps_best = true;
      run.first_order.pretraining = 0;
      stage.is_open_ended = holdout == Holdout::given;
    } else if (member.fold == no_fold || holdout == Holdout::given) {
      stage.is_open_ended = true;
    } else {
      // The tuned decay needs no early stopping, so the fold only scores the net.
      run.patience = 0;
      run.keeps_best = false;
      run.max_updates = run.first_order.pretraining + usual_max_updates - 30;
    }
  }
};

}  // namespace

std::unique_ptr<TrainingPlan> plan_for_own_net(PlanFacts facts) {
  return std::make_unique<OwnNetPlan>(std::move(facts));
}

}  // namespace hf
