#pragma once

#include "hf/core/buffer.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// M = (mean squared gradient of a case + shift)^0.75. The exponent below 1 tempers the extreme entries
/// (Martens 2010, section 4.7).
class DiagonalPreconditioner final : public LinearOperator {
 public:
  DiagonalPreconditioner(Backend& backend, const Tensor& parameters)
      : backend_(backend), diagonal_(Buffer::like(backend, parameters)) {}

  /// Where the objective writes the mean squared gradients, before each `invert`.
  const Tensor& squares() const { return diagonal_; }

  void invert(double shift) { backend_.run(op::Power{diagonal_, diagonal_, shift, -0.75}); }

  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::Multiply{vector, diagonal_, product});
  }

  bool can_be_recorded() const override { return true; }

 private:
  Backend& backend_;
  Buffer diagonal_;
};

}  // namespace hf
