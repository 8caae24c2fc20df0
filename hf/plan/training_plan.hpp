#pragma once

#include "hf/api/fit.hpp"
#include "hf/plan/plan_state.hpp"

namespace hf {

/// Where a plan's evidence comes from.
enum class Holdout {
  given,      ///< The caller's validation cases. They count as fold 0.
  folds,      ///< Folds of the cases, from the first stage on, so that the result has a score.
  as_needed,  ///< The first stage takes all cases. A fold is only held out to compare it with another.
};

/// One run of the solver, on one member.
struct PlannedStage {
  Member member;     ///< As it is before the stage.
  Index number = 0;  ///< The member's place in the state, or the next one if it is new.
  Stage kind = Stage::first;
  TrainOptions options{};  ///< Its `max_updates` is the plan's own limit for the stage.
  /// Whether the stage would still gain at that limit. The plan then ends there, and a limit that the user
  /// gives takes its place.
  bool is_open_ended = false;
  /// Optional, unless the stage holds a fold out: it trains on a fixed sample of no more cases than this.
  std::optional<Index> most_cases{};

  bool holds_out() const { return member.fold != no_fold && kind != Stage::more_cases; }
};

struct TrainingOutcome {
  Summary summary{};
  /// The result's outputs, from weights that had not seen those cases. Their numbers count the validation
  /// cases if those were given, and otherwise all.
  HeldOut held_out{};
  bool is_refitted = false;
  /// If given validation cases joined the training: the result's parameters before they did.
  std::vector<double> scored_parameters{};
  /// The fold that the result's main member has not been trained on, if the plan was cut short.
  std::optional<Selection> unseen{};
  std::vector<EnsemblePart> ensemble{};
};

/// What a plan knows before anything is trained.
struct PlanFacts {
  TrainOptions options;
  Holdout holdout;
  bool can_refit = true;               ///< Whether the held-out cases may join the training in the end.
  std::optional<double> least_gain{};  ///< As in TrainingTask.
  Architecture ends;                   ///< A net with the right inputs, outputs and loss.
  DType dtype = DType::f32;
  Folds folds{};
  // Of the cases of the first stage.
  Index cases = 0, steps = 1, targets = 0;
  double mean_weight = 1;
  bool has_memory_budget = false;
  std::vector<bool> is_affordable{};  ///< For each candidate, under that budget.
};

/// Decides what a training does, from the results so far. It trains nothing itself, and has no state.
///
/// It first trains *members*: each candidate without one fold of the cases, on which the member is then
/// scored. The members that do best get a share in the result, and go on with all cases. There are three
/// kinds of plan, which differ in their candidates.
class TrainingPlan : public PlanFacts, Immovable {
 public:
  explicit TrainingPlan(PlanFacts facts) : PlanFacts(std::move(facts)) {}
  virtual ~TrainingPlan() = default;

  /// Nothing once the members are to get their shares, and again once those with a share are refitted.
  std::optional<PlannedStage> next_stage(const PlanState& state) const;
  /// A stage on that member, new or not, with its options.
  PlannedStage stage_for(const PlanState& state, Member member, Stage kind) const;
  /// Of a state whose members have their shares.
  TrainingOutcome outcome(const PlanState& state) const;

  virtual Index candidates() const = 0;
  /// Empty for the user's own net.
  virtual std::string_view name_of(Index /*candidate*/) const { return {}; }
  /// Whether it could be tried on these inputs at all.
  virtual bool suits(Index /*candidate*/) const { return true; }
  virtual Architecture architecture_of(Index /*candidate*/) const { return ends; }
  virtual DType dtype_of(Index /*candidate*/) const { return dtype; }
  /// With its first weights.
  virtual Network make_net(const BackendHandle& backend, Index candidate, std::uint64_t seed) const {
    return {backend, architecture_of(candidate), {.dtype = dtype_of(candidate), .seed = seed}};
  }

  /// Whether it compares members by their held-out outputs, and not just by their loss.
  virtual bool needs_outputs() const { return false; }
  /// Whether its members have a gain for each input.
  virtual bool has_gains() const { return false; }
  /// Comes after each stage, when the net holds the member. It may change both.
  virtual void review(const PlannedStage& /*stage*/, Member& /*member*/, Network& /*network*/) const {}
  /// The member to keep after a stage, which turned `stage.member` into `result` and ended for that reason.
  virtual Member judge(const PlanState& state, const PlannedStage& stage, Member result,
                       StopReason stop) const = 0;
  /// Gives the members their shares, which add up to 1.
  virtual void assign_shares(PlanState& state) const = 0;

 private:
  /// One that is new, or that is to go on without its fold.
  virtual std::optional<Member> next_member(const PlanState& state) const = 0;
  virtual void plan_stage(const PlanState& state, PlannedStage& stage) const = 0;
};

/// The candidates are the user's net with a tuned weight decay and without any. One gets the whole share.
std::unique_ptr<TrainingPlan> plan_for_own_net(PlanFacts facts);

/// The candidates are unlike feed-forward nets. They train in short *rounds*, for as long as a round gains
/// more on the held-out cases than chance explains, and the result is their weighted mean.
std::unique_ptr<TrainingPlan> plan_an_ensemble(PlanFacts facts);

/// The candidates are unlike recurrent nets. They train in *heats*, after each of which the worst drop out.
std::unique_ptr<TrainingPlan> plan_a_race(PlanFacts facts);

}  // namespace hf
