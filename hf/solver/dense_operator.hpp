#pragma once

#include "hf/core/backend.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// A symmetric matrix that is stored in full.
class DenseOperator final : public LinearOperator {
 public:
  DenseOperator(Backend& backend, const Tensor& matrix) : backend_(backend), matrix_(matrix) {}

  // As one case's Jacobian rather than by MatMul, which may round to TF32.
  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::JacobianProduct{matrix_, vector, product});
  }

  bool can_be_recorded() const override { return true; }

 private:
  Backend& backend_;
  Tensor matrix_;
};

}  // namespace hf
