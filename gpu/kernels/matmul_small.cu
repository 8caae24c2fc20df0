// Matrix products that take less time than a call of cuBLAS does. A small fit has no others, and so never
// waits for cuBLAS to load its kernels. They are exact in every math.

#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

constexpr int tile = 16, most_warps = 16;

/// The rows of the left-hand matrix, or the columns of the right-hand one.
template <class T>
struct Lines {
  const T* data;
  Index to_next_line, to_next_term;
  int count;

  Lines(const Tensor& matrix, bool are_rows)
      : data(matrix.row<T>(0)),
        to_next_line(are_rows ? matrix.stride : 1),
        to_next_term(are_rows ? 1 : matrix.stride),
        count(static_cast<int>(are_rows ? matrix.rows : matrix.cols)) {}

  /// The last line stands in for any beyond it.
  __device__ const T* operator[](int line) const { return data + min(line, count - 1) * to_next_line; }
};

/// A block makes one tile. Each warp takes a stretch of the sum, and the stretches are added in order.
template <class T>
__global__ void __launch_bounds__(most_warps* warp_size)
    multiply_small(Lines<T> a, Lines<T> b, int depth, T factor, Grid<T> out) {
  constexpr int rows = 2, cols = 4;
  __shared__ T of_warp[most_warps][tile][tile];
  const int warps = blockDim.x / warp_size, warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
  const int first_row = blockIdx.x * tile, first_col = blockIdx.y * tile;
  const auto row = [&](int i) { return lane / 4 + i * tile / rows; };
  const auto col = [&](int j) { return lane % 4 + j * tile / cols; };

  T sums[rows][cols] = {};
#pragma unroll 4
  for (int k = depth * warp / warps; k < depth * (warp + 1) / warps; ++k) {
#pragma unroll
    for (int n = 0; n < rows * cols; ++n)
      sums[n / cols][n % cols] +=
          a[first_row + row(n / cols)][k * a.to_next_term] * b[first_col + col(n % cols)][k * b.to_next_term];
  }
#pragma unroll
  for (int n = 0; n < rows * cols; ++n)
    of_warp[warp][row(n / cols)][col(n % cols)] = sums[n / cols][n % cols];
  __syncthreads();

  for (int n = threadIdx.x; n < tile * tile; n += blockDim.x) {
    T sum = 0;
    for (int other = 0; other < warps; ++other) sum += of_warp[other][n / tile][n % tile];
    if (first_row + n / tile < out.rows && first_col + n % tile < out.cols)
      out.store_one(first_row + n / tile, first_col + n % tile, factor * sum);
  }
}

}  // namespace

bool is_small(const op::MatMul& op) {
  // In float64, cuBLAS is less far ahead, and the limit covers the low-rank preconditioner's first sketch.
  constexpr Index most_depth = 2048;
  const Index most_products = Index{1} << (op.out.dtype == DType::f64 ? 25 : 23);
  return op.depth() <= most_depth && round_up(op.out.rows, tile) * round_up(op.out.cols, tile) <=
                                         most_products / std::max<Index>(op.depth(), tile);
}

void run_small(Context& context, const op::MatMul& op) {
  const Shape shape{{blocks_for(op.out.rows, tile, INT32_MAX), blocks_for(op.out.cols, tile, UINT16_MAX)},
                    {warp_size * blocks_for(op.depth(), 8, most_warps)}};
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, shape, multiply_small<T>, {op.a, !op.transpose_a}, {op.b, op.transpose_b},
           static_cast<int>(op.depth()), static_cast<T>(op.factor), op.out);
  });
}

}  // namespace hf::gpu
