#include <algorithm>

#include "hf/plan/candidates.hpp"
#include "hf/plan/rounds.hpp"
#include "hf/plan/standings.hpp"

namespace hf {
namespace {

class EnsemblePlan final : public TrainingPlan {
 public:
  using TrainingPlan::TrainingPlan;

  Index candidates() const override { return std::ssize(net_candidates()); }
  std::string_view name_of(Index candidate) const override { return net_candidates()[candidate].name; }
  bool suits(Index candidate) const override {
    return net_candidates()[candidate].inputs.contains(ends.inputs);
  }
  Architecture architecture_of(Index candidate) const override {
    return hf::architecture_of(net_candidates()[candidate], ends);
  }
  DType dtype_of(Index candidate) const override {
    return net_candidates()[candidate].is_precise ? DType::f64 : dtype;
  }

  Network make_net(const BackendHandle& backend, Index candidate, std::uint64_t seed) const override {
    Network network = TrainingPlan::make_net(backend, candidate, seed);
    shape_first_layer(net_candidates()[candidate], seed, network);
    return network;
  }

  bool needs_outputs() const override { return true; }
  bool has_gains() const override { return true; }

  void review(const PlannedStage& stage, Member& member, Network& network) const override {
    if (!stage.holds_out()) return;
    const LossRule& loss = rule_of(ends.loss);
    if (loss.takes_logits()) member.output_factor = calibrate_logits(member.held_out, loss);
    member.score = score_of(member.held_out, loss);
    if (net_candidates()[member.candidate].tunes_gains)
      member.gains = gains_by_relevance(member.gains, network);
  }

  Member judge(const PlanState& state, const PlannedStage& stage, Member result,
               StopReason stop) const override {
    if (stage.kind == Stage::more_cases) return result;
    return judge_round(*this, state, stage.member, std::move(result), stop);
  }

  void assign_shares(PlanState& state) const override {
    constexpr Index places = 8;
    const Standings standings(*this, state);
    const std::vector<Index>& contenders = standings.contenders();
    if (contenders.empty()) return state.give_share(state.members.front(), 1);
    std::vector<HeldOut> nets;
    nets.reserve(contenders.size());
    for (const Index candidate : contenders) nets.push_back(standings.held_out(candidate, standings.folds()));
    const std::vector<double> counts = select_ensemble(nets, rule_of(ends.loss), places);
    for (std::size_t k = 0; k < counts.size(); ++k) {
      std::vector<const Member*> best = standings.best_members(contenders[k]);
      best.resize(std::min(best.size(), static_cast<std::size_t>(counts[k])));
      for (const Member* member : best)
        state.give_share(*member, counts[k] / places / static_cast<double>(best.size()));
    }
  }

 private:
  std::optional<Member> next_member(const PlanState& state) const override {
    if (state.members.empty()) return Member{.fold = 0};
    const Member& last = state.members.back();
    if (!last.stop) return last;
    const Standings standings(*this, state);
    for (Index next = last.candidate + 1; last.fold == 0 && next < candidates(); ++next) {
      if (is_affordable[next] && suits(next) && is_worth_trying(standings, next)) return Member{next, 0};
    }
    return standings.next_on_another_fold(is_another_fold_cheap(state, standings));
  }

  void plan_stage(const PlanState& state, PlannedStage& stage) const override {
    plan_round(*this, state, stage);
  }

  /// Small problems get more folds, up to about two seconds of work on two cores.
  bool is_another_fold_cheap(const PlanState& state, const Standings& standings) const {
    constexpr double most_work = 1e9;
    double work = 0;
    for (const Member& member : state.members)
      work += member.fold < standings.folds() ? work_of(*this, member) : 0;
    for (const Index candidate : standings.contenders())
      work += work_of(*this, *standings.member(candidate, 0));
    return work < most_work;
  }

  bool is_worth_trying(const Standings& standings, Index candidate) const {
    const LossRule& loss = rule_of(ends.loss);
    std::vector<HeldOut> nets;
    for (Index earlier = 0; earlier < candidate; ++earlier) {
      if (standings.member(earlier, 0) != nullptr && !net_candidates()[earlier].hidden.empty())
        nets.push_back(standings.held_out(earlier, 1));
    }
    switch (net_candidates()[candidate].need) {
      case NetCandidate::Need::always: break;
      case NetCandidate::Need::if_nets_disagree: {
        // If unlike nets give the same answers, their loss is the noise. Their mean then gains nothing.
        constexpr double least_share = 0.01;
        double apart = 0;
        for (const HeldOut& net : nets) apart += score_of(net, loss) / static_cast<double>(nets.size());
        return nets.size() < 2 ||
               score_of(mix(nets, std::vector<double>(nets.size(), 1)), loss) < (1 - least_share) * apart;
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
};

}  // namespace

std::unique_ptr<TrainingPlan> plan_an_ensemble(PlanFacts facts) {
  return std::make_unique<EnsemblePlan>(std::move(facts));
}

}  // namespace hf
