#pragma once

#include <memory>
#include <optional>

#include "hf/solver/evidence.hpp"
#include "hf/solver/outcome.hpp"
#include "hf/solver/recipe.hpp"
#include "hf/solver/step_search.hpp"

namespace hf {

/// One update at a time of Martens's method: gradient, damped Gauss-Newton step by CG, backtracking, line
/// search, and a new damping. The parameters change only when a step lowers the cost.
class HessianFree {
 public:
  /// The optional mask is 0 for parameters that are frozen, and 1 for the others.
  HessianFree(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
              const TrainOptions& options);

  UpdateOutcome update(Index number);

  /// Between updates. Only a new object can read.
  void archive(const Archive& state);

  Preconditioner preconditioner() const { return recipe_.preconditioner; }

 private:
  /// A step is judged in the next update, whose batches it was not made for.
  struct TakenStep {
    Trial trial;
    StepEvidence evidence;
    double fall = 0;       ///< In the cost on its own gradient batch.
    double curvature = 0;  ///< p'(G + shift I)p on its own curvature batch.
  };

  /// Weight decay's curvature is a multiple of the identity too.
  double shift() const {
    return (objective_.damps_length() ? damping_->value() : 0) + search_.weight_decay();
  }

  CgProblem system() const { return {&objective_.curvature(), preconditioner_.get(), descent_, mask_}; }
  void build_solver();
  Cost compute_descent();
  double curvature_along(const Tensor& direction, double scale = 1);
  /// In the norm that the damping bounds.
  double squared_length(const Tensor& vector);
  void judge(TakenStep step, const Cost& present, Index number);
  void double_curvature_batch();
  void grow_curvature_batch(Index number);
  void archive_unjudged_step(const Archive& state);
  bool review_weight_decay(Cost& present);
  std::optional<Trial> follow_bend(const CgIterate& straight);
  std::optional<StopReason> take_step(const CgResult& solution, const Cost& before, Update& record);
  std::optional<StopReason> after_negligible_step(bool damping_dominates);
  std::optional<StopReason> after_rejected_step();
  bool accepts(StopReason stop);

  Backend& backend_;
  Objective& objective_;
  Tensor parameters_;
  Tensor mask_;
  const TrainOptions& options_;
  Recipe recipe_;

  Vectors vectors_;
  Buffer descent_;   ///< Minus the gradient of the cost: CG's right-hand side.
  Buffer own_step_;  ///< One that is not among CG's iterates: it is bent, or from a saved state.
  std::unique_ptr<ApproximateInverse> preconditioner_;
  std::unique_ptr<ConjugateGradient> cg_;
  StepSearch search_;
  std::optional<Damping> damping_;
  std::optional<Evidence> evidence_;
  std::optional<TakenStep> unjudged_;
  Index products_ = 0;
  int doublings_ = 0;     ///< Of the curvature batch.
  int misled_steps_ = 0;  ///< By the present size of curvature batch.
  bool last_measurable_step_failed_ = false;
};

}  // namespace hf
