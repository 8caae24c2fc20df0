#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

enum class Preconditioner {
  automatic,
  none,
  /// For a net, Martens's: (mean squared gradient of a case + damping)^0.75. For hf::minimize, the
  /// curvature's own.
  diagonal,
  kronecker,  ///< Two small matrices for each weight matrix. It suits any net.
  low_rank,   ///< The curvature on the span of a few cases. For feed-forward nets with few outputs.
  cholesky,   ///< The whole curvature, or a sketch of it. For hf::minimize, and for small nets.
};

enum class CgExit {
  residual,  ///< The residual is within the tolerance.
  rounding,  ///< The number type cannot resolve the tolerance; the iterate is as good as it gets.
  progress,  ///< Further steps gain too little.
  step_limit,
  negative_curvature,  ///< The matrix is not positive definite. The iterate is the last one before that
                       ///< showed.
  not_finite,
};

enum class StopReason {
  converged,  ///< What is left to gain is below rounding or, with a tuned weight decay, the data's noise.
  stalled,    ///< No step lowers the loss, however short.
  early_stopping,
  target_loss,
  max_updates,
  max_seconds,
  callback,
  not_finite,  ///< The loss or gradient overflows at the present weights.
};

/// The parts of a training (docs/plan.md). One with a fixed weight decay has only the first.
enum class Stage {
  first,
  trial,       ///< Another net, or the same from the start again, to see whether it does better.
  more_cases,  ///< The cases that were held out join the training.
};

std::string_view to_string(Stage stage);
std::string_view to_string(Preconditioner preconditioner);
std::string_view to_string(CgExit exit);
std::string_view to_string(StopReason reason);

/// The record of one update. Losses leave out weight decay.
struct Update {
  Index number = 0;  ///< From 1.
  double loss = 0;   ///< On the gradient batch, after the step.
  std::optional<double> validation_loss{};
  double damping = 0;          ///< The one that this update used.
  double reduction_ratio = 0;  ///< The fall in loss over the fall that the quadratic model predicted.
  Index cg_steps = 0;
  CgExit cg_exit = CgExit::residual;
  Index chosen_cg_step = 0;   ///< The iterate that backtracking chose.
  double step_length = 0;     ///< The share of that iterate taken. 0: the weights did not change.
  Index products = 0;         ///< Curvature products since training began.
  double seconds = 0;         ///< Since training began.
  Index curvature_batch = 0;  ///< The cases that it used.
  double weight_decay = 0;
  Stage stage = Stage::first;
  Index member = 0;  ///< Which of the nets that the training has tried this is, counted from 0.
};

struct Summary {
  StopReason stop = StopReason::max_updates;
  Index updates = 0;
  Index products = 0;
  double seconds = 0;
  /// The update whose weights the net now holds: the best on validation data, otherwise the last.
  Index kept_update = 0;
  /// Of the kept weights, on all training cases, without weight decay.
  double loss = 0;
  std::optional<double> validation_loss{};
  std::vector<Update> history{};
  Preconditioner preconditioner = Preconditioner::none;  ///< The one that was used.
  double weight_decay = 0;                               ///< That of the kept update.
};

}  // namespace hf
