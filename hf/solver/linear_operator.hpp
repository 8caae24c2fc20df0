#pragma once

#include "hf/core/tensor.hpp"

namespace hf {

/// A symmetric matrix that is known only by its products with vectors in backend memory.
class LinearOperator {
 public:
  LinearOperator() = default;
  LinearOperator(const LinearOperator&) = delete;
  LinearOperator& operator=(const LinearOperator&) = delete;
  virtual ~LinearOperator() = default;

  virtual void apply(const Tensor& vector, const Tensor& product) = 0;

  /// Whether `apply` may be recorded once and replayed for the operator's whole life: it only runs
  /// operations, and whatever changes between calls is in backend memory.
  virtual bool can_be_recorded() const = 0;
};

}  // namespace hf
