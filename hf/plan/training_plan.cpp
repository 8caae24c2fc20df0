#include "hf/plan/training_plan.hpp"

#include <algorithm>

#include "hf/plan/rounds.hpp"
#include "hf/plan/standings.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {
namespace {

// The candidates for the user's own net.
constexpr Index as_given = 0, without_decay = 1;

/// On fewer held-out cases, a choice between nets is mostly luck, and so are error bars.
constexpr Index fewest_held_out = 50;

/// Small problems are cheap, so they get more folds: up to about two seconds of work on two cores.
bool wants_another_fold(const TrainingPlan& plan, const PlanState& state, const Standings& standings) {
  constexpr double most_work = 1e9;
  const Index done = standings.folds();
  if (plan.holdout != Holdout::folds || done == plan.folds.count()) return false;
  if (done * plan.folds.size < fewest_held_out) return true;
  if (!state.chooses_net) return false;
  double work = 0;
  for (const Member& member : state.members) work += member.fold < done ? work_of(plan, member) : 0;
  for (const Index candidate : standings.contenders()) work += work_of(plan, *standings.member(candidate, 0));
  return work < most_work;
}

bool is_worth_trying(const TrainingPlan& plan, const Standings& standings, Index candidate) {
  if (!net_candidates()[candidate].inputs.contains(plan.ends.inputs)) return false;
  const LossRule& loss = rule_of(plan.ends.loss);
  std::vector<HeldOut> nets;
  for (Index earlier = 0; earlier < candidate; ++earlier) {
    if (standings.member(earlier, 0) != nullptr && !net_candidates()[earlier].hidden.empty())
      nets.push_back(standings.held_out(earlier, 1));
  }
  switch (net_candidates()[candidate].need) {
    case NetCandidate::Need::always: break;
    case NetCandidate::Need::if_nets_disagree: {
      // If unlike nets give the same answers, their loss is the noise. Their mean then gains nothing.
      constexpr double least_gain = 0.01;
      double apart = 0;
      for (const HeldOut& net : nets) apart += score_of(net, loss) / static_cast<double>(nets.size());
      return nets.size() < 2 ||
             score_of(mix(nets, std::vector<double>(nets.size(), 1)), loss) < (1 - least_gain) * apart;
    }
    case NetCandidate::Need::if_noise_is_low: {
      // The targets are standardised, so outputs of 0 are the trivial model.
      constexpr double low_share = 0.003;
      HeldOut trivial = nets.front();
      std::ranges::fill(trivial.outputs, 0);
      return !loss.takes_logits() && mean_loss_of(standings.held_out(standings.contenders().front(), 1),
                                                  loss) < low_share * mean_loss_of(trivial, loss);
    }
  }
  return true;
}

std::optional<Member> next_member(const TrainingPlan& plan, const PlanState& state) {
  if (state.members.empty()) return Member{.fold = plan.holdout == Holdout::as_needed ? no_fold : 0};
  const Member &first = state.members.front(), &last = state.members.back();
  if (!last.stop) return last;
  const Standings standings(plan, state);
  if (state.chooses_net) {
    for (Index next = last.candidate + 1; last.fold == 0 && next < std::ssize(net_candidates()); ++next) {
      if (plan.is_affordable[next] && is_worth_trying(plan, standings, next)) return Member{next, 0};
    }
  } else {
    // To the tuning, what the net has yet to learn looks like noise. On a sharp function the decay can then
    // shrink the weights until there is nothing to learn with. Only held-out cases can tell that from noise.
    const bool may_be_misled = tunes_weight_decay(plan.options, true) && first.weight_decay > 0 &&
                               first.stop != StopReason::max_updates && plan.folds.cases > 1;
    if (!may_be_misled) return std::nullopt;
    for (const Index candidate : {without_decay, as_given}) {
      if (standings.member(candidate, 0) == nullptr) return Member{candidate, 0};
    }
  }
  if (!wants_another_fold(plan, state, standings)) return std::nullopt;
  const auto lacks_fold = [&](Index each) { return standings.member(each, standings.folds()) == nullptr; };
  return Member{*std::ranges::find_if(standings.contenders(), lacks_fold), standings.folds()};
}

/// The member with the largest share comes last, since only the last stage can be open-ended.
std::optional<Member> next_to_refit(const TrainingPlan& plan, const PlanState& state) {
  const Member* next = nullptr;
  for (const Member& member : state.members) {
    const bool waits = member.share > 0 && member.fold != no_fold && !member.is_refitted;
    if (waits && plan.holdout != Holdout::given && (next == nullptr || member.share < next->share))
      next = &member;
  }
  return next != nullptr ? std::optional(*next) : std::nullopt;
}

void plan_own_net(const TrainingPlan& plan, const PlanState& state, PlannedStage& stage) {
  TrainOptions& options = stage.options;
  const Member& member = stage.member;
  options.max_updates = usual_max_updates;
  if (stage.kind == Stage::more_cases) {
    if (plan.holdout == Holdout::as_needed) options.preconditioner = member.preconditioner;
    options.tunes_weight_decay = member.weight_decay > 0;
    // Without a decay to hold it, a net that has begun to overfit should not go far.
    stage.is_open_ended = member.weight_decay > 0 || member.stop != StopReason::early_stopping;
    options.max_updates = stage.is_open_ended ? std::max<Index>(usual_max_updates - member.updates, 30) : 10;
  } else if (member.candidate == without_decay) {
    options.weight_decay = 0;
    options.tunes_weight_decay = false;
    options.preconditioner = state.members.front().preconditioner;
    options.patience = 30;
    options.keeps_best = true;
    options.first_order.pretraining = 0;
    stage.is_open_ended = plan.holdout == Holdout::given;
  } else if (member.fold == no_fold || plan.holdout == Holdout::given) {
    stage.is_open_ended = true;
  } else {
    // The tuned decay needs no early stopping, so the fold only scores the net.
    options.patience = 0;
    options.keeps_best = false;
    options.max_updates = options.first_order.pretraining + usual_max_updates - 30;
  }
}

}  // namespace

