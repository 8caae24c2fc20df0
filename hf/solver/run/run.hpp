#pragma once

#include <chrono>
#include <limits>

#include "hf/core/ranks/communicator.hpp"
#include "hf/solver/update/optimizer.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {

/// One training from its first update to its summary. Its owner drives it:
///
///     Run run(objective, variables, options, ranks);
///     while (!run.stop()) run.step();
///     const Summary summary = run.finish();
///
/// The run keeps the history, the best parameters on validation data and the limits. Its Optimizer makes the
/// updates.
class Run {
 public:
  /// The options must be valid, and the objective and the ranks must outlive the run. All those ranks drive a
  /// run of their own, and these stop together.
  Run(Objective& objective, const Variables& variables, TrainOptions options, Communicator& ranks);

  /// Makes one update, and calls the options' callback.
  void step();
  /// Why no further update should be made, if there is a reason.
  const std::optional<StopReason>& stop() const { return stop_; }
  /// Leaves in the variables the parameters that it keeps.
  Summary finish();

  /// Saves the run between updates or in the callback, or restores it before its first step.
  void archive(const Archive& state);
  /// The parameters that `finish` would keep now.
  const Tensor& best_parameters() const {
    return best_ && options_.keeps_best ? best_->parameters : variables_.values;
  }
  Index updates() const { return summary_.updates; }
  const Update& last_update() const { return summary_.history.back(); }
  double seconds() const {
    return earlier_seconds_ + std::chrono::duration<double>(Clock::now() - start_).count();
  }

  /// The most bytes that a run on such a problem and such a vector of parameters holds, beside the
  /// objective's.
  static double bytes_needed(const ProblemShape& shape, const Tensor& parameters,
                             const TrainOptions& options);

 private:
  using Clock = std::chrono::steady_clock;

  /// The parameters with the lowest validation loss so far, the first ones included.
  struct Best {
    Buffer parameters;
    double loss = std::numeric_limits<double>::infinity();
    Index update = 0;
  };

  Index max_updates() const { return options_.max_updates.value_or(usual_max_updates); }
  bool is_first_order(Index update) const;
  Optimizer& optimizer_for(Index update);
  double validate();
  std::optional<StopReason> reached_goal(const Update& record) const;
  std::optional<StopReason> reached_limit() const;

  Clock::time_point start_ = Clock::now();
  double earlier_seconds_ = 0;
  Objective& objective_;
  const Variables variables_;
  const TrainOptions options_;
  Communicator& ranks_;
  std::optional<SolverSettings> settings_;  ///< Unless the whole run is of a first-order method.
  std::unique_ptr<Optimizer> first_order_, hessian_free_;  ///< At most one of them exists at a time.
  std::optional<Best> best_;
  std::optional<StopReason> stop_;
  std::optional<StopReason> final_stop_;  ///< One that higher limits would not lift.
  Summary summary_;
};

/// Steps a run to its end.
Summary minimize(Objective& objective, const Variables& variables, const TrainOptions& options,
                 Communicator& ranks);

void archive(const Archive& state, Summary& summary);

}  // namespace hf
