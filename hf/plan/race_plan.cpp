// Successive halving (Jamieson and Talwalkar, "Non-stochastic best arm identification and hyperparameter
// optimization", 2016), among the kinds of recurrent net.

#include <algorithm>
#include <array>

#include "hf/plan/recurrent_candidates.hpp"
#include "hf/plan/training_plan.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {
namespace {

struct Heat {
  Index nets, updates;
};

constexpr std::array<Heat, 5> heats{{{recurrent_kinds, 20}, {3, 20}, {2, 30}, {1, 80}, {1, 30}}};
constexpr Index final_heat = heats.size() - 1, last_replay = final_heat + 2;
/// So many rows pin a few hundred weights down well enough for all heats but the final.
constexpr Index heat_rows = 20'000, heat_targets = 4000;

class RacePlan final : public TrainingPlan {
 public:
  using TrainingPlan::TrainingPlan;

  Index candidates() const override { return recurrent_kinds; }
  std::string_view name_of(Index candidate) const override { return to_string(kind_of(candidate)); }
  bool suits(Index candidate) const override {
    // No net can remove all of the loss.
    return kind_of(candidate) == RecurrentKind::none ? least_gain.has_value() : least_gain.value_or(0) < 1;
  }
  Architecture architecture_of(Index candidate) const override {
    return hf::architecture_of(kind_of(candidate), ends, steps);
  }

  // With small weights a net begins as a linear system, which most real ones nearly are.
  Network make_net(const BackendHandle& backend, Index candidate, std::uint64_t seed) const override {
    const double scale = kind_of(candidate) == RecurrentKind::gru ? 1 : 0.3;
    Network network(backend, architecture_of(candidate),
                    {.dtype = dtype, .seed = seed, .initialization = {.scale = scale}});
    if (least_gain) silence_last_layer(network);
    return network;
  }

  void review(const PlannedStage& stage, Member& member, Network& network) const override {
    stabilise_linear_layers(network);
    if (member.fold == no_fold) member.score = member.loss;
    if (stage.kind != Stage::more_cases) member.scored_parameters = network.parameters();
  }

  Member judge(const PlanState& /*state*/, const PlannedStage& stage, Member result,
               StopReason stop) const override {
    if (stage.kind == Stage::more_cases) return result;
    if (kind_of(result.candidate) == RecurrentKind::none) stop = StopReason::converged;
    if (stop == StopReason::max_updates && result.kept_update == stage.member.kept_update)
      stop = StopReason::early_stopping;
    // The final is run again for as long as that takes a quarter off the loss.
    if (result.heats >= final_heat && result.score > 0.75 * stage.member.score)
      stop = StopReason::early_stopping;
    if (stop != StopReason::max_updates || result.heats == last_replay) result.stop = stop;
    ++result.heats;
    return result;
  }

  void assign_shares(PlanState& state) const override {
    const std::vector<const Member*> all = ranking(state, 0);
    state.give_share(all.empty() ? state.members.front() : *all.front(), 1);
  }

 private:
  static RecurrentKind kind_of(Index candidate) { return static_cast<RecurrentKind>(candidate); }

  /// Those that have finished that many heats, or have nothing left to gain, with the best first.
  std::vector<const Member*> ranking(const PlanState& state, Index finished) const {
    std::vector<const Member*> ranked;
    for (const Member& member : state.members) {
      if (member.is_trained() && (member.heats >= finished || member.stop)) ranked.push_back(&member);
    }
    std::ranges::stable_sort(ranked, {}, [&](const Member* member) {
      const double handicap = kind_of(member->candidate) == RecurrentKind::none ? least_gain.value_or(0) : 0;
      return std::isnan(member->score) ? INFINITY : member->score * (1 - handicap);
    });
    return ranked;
  }

  Index cases_of_heat() const {
    return std::min(
        std::max(ceil_div(heat_rows, steps), ceil_div(heat_targets * cases, std::max<Index>(targets, 1))),
        cases);
  }

