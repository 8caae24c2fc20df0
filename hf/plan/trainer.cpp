#include "hf/plan/trainer.hpp"

#include <algorithm>
#include <bit>
#include <chrono>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/require.hpp"
#include "hf/plan/member_net.hpp"
#include "hf/plan/saved_plan.hpp"
#include "hf/plan/stage_run.hpp"

namespace hf {
namespace {

Folds folds_for(const TrainingTask& task, bool chooses_net, std::uint64_t seed) {
  const Index cases = count_cases(task.cases.data);
  if (task.holdout == Holdout::given) {
    const Index more = count_cases(task.validation.data);
    return {cases + more, std::max<Index>(more, 1), seed};
  }
  const Index size =
      task.holdout == Holdout::as_needed ? ceil_div(cases, 7) : share_of(cases, usual_validation_share);
  return {cases, std::clamp<Index>(size, 1, chooses_net ? HeldOut::most_cases : size + 1), seed, task.groups};
}

std::unique_ptr<TrainingPlan> plan_for(const Network& network, const TrainingTask& task,
                                       const TrainOptions& options, bool chooses_net) {
  const auto make = !chooses_net                              ? plan_for_own_net
                    : state_of(network).layout.is_recurrent() ? plan_a_race
                                                              : plan_an_ensemble;
  return make({.options = options,
               .holdout = task.holdout,
               .can_refit = task.holdout != Holdout::given || task.all,
               .least_gain = task.least_gain,
               .ends = network.architecture(),
               .dtype = network.dtype(),
               .folds = folds_for(task, chooses_net, options.seed),
               .cases = count_cases(task.cases.data),
               .steps = task.cases.data.steps,
               .has_memory_budget = BackendAccess::allowance(network.backend()).given_memory.has_value()});
}

/// Runs a plan's stages within the user's limits, and keeps its state.
class Trainer : Immovable {
 public:
  Trainer(Network& network, const TrainingTask& task, const TrainOptions& options)
      : task_(task),
        options_(options),
        ranks_(Communicator::of(task.cases.data.group)),
        state_{.chooses_net = chooses_net(network, task, options)},
        plan_(plan_for(network, task, options, state_.chooses_net)),
        members_(network, task, *plan_, state_) {}

