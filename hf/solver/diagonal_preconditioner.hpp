#pragma once

#include "hf/core/buffer.hpp"
#include "hf/solver/approximate_inverse.hpp"

namespace hf {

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

}  // namespace hf
