#pragma once

#include "hf/solver/precondition/preconditioner.hpp"

namespace hf {

/// For a small net on sequences: M = S'S + shift I, where each row of S is one case's sampled gradient, over
/// the root of their number. S is a random sketch of the Jacobian, so with k rows for n parameters the
/// eigenvalues of M^-1 (G + shift I) lie within about (1 +- sqrt(n / k))^-2, however ill-conditioned G is
/// (Rokhlin and Tygert, "A fast randomized algorithm for overdetermined linear least-squares regression",
/// 2008). A few steps of CG then give the step of Levenberg and Marquardt.
///
/// The Kronecker factors cannot do that for a recurrent net, since they take its steps as independent.
class SketchedCholesky final : public ApproximateInverse {
 public:
  /// The mask is as in Variables.
  SketchedCholesky(Backend& backend, LayerSampling sampling, const Tensor& mask);

  void prepare(Index update, double shift) override;
  void apply(const Tensor& vector, const Tensor& product) override;

 private:
  void write_gradients(const std::vector<MatrixSample>& sample, Index first_row);

  Backend& backend_;
  LayerSampling sampling_;
  Tensor mask_;
  Buffer sketch_;
  // In f64, since S'S has the square of the Jacobian's condition number.
  Buffer wide_sketch_, gram_, wide_vector_;
  CholeskyPreconditioner factor_;
};

}  // namespace hf