  TrainingOutcome train() {
    options_.resumes ? restore_state() : begin_state();
    const Index earlier_updates = updates();
    const SavedArray before =
        options_.resumes && !state_.chooses_net ? saved(net().parameters) : SavedArray();
    try {
      prepare();
      return conclude(run_stages());
    } catch (...) {
      net().checkpoint = {};
      if (updates() > earlier_updates) {
        net().saved_run.reset();
      } else if (!members_.take_back_first_net() && before.cols > 0) {
        restore(net().backend, before, net().parameters);
      }
      throw;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Mode = Archive::Mode;

  NetworkState& net() const { return members_.net(); }
  SavedArray saved(const Tensor& tensor) const { return save_array(net().backend, tensor); }
  bool is_resumable() const { return options_.is_resumable || options_.resumes; }
  Index updates() const { return std::ssize(state_.history); }
  double seconds_of_call() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  double seconds() const { return earlier_seconds_ + seconds_of_call(); }
  bool is_time_up() const {
    return options_.max_seconds && ranks_.any(seconds_of_call() >= *options_.max_seconds);
  }

  void begin_state() {
    if (state_.chooses_net) {
      // The placeholder's weights came from the user's seed, and so must those of its replacements.
      const double weight = net().layout.read(net().backend, net().parameters).front();
      state_.net_seed = static_cast<double>(std::bit_cast<std::uint64_t>(weight) >> 11);
    } else if (tunes_weight_decay(options_, true)) {
      state_.start = saved(net().parameters);
    }
  }

  void restore_state() {
    SavedState all = *net().saved_run;
    state_.archive(Archive(net().backend, all, Mode::read, "plan."));
    earlier_seconds_ = state_.seconds;
    require(options_.max_updates.value_or(updates()) >= updates(),
            "`max_updates` counts the whole run, which has had {} updates, so it cannot be {}", updates(),
            options_.max_updates.value_or(0));
    call_ = all;
    std::erase_if(all, [](const auto& entry) { return !entry.first.starts_with("run."); });
    unfinished_ = std::move(all);
  }

  /// Whatever can be refused is refused here, before any work is done.
  void prepare() {
    const SavedState earlier_call = std::exchange(call_, record_of_options(net().backend, options_));
    if (options_.resumes) state_.require_sound(*plan_);
    const Member first = check_budget();

    // The first stage has all the cases, on one side or the other.
    PlannedStage whole =
        plan_->stage_for(state_, state_.members.empty() ? first : state_.members.front(), Stage::first);
    whole.most_cases.reset();
    members_.load(whole);
    plan_->mean_weight = members_.cases().training.origin()->mean_weight;
    plan_->targets = members_.cases().training.origin()->targets;
    if (is_resumable()) record_cases(net().backend, members_.cases().fingerprint(), earlier_call, call_);
    require_same_options(earlier_call, call_);
    net().is_placeholder = false;
    // A run of format 1 has no held-out outputs.
    for (Member& member : state_.members) {
      if (!task_.wants_outputs || !member.is_trained() || member.fold == no_fold ||
          member.held_out.count() > 0)
        continue;
      members_.load(plan_->stage_for(state_, member, Stage::trial));
      members_.score(member);
    }
  }

  /// Returns the first member, without which nothing can be trained.
  Member check_budget() {
    const PlanState blank{.chooses_net = state_.chooses_net};
    const Member first = plan_->next_stage(blank).value().member;
    const auto least_for = [&](const Member& member, Stage kind) {
      return least_budget_for(net().handle, members_.layout_of(member), task_,
                              plan_->stage_for(blank, member, kind));
    };
    double least = least_for({first.candidate}, Stage::first);
    // Without decay, a refit may take another preconditioner.
    if (!state_.chooses_net && task_.holdout == Holdout::folds)
      least = std::max(least, least_for({.parameters = {.cols = 1}}, Stage::more_cases));
    require_memory_to_train(net().backend, net().layout, options_);
    require_budget(net().handle, least);
    for (Index candidate = 0; state_.chooses_net && candidate < plan_->candidates(); ++candidate) {
      const bool fits =
          least_for({candidate}, Stage::trial) <= BackendAccess::allowance(net().handle).memory();
      plan_->is_affordable.push_back(!ranks_.any(!fits));
      if (!plan_->is_affordable.back() && plan_->suits(candidate))
        BackendAccess::log(net().handle,
                           fmt::format("the {} net will not be tried, as it does not fit the memory budget",
                                       plan_->name_of(candidate)));
    }
    return first;
  }

  /// Returns the reason if the plan was cut short.
  std::optional<StopReason> run_stages() {
    while (true) {
      const std::optional<PlannedStage> stage = plan_->next_stage(state_);
      if (!stage && state_.has_shares()) return std::nullopt;
      if (!stage) {
        plan_->assign_shares(state_);
        continue;
      }
      if (unfinished_.empty() && !state_.members.empty()) {
        if (updates() == options_.max_updates) return StopReason::max_updates;
        if (is_time_up()) return StopReason::max_seconds;
      }
      if (const std::optional<StopReason> cut = run_stage(*stage)) return cut;
    }
  }

  /// The stage's options, within the user's limits, and with a callback that sees one long run.
  TrainOptions options_of(const PlannedStage& stage) {
    TrainOptions options = stage.options;
    if (options_.max_updates) {
      const Index left = *options_.max_updates - state_.finished_updates;
      options.max_updates = stage.is_open_ended ? left : std::min(left, options.max_updates.value());
    }
    options.max_seconds = {};
    if (!unfinished_.empty())
      Archive(net().backend, unfinished_, Mode::read)("run.summary.preconditioner", options.preconditioner);
    const Index products =
        state_.finished_updates > 0 ? state_.history[state_.finished_updates - 1].products : 0;
    options.callback = [this, &stage, products](Update update) {
      update.number += state_.finished_updates;
      update.products += products;
      update.seconds = seconds();
      update.stage = stage.kind;
      update.member = stage.number;
      state_.history.push_back(update);
      return options_.callback ? options_.callback(update) : Next::proceed;
    };
    return options;
  }

  std::optional<StopReason> run_stage(const PlannedStage& stage) {
    members_.load(stage);
    if (stage.number == std::ssize(state_.members)) state_.members.push_back(stage.member);
    StageRun stage_run(net(), members_.cases(), stage.member.gains, options_of(stage));
    Run& run = stage_run.run();
    if (!unfinished_.empty()) run.archive(Archive(net().backend, unfinished_, Mode::read, "run."));
    Archive(net().backend, unfinished_, Mode::read)
        .require_sound("updates", state_.finished_updates + run.updates() == updates());
    const auto saved_run = [&] {
      SavedState state;
      run.archive(Archive(net().backend, state, Mode::write, "run."));
      return state;
    };
    if (is_resumable()) {
      net().checkpoint = [&] {
        PlanState now = state_;
        if (stage.kind != Stage::trial)
          now.members[stage.number].parameters = saved(stage_run.best_parameters());
        if (!now.has_shares()) plan_->assign_shares(now);
        return members_.checkpoint(now, with_plan(saved_run()));
      };
    }
    while (!run.stop() && !is_time_up()) run.step();
    net().checkpoint = {};

    const StopReason stop = run.stop().value_or(StopReason::max_seconds);
    const bool has_ended = stop == StopReason::converged || stop == StopReason::stalled ||
                           stop == StopReason::early_stopping ||
                           (stop == StopReason::max_updates && !stage.is_open_ended &&
                            run.updates() >= stage.options.max_updates);
    unfinished_ = has_ended || !is_resumable() ? SavedState() : saved_run();
    Member result = plan_->judge(state_, stage, members_.after(stage, stage_run.finish()), stop);
    if (!has_ended) {
      provisional_ = {stage.number, std::move(result)};
      return stop;
    }
    state_.members[stage.number] = std::move(result);
    state_.finished_updates = updates();
    return std::nullopt;
  }

  SavedState with_plan(SavedState run) {
    state_.seconds = seconds();
    state_.archive(Archive(net().backend, run, Mode::write, "plan."));
    run.insert(call_.begin(), call_.end());
    return run;
  }

  TrainingOutcome conclude(std::optional<StopReason> cut) {
    const auto run =
        is_resumable() ? std::make_shared<const SavedState>(with_plan(std::move(unfinished_))) : nullptr;
    if (provisional_) state_.members[provisional_->first] = std::move(provisional_->second);
    if (cut == StopReason::target_loss) {
      for (Member& member : state_.members) member.share = 0;
      state_.members[provisional_.value().first].share = 1;
    }
    if (!state_.has_shares()) plan_->assign_shares(state_);
    TrainingOutcome outcome = plan_->outcome(state_);
    members_.take_result(state_);
    net().saved_run = run;
    outcome.summary.stop = cut.value_or(outcome.summary.stop);
    outcome.summary.seconds = seconds();
    return outcome;
  }

  Clock::time_point start_ = Clock::now();
  double earlier_seconds_ = 0;
  const TrainingTask& task_;
  const TrainOptions& options_;
  Communicator& ranks_;
  PlanState state_;
  std::unique_ptr<TrainingPlan> plan_;
  MemberNet members_;
  SavedState call_;  ///< The options and the fingerprint of the cases.
  /// The run of a stage that has not reached its end. The members are then as they were before that stage.
  SavedState unfinished_;
  /// What such a stage has made of its member, and that member's number.
  std::optional<std::pair<Index, Member>> provisional_;
};

}  // namespace

bool chooses_net(const Network& network, const TrainingTask& task, const TrainOptions& options) {
  const NetworkState& net = state_of(network);
  if (!options.resumes) return task.may_choose_net && net.is_placeholder;
  require(
      net.saved_run != nullptr,
      "there is no run to resume: the net's last training was not resumable, or its weights were set since");
  SavedState run = *net.saved_run;
  bool chooses = false;
  Archive(net.backend, run, Archive::Mode::read, "plan.")("chooses_net", chooses);
  return chooses;
}

TrainingOutcome carry_out(Network& network, const TrainingTask& task, const TrainOptions& options) {
  return Communicator::of(task.cases.data.group).together([&] {
    validate(options);
    return Trainer(network, task, options).train();
  });
}

}  // namespace hf
