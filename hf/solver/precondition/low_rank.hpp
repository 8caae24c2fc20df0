#pragma once

#include "hf/solver/precondition/preconditioner.hpp"

namespace hf {

/// M = J'J + shift I, where J is a few sampled rows of the curvature's square root. By the Woodbury identity,
///
///     shift M^-1 = I - J' (J J' + shift I)^-1 J.
///
/// With every row of a net with one output, that is exact. J is never formed: a row is an outer product for
/// each matrix, so memory is linear in the units. The subtraction cancels as many digits as the condition
/// number has, so all of it is in f64.
class LowRankPreconditioner final : public ApproximateInverse {
 public:
  /// Each sampled case gives one row of J.
  LowRankPreconditioner(Backend& backend, LayerSampling sampling);

  void prepare(Index update, double shift) override;
  void apply(const Tensor& vector, const Tensor& product) override;

 private:
  struct Part {
    WeightMatrix matrix;
    Buffer inputs, deltas;
  };

  double sum_gram_matrix();
  Tensor scratch_for(const Part& part) const;

  Backend& backend_;
  LayerSampling sampling_;
  Vectors vectors_;
  std::vector<Part> parts_;
  Buffer gram_;          ///< J J'
  Buffer inverse_root_;  ///< W, with W'W = (J J' + shift I)^-1.
  Buffer inverse_shift_;
  Buffer vector_, coefficients_, whitened_, scratch_, square_scratch_;
};

}  // namespace hf
