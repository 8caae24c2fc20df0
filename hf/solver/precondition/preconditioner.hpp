#pragma once

#include <cmath>

#include "hf/core/backend/buffer.hpp"
#include "hf/solver/linear/archive.hpp"
#include "hf/solver/objective/linearization.hpp"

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

/// What a preconditioner that works from samples of the layers is given.
struct LayerSampling {
  std::vector<WeightMatrix> matrices;
  std::unique_ptr<LayerSampler> sampler;
  Index cases, steps;  ///< Of a sample.
  Tensor parameters;
  std::uint64_t seed;

  std::vector<MatrixSample> draw(Index update) const { return sampler->draw(parameters, seed, update); }
};

/// M = (mean squared gradient of a case + shift)^0.75. The exponent below 1 tempers the extreme entries
/// (Martens 2010, section 4.7).
class DiagonalPreconditioner final : public ApproximateInverse {
 public:
  DiagonalPreconditioner(Backend& backend, const Tensor& parameters)
      : backend_(backend), diagonal_(Buffer::like(backend, parameters)) {}

  Tensor gradient_squares() const override { return diagonal_; }

  void prepare(Index /*update*/, double shift) override {
    backend_.run(op::Power{diagonal_, diagonal_, shift, -0.75});
  }

  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::Multiply{vector, diagonal_, product});
  }

 private:
  Backend& backend_;
  Buffer diagonal_;
};

// The next three need the entries of G or of its root. Two of them take the optional diagonal of the
// problem's own damping.

/// M is the system itself, in f64.
class CholeskyPreconditioner final : public ApproximateInverse {
 public:
  CholeskyPreconditioner(Backend& backend, const Tensor& matrix, const Tensor& damping)
      : backend_(backend),
        matrix_(matrix),
        damping_(damping),
        inverse_root_(Buffer::like(backend, matrix)),
        whitened_(backend, DType::f64, 1, matrix.cols) {}

  // With too little damping for an indefinite matrix, the factor is NaN. The step then fails, and the damping
  // rises.
  void prepare(Index /*update*/, double shift) override {
    const Tensor diagonal = inverse_root_.diagonal();
    backend_.run(op::Copy{matrix_, inverse_root_});
    // Rounding can leave a singular matrix indefinite by about this share of its diagonal. CG can mend the
    // difference, but the more slowly the larger it is.
    backend_.run(op::Scale{diagonal, diagonal, 1 + 4 * std::sqrt(matrix_.cols) * epsilon(DType::f64)});
    if (damping_) backend_.run(op::Copy{damping_, op::add_to(diagonal), true});
    backend_.run(op::InverseCholesky{inverse_root_, inverse_root_, shift});
  }

  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::MatMul{vector, inverse_root_, whitened_, false, true});
    backend_.run(op::MatMul{whitened_, inverse_root_, product});
  }

 private:
  Backend& backend_;
  Tensor matrix_, damping_;
  Buffer inverse_root_, whitened_;
};

/// M is the system itself, for G = J'J with fewer rows than columns. By Woodbury's identity,
///
///     s M^-1 = I - J' (J J' + s I)^-1 J.
class WoodburyPreconditioner final : public ApproximateInverse {
 public:
  WoodburyPreconditioner(Backend& backend, const Tensor& jacobian)
      : backend_(backend),
        vectors_(backend),
        jacobian_(jacobian),
        inverse_root_(backend, DType::f64, jacobian.rows, jacobian.rows),
        changes_(backend, DType::f64, 1, jacobian.rows),
        whitened_(Buffer::like(backend, changes_)) {}

  // With a smaller shift, rounding would outweigh what the subtraction leaves.
  void prepare(Index /*update*/, double shift) override {
    backend_.run(op::MatMul{jacobian_, jacobian_, inverse_root_, false, true});
    shift = std::max(shift, 16 * epsilon(DType::f64) * vectors_.trace(inverse_root_));
    backend_.run(op::InverseCholesky{inverse_root_, inverse_root_, shift});
  }

  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::MatMul{vector, jacobian_, changes_, false, true});
    backend_.run(op::MatMul{changes_, inverse_root_, whitened_, false, true});
    backend_.run(op::MatMul{whitened_, inverse_root_, changes_});
    backend_.run(op::Copy{vector, product});
    backend_.run(op::MatMul{changes_, jacobian_, op::add_to(product), false, false, -1});
  }

 private:
  Backend& backend_;
  Vectors vectors_;
  Tensor jacobian_;
  Buffer inverse_root_, changes_, whitened_;
};

/// M is the system's diagonal.
class JacobiPreconditioner final : public ApproximateInverse {
 public:
  JacobiPreconditioner(Backend& backend, const Tensor& diagonal, const Tensor& damping)
      : backend_(backend),
        diagonal_(diagonal),
        damping_(damping),
        inverse_(Buffer::like(backend, diagonal)) {}

  void prepare(Index /*update*/, double shift) override {
    backend_.run(op::Copy{diagonal_, inverse_});
    if (damping_) backend_.run(op::Copy{damping_, op::add_to(inverse_)});
    backend_.run(op::Power{inverse_, inverse_, shift, -1});
  }

  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::Multiply{vector, inverse_, product});
  }

 private:
  Backend& backend_;
  Tensor diagonal_, damping_;
  Buffer inverse_;
};

}  // namespace hf
