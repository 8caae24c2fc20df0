#pragma once

#include "hf/plan/stage_cases.hpp"
#include "hf/solver/objective/scaled_inputs.hpp"
#include "hf/solver/run/run.hpp"

namespace hf {

/// The solver's run for one stage, on a net that holds the member's parameters. Whenever the options'
/// callback is called, and after `finish`, the net holds the run's.
class StageRun : Immovable {
 public:
  /// The net and the cases must outlive it. `gains` may be empty.
  StageRun(NetworkState& net, const StageCases& cases, std::span<const double> gains, TrainOptions options);

  Run& run() { return *run_; }
  Summary finish();
  /// The parameters that `finish` would leave in the net now.
  const Tensor& best_parameters() const { return scaled_ ? net_.parameters : run_->best_parameters(); }

 private:
  void update_net() const;

  NetworkState& net_;
  Buffer mask_, scaled_parameters_;
  std::unique_ptr<Objective> objective_;
  std::optional<ScaledInputs> scaled_;
  std::optional<Run> run_;
};

}  // namespace hf