std::optional<PlannedStage> TrainingPlan::next_stage(const PlanState& state) const {
  const bool refits = state.has_shares();
  std::optional<Member> member = refits ? next_to_refit(*this, state) : next_member(*this, state);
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
  (state.chooses_net ? plan_round : plan_own_net)(*this, state, stage);
  return stage;
}

Member TrainingPlan::judge(const PlanState& state, const PlannedStage& stage, Member result,
                           StopReason stop) const {
  if (stage.kind == Stage::more_cases) {
    result.is_refitted = true;
    if (!state.chooses_net && stop != StopReason::max_updates) result.stop = stop;
    return result;
  }
  if (state.chooses_net) return judge_round(*this, state, stage.member, std::move(result), stop);
  result.stop = stop;
  return result;
}

void TrainingPlan::assign_shares(PlanState& state) const {
  constexpr Index places = 8;
  const Standings standings(*this, state);
  const std::vector<Index>& contenders = standings.contenders();
  std::vector<std::pair<const Member*, double>> shares;
  if (state.chooses_net && !contenders.empty()) {
    std::vector<HeldOut> nets;
    nets.reserve(contenders.size());
    for (const Index candidate : contenders) nets.push_back(standings.held_out(candidate, standings.folds()));
    const std::vector<double> counts = select_ensemble(nets, rule_of(ends.loss), places);
    for (std::size_t k = 0; k < counts.size(); ++k) {
      std::vector<const Member*> best = standings.best_members(contenders[k]);
      best.resize(std::min(best.size(), static_cast<std::size_t>(counts[k])));
      for (const Member* member : best)
        shares.emplace_back(member, counts[k] / places / static_cast<double>(best.size()));
    }
  } else if (contenders == std::vector{without_decay} && standings.member(as_given, 0) != nullptr) {
    shares.emplace_back(standings.best_members(without_decay).front(), 1);
  } else {
    shares.emplace_back(&state.members.front(), 1);
  }
  for (const auto& [member, share] : shares) state.members[member - state.members.data()].share = share;
}

TrainingOutcome TrainingPlan::outcome(const PlanState& state) const {
  const Standings standings(*this, state);
  std::vector<double> shares(net_candidates().size());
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
    if (state.chooses_net)
      outcome.ensemble.push_back({std::string(net_candidates()[candidate].name), shares[candidate]});
  }
  std::erase(shares, 0);
  outcome.held_out = mix(nets, shares);

  if (holdout != Holdout::given && main->fold != no_fold && !main->is_refitted)
    outcome.unseen = folds[main->fold];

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
    summary.validation_loss = state.chooses_net ? mean_loss_of(outcome.held_out, rule_of(ends.loss))
                                                : standings.score(main->candidate, scored_folds);
  }
  return outcome;
}

}  // namespace hf
