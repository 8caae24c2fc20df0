#include "hf/solver/kronecker_factor.hpp"

#include <algorithm>
#include <cmath>

namespace hf {
namespace {

constexpr Index padding = 4;

Index even_block_order(Index order, Index budget) {
  const Index blocks = ceil_div(order, std::max(budget / order, padding));
  return round_up(ceil_div(order, blocks), padding);
}

}  // namespace

KroneckerFactor::KroneckerFactor(Backend& backend, DType dtype, Index order, Index budget)
    : backend_(backend),
      order_(order),
      moments_(backend, dtype, round_up(order, padding), even_block_order(order, budget)),
      inverse_root_(Buffer::like(backend, moments_)),
      room_(backend, DType::f64, moments_.cols, moments_.cols) {
  for (Index first = 0; first < padded_order(); first += moments_.cols) {
    const Index size = std::min(moments_.cols, padded_order() - first);
    blocks_.push_back({first, size, 0, size});
  }
}

void KroneckerFactor::blend(const Tensor& rows, double factor, double kept) {
  if (kept > 0) backend_.run(op::Scale{moments_, moments_, kept});
  for (const Block& block : blocks_) {
    const Tensor part = rows.slice_cols(block.first_row, block.rows);
    backend_.run(op::MatMul{part, part, {block.of(moments_), kept > 0}, true, false, (1 - kept) * factor});
  }
}

double KroneckerFactor::mean_diagonal(const Vectors& vectors) const {
  double trace = 0;
  for (const Block& block : blocks_) trace += vectors.trace(block.of(moments_));
  return trace / static_cast<double>(order_);
}

void KroneckerFactor::invert(double shift) {
  for (const Block& block : blocks_) {
    const Tensor square = room_.top(block.rows).slice_cols(0, block.rows);
    backend_.run(op::Copy{block.of(moments_), square});
    backend_.run(op::InverseCholesky{square, square, shift});
    backend_.run(op::Copy{square, block.of(inverse_root_)});
  }
}

// A failure leaves NaN in all of its block.
bool KroneckerFactor::is_inverted(const Vectors& vectors) const {
  return std::isfinite(vectors.dot(inverse_root_.slice_cols(0, 1), {}));
}

void KroneckerFactor::solve_from_left(const Tensor& matrix, const Tensor& room) const {
  for (const Block& block : blocks_) {
    const Tensor part = matrix.slice_rows(block.first_row, block.rows), half_way = room.top(block.rows);
    backend_.run(op::MatMul{block.of(inverse_root_), part, half_way});
    backend_.run(op::MatMul{block.of(inverse_root_), half_way, part, true});
  }
}

void KroneckerFactor::solve_from_right(const Tensor& matrix, const Tensor& room) const {
  for (const Block& block : blocks_) {
    const Tensor part = matrix.slice_cols(block.first_row, block.rows),
                 half_way = room.slice_cols(0, block.rows);
    backend_.run(op::MatMul{part, block.of(inverse_root_), half_way, false, true});
    backend_.run(op::MatMul{half_way, block.of(inverse_root_), part});
  }
}

}  // namespace hf
