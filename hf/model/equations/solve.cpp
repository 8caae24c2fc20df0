// hf::solve, which runs a plan's rounds within the user's limits.

#include <chrono>

#include <fmt/format.h>
#include <zlib.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/equation/solve_plan.hpp"
#include "hf/model/equations/solution.hpp"
#include "hf/net/network_state.hpp"
#include "hf/solver/run/run.hpp"

namespace hf {
namespace {

/// Of all that a resumed run must share with the one before.
double fingerprint_of(const Equations& equations, const System& system, const SolveOptions& options) {
  std::string text =
      fmt::format("{} {} {} {} {} {} {}", options.seed, fmt::join(options.hidden, ","),
                  options.activation ? options.activation->name() : "", options.points.value_or(0),
                  fmt::join(system.fields, ","), fmt::join(system.names.variables, ","), equations.inside);
  for (const auto* definitions : {&equations.constants, &equations.unknowns}) {
    for (const auto& [name, value] : *definitions) text += fmt::format(";{}={}", name, value.text);
  }
  for (const auto& [centre, half_width, is_periodic] : system.sides)
    text += fmt::format(";{},{},{}", centre, half_width, is_periodic);
  for (const Requirement& condition : system.conditions) {
    text += fmt::format(";{};{}", condition.equation, condition.place);
    for (const auto& [variable, value] : condition.faces) text += fmt::format(",{}={}", variable, value);
    text.append(reinterpret_cast<const char*>(condition.table.begin()),
                reinterpret_cast<const char*>(condition.table.end()));
  }
  return static_cast<double>(crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

/// The plan's present round, from its first update.
struct SolveRound : Immovable {
  SolveRound(Backend& backend, const SolvePlan& plan)
      : objective(plan.make_objective()),
        parameters(backend, DType::f64, 1, plan.attempt().net.size()),
        run(*objective, {backend, parameters}, plan.options_of_round(), Communicator::of({})) {
    copy_in(backend, as_row(ConstView(plan.attempt().net.parameters)), parameters);
    objective->balance(parameters);
  }

  std::unique_ptr<EquationObjective> objective;
  Buffer parameters;
  Run run;
};

class EquationSolver : Immovable {
 public:
  EquationSolver(const BackendHandle& backend, const Equations& equations, const SolveOptions& options)
      : handle_(backend),
        backend_(BackendAccess::backend(backend)),
        options_(options),
        system_(equations),
        plan_(backend, system_, options),
        fingerprint_(fingerprint_of(equations, system_, options)) {
    if (options.resumed == nullptr) return;
    const std::shared_ptr<const SavedState>& saved = state_of(options.resumed->network()).saved_run;
    require(saved && saved->contains("solve.fingerprint"), "the model to resume holds no run of a solve");
    SavedState state = *saved;
    archive(Archive(backend_, state, Archive::Mode::read, "solve."));
    earlier_seconds_ = summary_.seconds;
  }

  Solution solve() {
    summary_.stop = run_rounds();
    const Attempt best = plan_.best_with(parameters());
    summary_.kept_update = summary_.updates;
    summary_.preconditioner = is_factorised(best.net) ? Preconditioner::cholesky : Preconditioner::kronecker;
    Model model = resumable_model(best);
    return {std::move(model), summary_, best.residuals, best.is_solved()};
  }

 private:
  using Clock = std::chrono::steady_clock;

  double seconds_of_call() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  double seconds() const { return earlier_seconds_ + seconds_of_call(); }

  std::vector<double> parameters() const {
    if (!round_) return plan_.attempt().net.parameters;
    const Matrix row = to_matrix(backend_, round_->parameters);
    return {row.begin(), row.end()};
  }

  StopReason run_rounds() {
    constexpr Index usual_updates = 1000;
    const Index most_updates =
        options_.max_updates.value_or(options_.max_seconds ? INT64_MAX : usual_updates);
    const std::function<Model()> best_model = [&] { return resumable_model(plan_.best_with(parameters())); };
    while (true) {
      if (const std::optional<StopReason> stop = plan_.stop()) return *stop;
      if (summary_.updates >= most_updates) return StopReason::max_updates;
      if (options_.max_seconds && seconds_of_call() >= *options_.max_seconds) return StopReason::max_seconds;
      const Update update = step(round_ ? *round_ : round_.emplace(backend_, plan_));
      if (options_.callback && options_.callback(update, best_model) == Next::stop)
        return StopReason::callback;
    }
  }

  Update step(SolveRound& round) {
    const Index products = round.run.updates() > 0 ? round.run.last_update().products : 0;
    round.run.step();
    Update update = round.run.last_update();
    update.number = ++summary_.updates;
    update.products = summary_.products += update.products - products;
    update.stage = plan_.stage();
    update.member = plan_.member();
    summary_.loss = update.loss;
    if (round.run.stop()) {
      std::vector<double> reached = parameters();
      round_.reset();
      plan_.end_round(std::move(reached), update.damping > 0 ? std::optional(update.damping) : std::nullopt);
    } else {
      round.objective->rebalance();
    }
    update.seconds = seconds();
    return summary_.history.emplace_back(update);
  }

  Model resumable_model(const Attempt& best) {
    SavedState state;
    summary_.seconds = seconds();
    archive(Archive(backend_, state, Archive::Mode::write, "solve."));
    Model model = model_of(handle_, system_, best.net);
    state_of(model.network()).saved_run = std::make_shared<const SavedState>(std::move(state));
    return model;
  }

  void archive(const Archive& state) {
    double saved = fingerprint_;
    state("fingerprint", saved);
    require(saved == fingerprint_,
            "the run to resume had other equations, points or options; only `tolerance` and the limits can "
            "change");
    hf::archive(state.within("summary"), summary_);
    plan_.archive(state.within("plan"));
    bool is_in_round = round_.has_value();
    state("is_in_round", is_in_round);
    if (!is_in_round) return;
    SolveRound& round = round_ ? *round_ : round_.emplace(backend_, plan_);
    round.run.archive(state.within("run"));
    round.objective->archive(state);
  }

  Clock::time_point start_ = Clock::now();
  double earlier_seconds_ = 0;
  BackendHandle handle_;
  Backend& backend_;
  const SolveOptions& options_;
  System system_;
  SolvePlan plan_;
  double fingerprint_;
  std::optional<SolveRound> round_;
  Summary summary_;
};

}  // namespace

Solution solve(const BackendHandle& backend, const Equations& equations, const SolveOptions& options) {
  return EquationSolver(backend, equations, options).solve();
}

}  // namespace hf
