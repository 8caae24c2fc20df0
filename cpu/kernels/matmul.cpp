#include <Eigen/Core>

#include "cpu/kernels/panels.hpp"
#include "cpu/routines.hpp"

namespace hf::cpu {
namespace {

template <class T>
using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
Eigen::Map<RowMajor<T>, Eigen::Unaligned, Eigen::OuterStride<>> as_eigen(const Tensor& tensor) {
  return {tensor.row<T>(0), tensor.rows, tensor.cols, Eigen::OuterStride<>(tensor.stride)};
}

Tensor slice(const Tensor& tensor, bool along_cols, Range range) {
  return along_cols ? tensor.slice_cols(range.first, range.size())
                    : tensor.slice_rows(range.first, range.size());
}

/// Whether panels of b stay in the cache, and are used often enough to be worth making.
bool is_narrow(const op::MatMul& op) {
  return op.out.cols >= 8 && op.out.cols <= 128 && op.out.rows >= 12 && op.depth() > 0 &&
         (!op.transpose_a || op.a.stride <= 512);
}

template <class T>
void multiply_narrow(const op::MatMul& op) {
  const Index stretches = ceil_div(op.depth(), op.transpose_a ? 64 : 256),
              length = ceil_div(op.depth(), stretches);
  Panels<T> b(length, op.out.cols);
  for (Index first = 0; first < op.depth(); first += length) {
    const Range range{first, std::min(first + length, op.depth())};
    b.fill(Threads(1), slice(op.b, op.transpose_b, range), op.transpose_b);
    b.multiply({slice(op.a, !op.transpose_a, range), op.transpose_a},
               {op.out, op.out.accumulate || first > 0}, static_cast<T>(op.factor));
  }
}

template <class T>
void multiply_on_this_thread(const op::MatMul& op) {
  if (is_narrow(op)) return multiply_narrow<T>(op);
  auto out = as_eigen<T>(op.out);
  if (!op.out.accumulate) out.setZero();
  const auto add = [&](const auto& a, const auto& b) { out.noalias() += static_cast<T>(op.factor) * a * b; };
  const auto add_to_a = [&](const auto& a) {
    op.transpose_b ? add(a, as_eigen<T>(op.b).transpose()) : add(a, as_eigen<T>(op.b));
  };
  op.transpose_a ? add_to_a(as_eigen<T>(op.a).transpose()) : add_to_a(as_eigen<T>(op.a));
}

/// Each thread takes rows or columns of the output, whichever there are more of.
template <class T>
void split_output(const Threads& threads, const op::MatMul& op) {
  const bool by_cols = op.out.cols > op.out.rows;
  const Index lines = std::max(op.out.rows, op.out.cols);
  const int parts = threads.parts_for(lines, op.out.size() / lines * op.depth() / products_per_cost);
  threads.split(parts, lines, [&](int /*part*/, Range range) {
    op::MatMul piece = op;
    if (by_cols) {
      piece.b = slice(op.b, !op.transpose_b, range);
    } else {
      piece.a = slice(op.a, op.transpose_a, range);
    }
    piece.out = {slice(op.out, by_cols, range), op.out.accumulate};
    multiply_on_this_thread<T>(piece);
  });
}

/// Each thread takes a stretch of the sum, and the stretches are added in order. This suits a weight
/// gradient, which is a small output summed over many cases.
template <class T>
void split_depth(const Threads& threads, const op::MatMul& op) {
  const int parts = threads.parts_for(op.depth(), ceil_div(op.out.size(), products_per_cost));
  std::vector<RowMajor<T>> later_parts(parts - 1, RowMajor<T>(op.out.rows, op.out.cols));
  threads.split(parts, op.depth(), [&](int part, Range range) {
    op::MatMul piece = op;
    piece.a = slice(op.a, !op.transpose_a, range);
    piece.b = slice(op.b, op.transpose_b, range);
    if (part > 0)
      piece.out = Tensor{later_parts[part - 1].data(), op.out.dtype, op.out.rows, op.out.cols, op.out.cols};
    multiply_on_this_thread<T>(piece);
  });
  for (const RowMajor<T>& part : later_parts) as_eigen<T>(op.out) += part;
}

constexpr Index gram_block = 192;

/// Whether it is a' a or a a', and large enough for its symmetry to save much.
bool is_large_gram_matrix(const op::MatMul& op) {
  return op.a.data == op.b.data && op.a.stride == op.b.stride && op.transpose_a != op.transpose_b &&
         op.out.rows == op.out.cols && op.out.rows > gram_block;
}

/// Makes the blocks on and below the diagonal, and mirrors them.
template <class T>
void multiply_symmetric(const Threads& threads, const op::MatMul& op) {
  const Index order = op.out.rows, side = ceil_div(order, gram_block);
  std::vector<Piece> blocks;
  for (Index down = 0; down < side; ++down) {
    for (Index across = 0; across <= down; ++across)
      blocks.push_back({share_of(order, down, side, lanes<T>), share_of(order, across, side, lanes<T>)});
  }
  threads.for_rows(
      std::ssize(blocks), gram_block * gram_block * op.depth() / products_per_cost, [&](Index k) {
        const auto [rows, cols] = blocks[k];
        RowMajor<T> sums(rows.size(), cols.size());
        multiply_on_this_thread<T>({slice(op.a, op.transpose_a, rows), slice(op.b, !op.transpose_b, cols),
                                    Tensor{sums.data(), op.out.dtype, sums.rows(), sums.cols(), sums.cols()},
                                    op.transpose_a, op.transpose_b, op.factor});
        const auto write = [&](Range own_rows, Range own_cols, const auto& values) {
          auto target = as_eigen<T>(slice(slice(op.out, false, own_rows), true, own_cols));
          if (!op.out.accumulate) target.setZero();
          target += values;
        };
        write(rows, cols, sums);
        if (rows.first != cols.first) write(cols, rows, sums.transpose());
      });
}

}  // namespace

void run(const Threads& threads, const op::MatMul& op) {
  if (op.out.size() == 0) return;
  const bool is_deep = op.depth() >= 4 * std::max(op.out.rows, op.out.cols) && op.out.size() <= 65536;
  with_real(op.out.dtype, [&]<class T>() {
    if (is_large_gram_matrix(op)) return multiply_symmetric<T>(threads, op);
    is_deep ? split_depth<T>(threads, op) : split_output<T>(threads, op);
  });
}

}  // namespace hf::cpu
