#pragma once

#include "hf/core/base/selection.hpp"
#include "hf/solver/precondition/preconditioner.hpp"

namespace hf {

/// Rows of a square root of the curvature, in f64. They are never formed: a row is an outer product for each
/// weight matrix, so memory is linear in the units.
class JacobianRows {
 public:
  JacobianRows(Backend& backend, const std::vector<WeightMatrix>& matrices, Index rows);

  Index count() const { return scratch_.rows; }

  /// Makes them the sample's rows, over the root of their number.
  void assign(const std::vector<MatrixSample>& sample) const;
  void gather(const JacobianRows& source, const Tensor& positions) const;

  /// out = J K', for some rows of J and the other rows K. It needs two scratch matrices like `out`.
  void multiply_transposed(Interval rows, const JacobianRows& other, const Tensor& out,
                           const std::array<Tensor, 2>& scratch) const;
  /// column = J vector
  void multiply(const Tensor& vector, const Tensor& column) const;
  /// vector -= J' column
  void subtract_combination(const Tensor& column, const Tensor& vector) const;

 private:
  struct Part {
    WeightMatrix matrix;
    Buffer inputs, deltas;
  };

  Tensor scratch_for(const Part& part) const;

  Backend& backend_;
  std::vector<Part> parts_;
  Buffer scratch_;
};

/// M is the curvature J'J of a sample on the span of some of its rows S, and the shift s on all directions.
/// With W'W = (S S')^-1, the columns of Q = S'W' are an orthonormal basis of that span, and
///
///     s M^-1 = I - Q Q' + s Q (Q'J'J Q + s I)^-1 Q'.
///
/// That is a Nystrom approximation (Rudi, Carratino and Rosasco, "FALKON: an optimal large scale kernel
/// method", 2017). Once S has more rows than J'J has eigenvalues above s, CG needs about two steps.
///
/// If S is all of J, the Woodbury identity is simpler: s M^-1 = I - J' (J J' + s I)^-1 J. Either subtraction
/// cancels as many digits as the condition number has, so all of it is in f64.
class LowRankPreconditioner final : public ApproximateInverse {
 public:
  /// Each sampled case gives one row of J, and `rank` of those are S.
  LowRankPreconditioner(Backend& backend, LayerSampling sampling, Index rank);

  void prepare(Index update, double shift) override;
  void apply(const Tensor& vector, const Tensor& product) override;

 private:
  /// What it takes to project the curvature, if S is not all of J.
  struct Projection {
    Projection(Backend& backend, const LayerSampling& sampling, Index rank);

    JacobianRows sample;  ///< J
    Buffer positions;     ///< Of S's rows in J.
    Buffer images;        ///< A stretch of J Q.
    Buffer products, scratch;
    Buffer inverse_root;  ///< V, with V'V = s (Q'J'J Q + s I)^-1.
  };

  /// Returns the trace of S S'.
  double form_gram_matrix();
  double factorize_sample(const std::vector<MatrixSample>& sample, double shift);
  double factorize_projection(const std::vector<MatrixSample>& sample, Index update, double shift);
  double least_shift(double trace) const;

  Backend& backend_;
  LayerSampling sampling_;
  Vectors vectors_;
  JacobianRows basis_;   ///< S
  Buffer inverse_root_;  ///< W
  std::array<Buffer, 2> square_scratch_;
  std::optional<Projection> projection_;
  Buffer inverse_shift_;
  Buffer vector_, coefficients_, whitened_;
};

}  // namespace hf