  std::optional<Member> next_member(const PlanState& state) const override {
    if (!state.members.empty() && !state.members.back().is_trained()) return state.members.back();
    for (Index next = state.members.empty() ? 0 : state.members.back().candidate + 1; next < candidates();
         ++next) {
      if (suits(next) && (state.members.empty() || is_affordable[next]))
        return Member{next, holdout == Holdout::given ? 0 : no_fold};
    }
    for (Index heat = 1; heat <= last_replay; ++heat) {
      std::vector<const Member*> best = ranking(state, heat);
      best.resize(std::min<std::size_t>(best.size(), heats[std::min(heat, final_heat)].nets));
      for (const Member* member : best) {
        // A net that had no more to learn from a sample may still learn from all cases.
        const bool gets_more_cases = heat == final_heat && cases_of_heat() < cases && member->heats <= heat &&
                                     kind_of(member->candidate) != RecurrentKind::none;
        if (!gets_more_cases && (member->stop || member->heats > heat)) continue;
        Member next = *member;
        next.heats = heat;
        next.stop.reset();
        return next;
      }
    }
    return std::nullopt;
  }

  void plan_stage(const PlanState& /*state*/, PlannedStage& stage) const override {
    constexpr Index refit_updates = 6, most_repeats = 3;
    TrainOptions& run = stage.options;
    const Member& member = stage.member;
    run.seed += member.updates;  // Otherwise each heat would draw the batches of the first.
    run.tunes_weight_decay = tunes_weight_decay(options, true);
    // To the tuning, what a net has yet to learn looks like noise, so a simulation begins with next to no
    // decay. What a baseline leaves, and classes, are mostly noise indeed.
    if (!member.is_trained() && !options.weight_decay)
      run.weight_decay = (least_gain || rule_of(ends.loss).takes_logits() ? 1 : 1e-3) * mean_weight /
                         static_cast<double>(cases);

    if (kind_of(member.candidate) == RecurrentKind::none) {
      run.max_updates = 0;
    } else if (stage.kind == Stage::more_cases) {
      run.preconditioner = member.preconditioner;
      run.max_updates = refit_updates;
      stage.is_open_ended = member.stop == StopReason::max_updates;
    } else if (member.heats < final_heat) {
      // The updates of a short record are cheap, and its nets are harder to tell apart.
      run.max_updates =
          run.first_order.pretraining +
          heats[member.heats].updates * std::clamp<Index>(heat_rows / (cases * steps), 1, most_repeats);
      stage.most_cases = cases_of_heat();
    } else {
      run.max_updates = heats.back().updates;
      stage.is_open_ended = member.heats == last_replay && (!can_refit || member.fold == no_fold);
      if (suits_exact_steps(member)) {
        run.preconditioner = Preconditioner::cholesky;
        // Exact steps go much further than a few of CG, so they need more damping. It should vanish with the
        // residuals (Yamashita and Fukushima, "On the rate of convergence of the Levenberg-Marquardt method",
        // 2001).
        if (member.heats == final_heat)
          run.damping.initial =
              std::clamp(std::clamp(100 * member.loss, 1e-12, 1e-3), options.damping.minimum.value_or(0),
                         options.damping.maximum.value_or(INFINITY));
      }
    }
  }

  /// An exact step gains as much as four others, but its sketch costs two cases for each parameter.
  bool suits_exact_steps(const Member& member) const {
    constexpr Index most_parameters = 1000, parameters_for_a_case = 10;
    const Index parameters = std::ssize(member.scored_parameters);
    return options.method == Method::hessian_free && options.preconditioner == Preconditioner::automatic &&
           !has_memory_budget && parameters <= std::min(most_parameters, parameters_for_a_case * cases);
  }
};

}  // namespace

std::unique_ptr<TrainingPlan> plan_a_race(PlanFacts facts) {
  return std::make_unique<RacePlan>(std::move(facts));
}

}  // namespace hf
