#pragma once

#include <algorithm>
#include <cmath>

#include "hf/solver/linear_operator.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

/// A preconditioner for one solve, which in exact arithmetic changes nothing. Rounding lets CG's residuals
/// drift back into directions that it has dealt with, and over some tens of steps that grows from the last
/// digit to the third (Paige, 1976). This takes the earlier z_j = M^-1 r_j out again:
///
///     z = M^-1 r - sum_j z_j (z_j' r) / (z_j' r_j)
class Reorthogonalizer final : public LinearOperator {
 public:
  /// The first steps matter most, so a large net keeps only those.
  static Index kept_steps(Index steps, Index parameters) {
    return std::clamp<Index>((Index{1} << 24) / parameters, 1, steps);
  }

  /// `inverse` may be null.
  Reorthogonalizer(Backend& backend, LinearOperator* inverse, const Tensor& like, Index steps)
      : backend_(backend),
        inverse_(inverse),
        vectors_(backend),
        earlier_(backend, like.dtype, kept_steps(steps, like.cols), like.cols),
        shares_(backend, like.dtype, 1, earlier_.rows) {}

  void apply(const Tensor& residual, const Tensor& z) override {
    inverse_ != nullptr ? inverse_->apply(residual, z) : backend_.run(op::Copy{residual, z});
    if (count_ > 0) {
      const Tensor earlier = earlier_.top(count_), shares = shares_.slice_cols(0, count_);
      backend_.run(op::MatMul{residual, earlier, shares, false, true});
      backend_.run(op::MatMul{shares, earlier, op::add_to(z), false, false, -1});
    }
    if (count_ == earlier_.rows) return;
    const double scale = 1 / std::sqrt(vectors_.dot(z, residual));
    if (scale < largest_finite(z.dtype)) backend_.run(op::Scale{z, earlier_.slice_rows(count_++, 1), scale});
  }

  bool can_be_recorded() const override { return false; }

 private:
  Backend& backend_;
  LinearOperator* inverse_;
  Vectors vectors_;
  Buffer earlier_;  ///< z_j / sqrt(z_j' r_j)
  Buffer shares_;
  Index count_ = 0;
};

}  // namespace hf
