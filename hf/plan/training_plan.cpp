#include "hf/plan/training_plan.hpp"

#include <algorithm>

#include "hf/plan/standings.hpp"

namespace hf {
namespace {

/// The member with the largest share comes last, since only the last stage can be open-ended.
std::optional<Member> next_to_refit(const TrainingPlan& plan, const PlanState& state) {
  const Member* next = nullptr;
  for (const Member& member : state.members) {
    const bool waits = member.share > 0 && member.fold != no_fold && !member.is_refitted;
    if (waits && plan.can_refit && (next == nullptr || member.share < next->share)) next = &member;
  }
  return next != nullptr ? std::optional(*next) : std::nullopt;
}

}  // namespace

std::optional<PlannedStage> TrainingPlan::next_stage(const PlanState& state) const {
  const bool refits = state.has_shares();
  std::optional<Member> member = refits ? next_to_refit(*this, state) : next_member(state);
  if (!member) return std::nullopt;
  PlannedStage stage = stage_for(state, std::move(*member), refits ? Stage::more_cases : Stage::trial);
  if (!refits && stage.number == 0) stage.kind = Stage::first;
  return stage;
}

PlannedStage TrainingPlan::stage_for(const PlanState& state, Member member, Stage kind) const {
  const auto place = std::ranges::find_if(state.members, [&](const Member& each) {
    return each.candidate == member.candidate && each.fold == member.fold;
  });
  PlannedStage stage{std::move(member), place - state.members.begin(), kind, options};
  if (stage.member.is_trained()) {
    stage.options.weight_decay = stage.member.weight_decay;
    if (stage.member.damping > 0) stage.options.damping.initial = stage.member.damping;
    stage.options.first_order.pretraining = 0;
  }
  plan_stage(state, stage);
  return stage;
}

TrainingOutcome TrainingPlan::outcome(const PlanState& state) const {
  const Standings standings(*this, state);
  std::vector<double> shares(candidates());
  const Member* main = &state.members.front();
  TrainingOutcome outcome{.is_refitted = true};
  for (const Member& member : state.members) {
    if (member.share == 0) continue;
    shares[member.candidate] += member.share;
    if (member.share >= main->share) main = &member;
    outcome.is_refitted = outcome.is_refitted && member.is_refitted;
  }

  Index scored_folds = folds.count();
  for (Index candidate = 0; candidate < std::ssize(shares); ++candidate) {
    while (shares[candidate] > 0 && scored_folds > 0 &&
           standings.member(candidate, scored_folds - 1) == nullptr)
      --scored_folds;
  }
  std::vector<HeldOut> nets;
  for (Index candidate = 0; candidate < std::ssize(shares); ++candidate) {
    if (shares[candidate] == 0) continue;
    nets.push_back(standings.held_out(candidate, scored_folds));
    if (!name_of(candidate).empty())
      outcome.ensemble.push_back({std::string(name_of(candidate)), shares[candidate]});
  }
  std::erase(shares, 0);
  outcome.held_out = mix(nets, shares);

  if (holdout != Holdout::given && main->fold != no_fold && !main->is_refitted)
    outcome.unseen = folds[main->fold];
  outcome.scored_parameters = main->scored_parameters;

  Summary& summary = outcome.summary;
  summary = {.stop = main->stop.value_or(StopReason::max_updates),
             .updates = std::ssize(state.history),
             .products = state.history.empty() ? 0 : state.history.back().products,
             .kept_update = main->kept_update,
             .loss = main->loss,
             .history = state.history,
             .preconditioner = main->preconditioner,
             .weight_decay = main->weight_decay};
  if (holdout != Holdout::as_needed && scored_folds > 0) {
    summary.validation_loss = needs_outputs() ? mean_loss_of(outcome.held_out, rule_of(ends.loss))
                                              : standings.score(main->candidate, scored_folds);
  }
  return outcome;
}

}  // namespace hf
