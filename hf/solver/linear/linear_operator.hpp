#pragma once

// Linear algebra on vectors in backend memory, each of which is one row.

#include "hf/core/backend/buffer.hpp"

namespace hf {

/// A symmetric matrix that is known only by its products with vectors.
class LinearOperator : Immovable {
 public:
  virtual ~LinearOperator() = default;

  virtual void apply(const Tensor& vector, const Tensor& product) = 0;

  /// Whether a backend may record `apply` once and replay it for the operator's whole life. That is so if it
  /// only runs operations, and whatever changes between calls is in backend memory.
  virtual bool can_be_recorded() const = 0;
};

/// A symmetric matrix that is stored in full.
class DenseOperator final : public LinearOperator {
 public:
  DenseOperator(Backend& backend, const Tensor& matrix) : backend_(backend), matrix_(matrix) {}

  // The matrix is taken as one case's Jacobian, because op::MatMul may round to TF32.
  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(op::JacobianProduct{matrix_, vector, product});
  }

  bool can_be_recorded() const override { return true; }

 private:
  Backend& backend_;
  Tensor matrix_;
};

/// The reductions whose results the host needs in order to decide something. Each waits for the backend.
class Vectors {
 public:
  explicit Vectors(Backend& backend) : backend_(backend), result_(backend, DType::f64, 1, 1) {}

  /// If `b` is left out, this is the sum of a's elements.
  double dot(const Tensor& a, const Tensor& b) const {
    backend_.run(op::Dot{a, b, result_});
    return backend_.read(result_);
  }

  double squared_norm(const Tensor& a) const { return dot(a, a); }

  double trace(const Tensor& square) const { return dot(square.diagonal(), {}); }

  /// out = point + length * direction
  void move(const Tensor& point, double length, const Tensor& direction, const Tensor& out) const {
    backend_.run(op::Copy{point, out});
    backend_.run(op::Scale{direction, op::add_to(out), length});
  }

 private:
  Backend& backend_;
  Buffer result_;
};

}  // namespace hf
