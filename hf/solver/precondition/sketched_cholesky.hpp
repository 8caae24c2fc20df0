#pragma once

#include "hf/core/base/selection.hpp"
#include "hf/solver/precondition/preconditioner.hpp"

namespace hf {

/// For a small net: M = S'S + shift I, where each row of S is one case's sampled gradient, over the root of
/// their number. If the sample has every output of every case, S is the Jacobian, and M is the system itself.
///
/// Otherwise S is a random sketch of the Jacobian. With k rows for n parameters, the eigenvalues of M^-1 (G +
/// shift I) then lie within about (1 +- sqrt(n / k))^-2, however ill-conditioned G is (Rokhlin and Tygert, "A
/// fast randomized algorithm for overdetermined linear least-squares regression", 2008). A few steps of CG
/// give the step of Levenberg and Marquardt. The Kronecker factors cannot do that for a recurrent net, since
/// they take its steps as independent.
class SketchedCholesky final : public ApproximateInverse {
 public:
  /// The mask is as in Variables.
  SketchedCholesky(Backend& backend, LayerSampling sampling, const Tensor& mask);

  void prepare(Index update, double shift) override;
  void apply(const Tensor& vector, const Tensor& product) override;

 private:
  void keep_only_free_parameters(const Tensor& mask);
  /// Returns those rows of S, in f64 and without their common factor.
  Tensor gradients_of(const std::vector<MatrixSample>& sample, Interval cases) const;

  Backend& backend_;
  LayerSampling sampling_;
  Buffer rows_;   ///< A stretch of S.
  Buffer masks_;  ///< The same row for each of those, unless all entries are free parameters.
  // In f64, since S'S has the square of the Jacobian's condition number.
  Buffer wide_rows_, gram_, wide_vector_;
  CholeskyPreconditioner factor_;
};

}  // namespace hf
