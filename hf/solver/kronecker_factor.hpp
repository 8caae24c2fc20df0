#pragma once

#include <vector>

#include "hf/solver/curvature_sample.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

/// A running average F of the second moments of one side of a weight matrix, and products with (F + shift
/// I)^-1. Of a side too wide for the budget, only blocks along the diagonal are kept.
class KroneckerFactor {
 public:
  /// It keeps about `budget` moments at most.
  KroneckerFactor(Backend& backend, DType dtype, Index order, Index budget);

  /// The order, with padding that keeps products on cuBLAS's fast kernels.
  Index padded_order() const { return moments_.rows; }

  /// F = kept * F + (1 - kept) * factor * rows' rows. The rows have the padded order, and zeros as padding.
  void blend(const Tensor& rows, double factor, double kept);

  const Tensor& moments() const { return moments_; }
  double mean_diagonal(const Vectors& vectors) const;

  void invert(double shift);
  /// Whether the last inversion succeeded. It waits for that.
  bool is_inverted(const Vectors& vectors) const;

  // In place, with `room` of the matrix's shape.
  void solve_from_left(const Tensor& matrix, const Tensor& room) const;
  void solve_from_right(const Tensor& matrix, const Tensor& room) const;

 private:
  Backend& backend_;
  Index order_;
  // Their blocks are stacked on top of one another.
  Buffer moments_;
  /// W, with W'W the inverse. Unlike the inverse itself, that product stays positive definite when rounded to
  /// TF32.
  Buffer inverse_root_;
  Buffer room_;  ///< One block in f64.
  std::vector<Block> blocks_;
};

}  // namespace hf
