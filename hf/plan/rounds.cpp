#include "hf/plan/rounds.hpp"

#include <algorithm>
#include <cmath>

#include "hf/net/layer/layout.hpp"
#include "hf/plan/candidates.hpp"
#include "hf/solver/update/weight_decay.hpp"

namespace hf {
namespace {

/// Data without noise never stops a member by itself.
bool is_at_limit(const TrainingPlan& plan, const Member& member) {
  constexpr Index fewest_updates = 90, most_updates = 200, most_precise_updates = 400;
  constexpr double most_work = 2e9;
  return member.updates >=
             (net_candidates()[member.candidate].is_precise ? most_precise_updates : most_updates) ||
         (member.updates >= fewest_updates && work_of(plan, member) > most_work);
}

/// Whether another round is worth its time. The fewer cases are held out, the more it takes to believe them:
/// a handful tell nothing, and a hundred would stop a net at a lucky moment, before its decay has found its
/// level.
bool may_still_gain(const TrainingPlan& plan, const PlanState& state, const Member& before,
                    const Member& after) {
  constexpr Index fewest_cases = 8, fewest_to_overrule_decay = 200;
  constexpr double noticeable_share = 0.007, rounds_to_catch_up = 4, near_ratio = 1.2, steady_ratio = 1.2;
  const NetCandidate& candidate = net_candidates()[after.candidate];
  if (after.updates <= candidate.grace_updates || after.held_out.count() < fewest_cases) return true;

  // A member that lags behind another on its fold must be on course to come near it within a few rounds.
  double lowest = after.score;
  for (const Member& other : state.members) {
    if (other.fold == after.fold && other.stop) lowest = std::min(lowest, other.score);
  }
  const double needed_share = std::pow(after.score / (near_ratio * lowest), 1 / rounds_to_catch_up) - 1;
  // A member that has cost little so far gets the benefit of the doubt.
  constexpr double little_work = 1e9;
  const Gain gain = gain_between(before.held_out, after.held_out, rule_of(plan.ends.loss));
  if (gain.share + (work_of(plan, after) < little_work ? gain.error : 0) >
      std::max(noticeable_share, needed_share))
    return true;

  // From next to no decay, the way to its level is too long for a member that lags.
  const bool is_decay_rising =
      after.weight_decay > steady_ratio * before.weight_decay && after.weight_decay < 1;
  return is_decay_rising && after.held_out.count() < fewest_to_overrule_decay &&
         (!candidate.is_precise || needed_share < 0);
}

bool have_settled(const std::vector<double>& gains, const std::vector<double>& next) {
  constexpr double small_change = 0.05;
  const double largest = std::ranges::max(gains);
  return std::ranges::equal(gains, next,
                            [&](double a, double b) { return std::abs(a - b) < small_change * largest; });
}

}  // namespace

// An update also has a cost of its own, whatever its size, and f64 with the low-rank preconditioner costs
// three times as much.
double work_of(const TrainingPlan& plan, const Member& member) {
  constexpr double overhead = 1e5;
  const NetCandidate& candidate = net_candidates()[member.candidate];
  const auto parameters =
      static_cast<double>(Layout(architecture_of(candidate, plan.ends), DType::f32).flat_size());
  return static_cast<double>(member.updates) * (candidate.is_precise ? 3 : 1) *
         (parameters * static_cast<double>(plan.folds.cases) + overhead);
}

void plan_round(const TrainingPlan& plan, const PlanState& state, PlannedStage& stage) {
  TrainOptions& options = stage.options;
  Member& member = stage.member;
  const NetCandidate& candidate = net_candidates()[member.candidate];
  options.patience = 0;
  options.keeps_best = false;
  options.seed += member.updates;  // Otherwise each round would draw the batches of the first.
  // The first weights have a variance of 1 / inputs, and the decay is the noise variance over that, per case.
  if (!member.is_trained()) {
    options.weight_decay =
        candidate.first_noise * static_cast<double>(plan.ends.inputs) / static_cast<double>(plan.folds.cases);
    member.gains.assign(plan.ends.inputs, candidate.gain);
  }
  constexpr Index most_low_rank_outputs = 4;
  if (candidate.is_precise && options.preconditioner == Preconditioner::automatic &&
      plan.ends.layers.back().width <= most_low_rank_outputs)
    options.preconditioner = Preconditioner::low_rank;

  // A round adds about a third to the member's updates, and ends with a review of the weight decay.
  constexpr Index period = WeightDecay::updates_between_reviews;
  options.max_updates = 1 + period * std::max<Index>((member.updates + period) / (3 * period), 1);
  const bool was_still_gaining = member.stop == StopReason::max_updates;
  options.tunes_weight_decay = stage.kind != Stage::more_cases || was_still_gaining;
  if (stage.kind != Stage::more_cases) return;
  // A member that was stopped early must not go much further.
  options.max_updates = std::max<Index>(member.updates / 4, 2);
  const auto waits = [](const Member& each) { return each.share > 0 && !each.is_refitted; };
  stage.is_open_ended = was_still_gaining && std::ranges::count_if(state.members, waits) == 1;
}

Member judge_round(const TrainingPlan& plan, const PlanState& state, const Member& before, Member after,
                   StopReason stop) {
  if (before.is_trained() && !may_still_gain(plan, state, before, after)) {
    if (!(after.score < before.score)) after = before;
    after.stop = StopReason::converged;
  } else if (stop != StopReason::max_updates && have_settled(before.gains, after.gains)) {
    after.stop = stop;
  } else if (is_at_limit(plan, after)) {
    after.stop = StopReason::max_updates;
  }
  return after;
}

}  // namespace hf
