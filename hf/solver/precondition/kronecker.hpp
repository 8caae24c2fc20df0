#pragma once

#include <vector>

#include "hf/solver/objective/linearization.hpp"
#include "hf/solver/precondition/preconditioner.hpp"

namespace hf {

/// A running average F of the second moments of one side of a weight matrix, and (F + shift I)^-1.
/// Of a side too wide for the budget, only blocks along the diagonal are kept.
class KroneckerFactor {
 public:
  /// It keeps about `budget` moments at most.
  KroneckerFactor(Backend& backend, DType dtype, Index order, Index budget);

  /// The order, with padding that keeps products on cuBLAS's fast kernels.
  Index padded_order() const { return moments_.rows; }

  /// F = kept * F + (1 - kept) * factor * rows' rows. The rows have the padded order, and zeros as padding.
  void blend(const Tensor& rows, double factor, double kept);

  const Tensor& moments() const { return moments_; }
  /// The blocks along the diagonal, as parts of `moments()`, where they are stacked on top of one another.
  const std::vector<Block>& blocks() const { return blocks_; }
  Index order() const { return order_; }

  void invert(double shift);
  /// For each block, the triangular W with W'W the inverse, or NaN if there is none. Unlike the inverse
  /// itself, that product stays positive definite when rounded to TF32.
  const Tensor& inverse_roots() const { return inverse_roots_; }

 private:
  Backend& backend_;
  Index order_;
  Buffer moments_, inverse_roots_;
  std::vector<Block> blocks_;
};

/// Takes the curvature of each weight matrix, with its bias as one more column, to be the Kronecker product
/// of the second moments A of its inputs and S of its deltas. Then M^-1 V = (S + s I)^-1 V (A + a I)^-1, with
/// s a = shift (Martens and Grosse, "Optimizing neural networks with Kronecker-factored approximate
/// curvature", ICML 2015). The steps of a sequence count as independent.
class KroneckerPreconditioner final : public ApproximateInverse {
 public:
  /// The factors are refreshed every `period` updates. If the sampler also writes an estimate of the
  /// curvature's diagonal, that serves all other parameters.
  KroneckerPreconditioner(Backend& backend, LayerSampling sampling, Index period,
                          const Tensor& sampled_diagonal);

  void prepare(Index update, double shift) override;
  void forget() override { refreshed_ = {}; }
  void archive(const Archive& state) override;
  void apply(const Tensor& vector, const Tensor& product) override;

 private:
  struct Part {
    WeightMatrix matrix;
    KroneckerFactor inputs, deltas;
    Buffer scratch;  ///< For an op::KroneckerSolve on one block of each factor.
  };

  struct Refresh {
    Index update = 0;
    double shift = 0;
  };

  void blend_sample(Index update, double kept);
  Tensor padded(const Tensor& rows, const KroneckerFactor& factor, bool append_ones);
  void invert(double shift);
  bool try_to_invert(double shift, double least_share);
  void apply_to(const Part& part, const Tensor& vector, const Tensor& product);

  Backend& backend_;
  LayerSampling sampling_;
  Index period_;
  Vectors vectors_;
  std::vector<Part> parts_;
  Buffer sample_scratch_;
  Tensor sampled_diagonal_;
  Buffer diagonal_, inverse_diagonal_;  ///< A running average, as the factors are.
  std::optional<Refresh> refreshed_;
};

}  // namespace hf
