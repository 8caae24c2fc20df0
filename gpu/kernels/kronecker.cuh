#pragma once

// An op::KroneckerSolve with small factors. A row of the result is a row of left' taken through four
// matrices, and needs no other row. So each block takes a pack of rows at a time, and none waits for another.

#include "gpu/device/shared_memory.cuh"
#include "gpu/device/team.cuh"
#include "hf/core/ops/ops.hpp"

namespace hf::gpu {

inline constexpr int kronecker_threads = 512, largest_kronecker_order = scratch_packs / 2;

template <class T>
struct KroneckerOperands {
  const T *left, *right, *weights, *bias;
  T *new_weights, *new_bias;
  int left_order, left_stride, right_order, right_stride;
  int rows, cols, stride, new_stride;
  bool adds_weights, adds_bias;

  KroneckerOperands(const op::KroneckerSolve& op = {})
      : left(op.left.row<T>(0)),
        right(op.right.row<T>(0)),
        weights(op.weights.row<T>(0)),
        bias(op.bias.row<T>(0)),
        new_weights(op.new_weights.row<T>(0)),
        new_bias(op.new_bias.row<T>(0)),
        left_order(static_cast<int>(op.left.rows)),
        left_stride(static_cast<int>(op.left.stride)),
        right_order(static_cast<int>(op.right.rows)),
        right_stride(static_cast<int>(op.right.stride)),
        rows(static_cast<int>(op.weights.rows)),
        cols(static_cast<int>(op.weights.cols)),
        stride(static_cast<int>(op.weights.stride)),
        new_stride(static_cast<int>(op.new_weights.stride)),
        adds_weights(op.new_weights.accumulate),
        adds_bias(op.new_bias.accumulate) {}

  HF_PORTABLE int row_packs() const { return (rows + pack_size<T> - 1) / pack_size<T>; }
};

template <class T>
struct MatrixColumn {
  const T* first;
  int stride;
};

/// Multiplies a pack of rows by a matrix, and calls `store(col, sums)`. `rows[k]` holds their elements in
/// column k. Four lanes share a column of the matrix. It begins with a barrier, which its first loads need
/// not wait for.
template <class T, class ColumnAt, class Store>
__device__ void multiply_row_pack(const Pack<T>* rows, int depth, int cols, ColumnAt column_at, Store store) {
  constexpr int team = 4, in_flight = 18;
  for (int first_col = 0; first_col < cols; first_col += kronecker_threads / team) {
    const int col = first_col + threadIdx.x / team;
    const MatrixColumn<T> column = column_at(min(col, cols - 1));
    Pack<T> sums{};
    for (int first = 0; first < depth; first += team * in_flight) {
      const auto term = [&](int i) { return first + i * team + static_cast<int>(threadIdx.x % team); };
      const auto exists = [&](int i) { return col < cols && term(i) < depth; };
      T loaded[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i)
        loaded[i] = exists(i) ? column.first[term(i) * column.stride] : T{0};
      if (first_col == 0 && first == 0) __syncthreads();
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const Pack<T> x = exists(i) ? rows[term(i)] : Pack<T>{};
#pragma unroll
        for (int k = 0; k < pack_size<T>; ++k) sums[k] += loaded[i] * x[k];
      }
    }
    sums = make_pack<T>([&](int k) { return combine_lanes(sums[k], team, [](T a, T b) { return a + b; }); });
    if (col < cols && threadIdx.x % team == 0) store(col, sums);
  }
}

/// Called by all threads of a block. The matrix must not be empty.
template <class T>
__device__ void solve_row_pack(const KroneckerOperands<T>& v, int pack) {
  using Column = MatrixColumn<T>;
  Pack<T>*const even = block_scratch<T>(), *const odd = even + largest_kronecker_order;
  const auto into = [](Pack<T>* target) { return [=](int col, const Pack<T>& sums) { target[col] = sums; }; };
  const int first_row = pack * pack_size<T>, cols = v.cols + (v.bias != nullptr ? 1 : 0);

  if (threadIdx.x < v.left_order)
    even[threadIdx.x] = make_pack<T>(
        [&](int k) { return v.left[threadIdx.x * v.left_stride + min(first_row + k, v.rows - 1)]; });
  multiply_row_pack(
      even, v.left_order, v.rows,
      [&](int col) {
        return Column{v.left + col, v.left_stride};
      },
      into(odd));
  multiply_row_pack(
      odd, v.rows, cols,
      [&](int col) {
        return col < v.cols ? Column{v.weights + col, v.stride} : Column{v.bias, 1};
      },
      into(even));
  multiply_row_pack(
      even, cols, v.right_order,
      [&](int row) {
        return Column{v.right + row * v.right_stride, 1};
      },
      into(odd));
  multiply_row_pack(
      odd, v.right_order, cols,
      [&](int col) {
        return Column{v.right + col, v.right_stride};
      },
      [&](int col, const Pack<T>& sums) {
#pragma unroll
        for (int k = 0; k < pack_size<T>; ++k) {
          if (first_row + k >= v.rows) break;
          T& out =
              col < v.cols ? v.new_weights[(first_row + k) * v.new_stride + col] : v.new_bias[first_row + k];
          out = (col < v.cols ? v.adds_weights : v.adds_bias) ? out + sums[k] : sums[k];
        }
      });
}

}  // namespace hf::gpu
