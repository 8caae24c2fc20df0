#pragma once

// For a curvature of which the objective holds the entries. Both take the optional diagonal of its own
// damping.

#include "hf/core/buffer.hpp"
#include "hf/solver/approximate_inverse.hpp"

namespace hf {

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
    // Rounding can leave a singular matrix indefinite by this share of its diagonal.
    backend_.run(
        op::Scale{diagonal, diagonal, 1 + 4 * static_cast<double>(matrix_.cols) * epsilon(DType::f64)});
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
