#include "hf/plan/plan_state.hpp"

#include <algorithm>

#include "hf/core/base/require.hpp"
#include "hf/plan/training_plan.hpp"

namespace hf {
namespace {

void archive_member(const Archive& state, Member& member) {
  state("candidate", member.candidate);
  state("fold", member.fold);
  state.array("parameters", member.parameters);
  state.numbers("gains", member.gains);
  state("weight_decay", member.weight_decay);
  state("damping", member.damping);
  state("preconditioner", member.preconditioner);
  state("updates", member.updates);
  state("kept_update", member.kept_update);
  state("loss", member.loss);
  state("score", member.score);
  state.numbers("held_out.cases", member.held_out.cases);
  state.numbers("held_out.weights", member.held_out.weights);
  state.numbers("held_out.outputs", member.held_out.outputs);
  state.numbers("held_out.targets", member.held_out.targets);
  state("output_factor", member.output_factor);
  state("heats", member.heats);
  state.require_sound("heats", member.heats >= 0);
  state.numbers("scored_parameters", member.scored_parameters);
  state("stop", member.stop);
  state("share", member.share);
  state("is_refitted", member.is_refitted);
}

}  // namespace

bool PlanState::has_shares() const {
  return std::ranges::any_of(members, [](const Member& member) { return member.share > 0; });
}

void PlanState::require_sound(const TrainingPlan& plan) const {
  const Folds& folds = plan.folds;
  const Architecture& ends = plan.ends;
  const Index outputs = ends.layers.back().width;
  const auto fits = [&](const Member& member) {
    const HeldOut& held_out = member.held_out;
    const auto is_below = [](Index limit) {
      return [limit](double x) { return x >= 0 && x < static_cast<double>(limit); };
    };
    const bool has_labels = ends.loss == softmax_loss();
    return member.candidate >= 0 && member.candidate < plan.candidates() && member.fold >= no_fold &&
           member.fold < folds.count() && (member.is_trained() || (member.share == 0 && !member.stop)) &&
           std::ssize(member.gains) == (plan.has_gains() ? ends.inputs : 0) &&
           std::ssize(held_out.weights) == held_out.count() &&
           std::ssize(held_out.outputs) == held_out.count() * outputs &&
           std::ssize(held_out.targets) == held_out.count() * (has_labels ? 1 : outputs) &&
           std::ranges::all_of(held_out.cases, is_below(folds.cases)) &&
           (!has_labels || std::ranges::all_of(held_out.targets, is_below(outputs)));
  };
  require(
      std::ranges::all_of(members, fits),
      "the run to resume had other data, or is damaged; give it the same data, or begin a new run from its "
      "weights");
}

void PlanState::archive(const Archive& state) {
  constexpr Index most_members = 1000;
  state("chooses_net", chooses_net);
  state("net_seed", net_seed);
  state.array("start", start);
  state.within("history").records(history);
  state("finished_updates", finished_updates);
  state.require_sound("finished_updates", finished_updates >= 0 && finished_updates <= std::ssize(history));
  state("seconds", seconds);
  Index count = std::ssize(members);
  state("members", count);
  state.require_sound("members", count >= 1 && count <= most_members);
  members.resize(count);
  for (Index k = 0; k < count; ++k) archive_member(state.within("member." + std::to_string(k)), members[k]);
}

}  // namespace hf
