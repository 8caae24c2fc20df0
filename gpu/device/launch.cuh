#pragma once

// Launching, and the plainest way to share out a matrix: a pack to each thread.

#include <algorithm>
#include <bit>
#include <type_traits>

#include "gpu/device/grid.cuh"

namespace hf::gpu {

inline constexpr int warp_size = 32;
inline constexpr int block_size = 256;

struct Shape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  bool is_cooperative = false;  ///< All blocks run at once, and may wait for one another.
};

/// The smallest power of two that is at least `count`, but no more than `most`.
inline unsigned threads_for(Index count, int most) {
  return std::bit_ceil(static_cast<unsigned>(std::clamp<Index>(count, 1, most)));
}

inline unsigned blocks_for(Index count, Index per_block, Index most) {
  return static_cast<unsigned>(std::min(ceil_div(count, per_block), most));
}

/// Fails a launch as the imitated GPU would, though the real one could run it.
inline void require_within_limits(const Limits& limits, const Shape& shape, const void* kernel) {
  const auto threads = static_cast<int>(shape.block.x * shape.block.y * shape.block.z);
  const Index together = shape.is_cooperative ? Index{shape.grid.x} * shape.grid.y * shape.grid.z : 1;
  if (together > resident_blocks(limits, kernel, threads, shape.shared_bytes))
    check(cudaErrorLaunchOutOfResources, "the kernel launch");
}

/// Queues a kernel on the context's stream. Tensors become Grids on the way. An empty grid does nothing.
template <class... Parameters>
void launch(Context& context, Shape shape, void (*kernel)(Parameters...),
            std::type_identity_t<Parameters>... arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0) return;
  void* pointers[] = {&arguments...};
  const auto* code = reinterpret_cast<const void*>(kernel);
  if (!context.limits().imitated.empty()) require_within_limits(context.limits(), shape, code);
  check(shape.is_cooperative
            ? cudaLaunchCooperativeKernel(code, shape.grid, shape.block, pointers, shape.shared_bytes,
                                          context.stream())
            : cudaLaunchKernel(code, shape.grid, shape.block, pointers, shape.shared_bytes, context.stream()),
        "the kernel launch");
}

/// The shape for `for_each_pack`: x runs along a row and y down the rows.
/// There are at most `most_blocks` blocks, and threads loop over what is left.
template <class T>
Shape over_packs(const Tensor& matrix, Index most_blocks = 32768) {
  const Index packs = ceil_div(matrix.cols, pack_size<T>);
  const unsigned across = threads_for(packs, block_size);
  const unsigned down = block_size / across;
  const unsigned blocks_across = blocks_for(packs, across, most_blocks);
  return {{blocks_across, blocks_for(matrix.rows, down, most_blocks / std::max(blocks_across, 1U))},
          {across, down}};
}

template <class T, class Work>
__device__ void for_each_pack(const Grid<T>& matrix, Work work) {
  const Index first_col = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * pack_size<T>;
  const Index col_step = Index{gridDim.x} * blockDim.x * pack_size<T>;
  const Index row_step = Index{gridDim.y} * blockDim.y;
  for (Index row = Index{blockIdx.y} * blockDim.y + threadIdx.y; row < matrix.rows; row += row_step) {
    for (Index col = first_col; col < matrix.cols; col += col_step) work(matrix.place(row, col));
  }
}

}  // namespace hf::gpu
