#pragma once

// Linear algebra on vectors in backend memory, each of which is one row.

#include <algorithm>
#include <utility>
#include <vector>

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
  /// If the second is left out, their dot product is the sum of the first's elements.
  using Pair = std::pair<Tensor, Tensor>;

  explicit Vectors(Backend& backend) : backend_(backend), results_(backend, DType::f64, 1, 16) {}

  /// It waits once for many pairs.
  std::vector<double> dots(const std::vector<Pair>& pairs) const {
    std::vector<double> all(pairs.size());
    for (Index first = 0; first < std::ssize(pairs); first += results_.cols) {
      const Index count = std::min(std::ssize(pairs) - first, results_.cols);
      for (Index k = 0; k < count; ++k)
        backend_.run(op::Dot{pairs[first + k].first, pairs[first + k].second, results_.slice_cols(k, 1)});
      backend_.download(results_.slice_cols(0, count), {&all[first], DType::f64, 1, count, count});
    }
    return all;
  }

  double dot(const Tensor& a, const Tensor& b) const { return dots({{a, b}}).front(); }

  double squared_norm(const Tensor& a) const { return dot(a, a); }

  double distance(const Tensor& a, const Tensor& b) const {
    backend_.run(op::Distance{a, b, results_.slice_cols(0, 1)});
    return backend_.read(results_.slice_cols(0, 1));
  }

  double trace(const Tensor& square) const { return dot(square.diagonal(), {}); }

  /// out = point + length * direction
  void move(const Tensor& point, double length, const Tensor& direction, const Tensor& out) const {
    backend_.run(op::Copy{point, out});
    backend_.run(op::Scale{direction, op::add_to(out), length});
  }

 private:
  Backend& backend_;
  Buffer results_;
};

}  // namespace hf
