#pragma once

#include "hf/solver/archive.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// A preconditioner: `apply` multiplies by a positive definite matrix near (curvature + shift I)^-1, or near
/// a multiple of that.
class ApproximateInverse : public LinearOperator {
 public:
  /// Where it wants the gradient's `squares` (Objective::gradient), if it does.
  virtual Tensor gradient_squares() const { return {}; }

  /// Comes before each solve, once the update's batches are chosen and its gradient is known.
  virtual void prepare(Index update, double shift) = 0;

  /// Says that the last solve gave no usable step, so that nothing of it is kept.
  virtual void forget() {}

  /// What it carries from one update to the next.
  virtual void archive(const Archive& /*state*/) {}

  bool can_be_recorded() const final { return true; }
};

}  // namespace hf
