#pragma once

// Sums over a whole launch, in one kernel and in a fixed order. Each block leaves its sum in Shared, and
// whichever finishes last adds them up by position. The only atomic is the integer count of finished blocks.

#include "gpu/team.cuh"

namespace hf::gpu {

/// As over_packs, with few enough blocks for Shared, and with one block even for an empty matrix.
template <class T>
Shape over_packs_to_total(const Tensor& matrix) {
  if (matrix.size() == 0) return {{1}, {block_size}};
  return over_packs<T>(matrix, Shared::most_blocks);
}

/// Every thread passes its own sums. Returns true in one thread, whose `sums` are then the totals.
template <int count>
__device__ bool total_over_launch(Shared* shared, double (&sums)[count]) {
  static_assert(count <= Shared::most_sums);
  const auto add = [](double a, double b) { return a + b; };
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned blocks = gridDim.x * gridDim.y;
  for (double& sum : sums) sum = combine_block(sum, add);
  if (blocks == 1) return thread == 0;

  bool is_last = false;
  if (thread == 0) {
    for (int k = 0; k < count; ++k) shared->block_sums[k][blockIdx.y * gridDim.x + blockIdx.x] = sums[k];
    __threadfence();
    // The count wraps to 0 at the last block, ready for the next launch.
    is_last = atomicInc(&shared->blocks_done, blocks - 1) == blocks - 1;
    __threadfence();
  }
  if (!__syncthreads_or(is_last)) return false;

  for (int k = 0; k < count; ++k) {
    double sum = 0;
    for (unsigned block = thread; block < blocks; block += block_size)
      sum += __ldcg(&shared->block_sums[k][block]);
    sums[k] = combine_block(sum, add);
  }
  return thread == 0;
}

/// A pack's part of a dot product. Lanes past the end of the row must be 0, as `Grid::load` leaves them.
template <class T>
__device__ double dot(const Pack<T>& a, const Pack<T>& b) {
  double total = 0;
#pragma unroll
  for (int k = 0; k < pack_size<T>; ++k) total += static_cast<double>(a[k]) * b[k];
  return total;
}

}  // namespace hf::gpu
