#pragma once

#include <memory>
#include <optional>

#include "hf/solver/damping.hpp"
#include "hf/solver/diagonal_preconditioner.hpp"
#include "hf/solver/step_search.hpp"

namespace hf {

/// One update at a time of Martens's method: gradient, damped Gauss-Newton step by CG, backtracking, line
/// search, and a new damping. The parameters change only when a step lowers the cost.
class HessianFree {
 public:
  struct Outcome {
    Update record;                   ///< Without the validation loss and the time.
    std::optional<StopReason> stop;  ///< Set if further updates cannot help.
  };

  /// The optional mask is 0 for parameters that are frozen, and 1 for the others.
  HessianFree(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
              const TrainOptions& options);

  Outcome update(Index number);

 private:
  Cost compute_descent();
  void choose_first_damping(double squared_gradient);
  std::optional<StopReason> take_step(const CgResult& solution, const Cost& before, Update& record);
  std::optional<StopReason> after_negligible_step(bool damping_dominates);
  std::optional<StopReason> after_rejected_step();

  Backend& backend_;
  Objective& objective_;
  Tensor parameters_;
  Tensor mask_;
  const TrainOptions& options_;
  double weight_decay_;
  Vectors vectors_;
  Buffer descent_;  ///< Minus the gradient of the cost: CG's right-hand side.
  std::unique_ptr<DiagonalPreconditioner> preconditioner_;
  ConjugateGradient cg_;
  StepSearch search_;
  std::optional<Damping> damping_;
  Index products_ = 0;
  bool last_measurable_step_failed_ = false;
};

}  // namespace hf
