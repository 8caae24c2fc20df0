#include "hf/plan/member_net.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace hf {

Layout MemberNet::layout_of(const Member& member) const {
  return {plan_.architecture_of(member.candidate), plan_.dtype_of(member.candidate)};
}

void MemberNet::replace_net(Network next) {
  Network last = std::exchange(network_, std::move(next));
  if (!first_net_) first_net_ = std::move(last);
}

bool MemberNet::take_back_first_net() {
  cases_.reset();
  if (first_net_) network_ = std::move(*first_net_);
  return first_net_.has_value();
}

void MemberNet::load(const PlannedStage& stage) {
  const Member& member = stage.member;
  if (!cases_ || !cases_->suit(stage)) {
    cases_.reset();
    if (state_.chooses_net) {
      const auto seed = static_cast<std::uint64_t>(state_.net_seed) + stage.number;
      replace_net(plan_.make_net(net().handle, member.candidate, seed));
    }
    cases_.emplace(net(), task_, plan_.folds, stage);
  }
  if (member.is_trained()) {
    restore(net().backend, member.parameters, net().parameters);
  } else if (!state_.chooses_net && stage.number > 0) {
    restore(net().backend, state_.start, net().parameters);
  }
}

void MemberNet::score(Member& member) const {
  if (!plan_.needs_outputs() && !task_.wants_outputs) return;
  member.held_out = predict_held_out(net(), *cases().held_out());
  if (task_.holdout != Holdout::given) {
    std::vector<Index> numbers(member.held_out.cases.begin(), member.held_out.cases.end());
    plan_.folds[member.fold].look_up(numbers);
    member.held_out.cases.assign(numbers.begin(), numbers.end());
  }
}

Member MemberNet::after(const PlannedStage& stage, const Summary& summary) {
  Member member = stage.member;
  member.is_refitted = stage.kind == Stage::more_cases;
  member.weight_decay = summary.weight_decay;
  member.preconditioner = summary.preconditioner;
  member.updates += summary.updates;
  member.loss = summary.loss;
  if (summary.kept_update > 0) {
    member.damping = summary.history[summary.kept_update - 1].damping;
    member.kept_update = state_.finished_updates + summary.kept_update;
  }
  if (stage.holds_out()) {
    member.score = summary.validation_loss.value();
    score(member);
  }
  plan_.review(stage, member, network_);
  member.parameters = save_array(net().backend, net().parameters);
  return member;
}

WeightedNet MemberNet::result_of(const PlanState& state) const {
  std::vector<WeightedNet> nets;
  for (const Member& member : state.members) {
    if (member.share == 0) continue;
    const Layout layout = layout_of(member);
    const Buffer stored = layout.make_vector(net().backend);
    restore(net().backend, member.parameters, stored);
    const std::string name = fmt::format("{}{}", plan_.name_of(member.candidate), member.fold + 1);
    nets.push_back({plan_.architecture_of(member.candidate), layout.read(net().backend, stored), name,
                    member.share * member.output_factor});
  }
  return join(nets);
}

Checkpoint MemberNet::checkpoint(const PlanState& state, SavedState run) const {
  WeightedNet result = result_of(state);
  return {std::move(result.architecture), plan_.dtype, std::move(result.parameters), std::move(run)};
}

void MemberNet::take_result(const PlanState& state) {
  cases_.reset();
  if (!state.chooses_net)
    return restore(net().backend, std::ranges::max_element(state.members, {}, &Member::share)->parameters,
                   net().parameters);
  const WeightedNet result = result_of(state);
  replace_net({net().handle, result.architecture, {.dtype = plan_.dtype}});
  network_.set_parameters(result.parameters);
}

}  // namespace hf
