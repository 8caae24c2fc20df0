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

/// Gives every thread of the block the totals of the blocks' sums.
__device__ inline double total_of_blocks(const double* block_sums) {
  double sum = 0;
  for (unsigned block = threadIdx.y * blockDim.x + threadIdx.x; block < gridDim.x * gridDim.y;
       block += blockDim.x * blockDim.y)
    sum += __ldcg(&block_sums[block]);
  return combine_block(sum, [](double a, double b) { return a + b; });
}

/// Whether this block is the last to get here. One thread asks for it.
__device__ inline bool is_last_block(Shared* shared) {
  const unsigned last = gridDim.x * gridDim.y - 1;
  __threadfence();
  // The count wraps to 0 at the last block, ready for the next launch.
  const bool is_last = atomicInc(&shared->blocks_done, last) == last;
  __threadfence();
  return is_last;
}

/// Every thread passes its own sums. Returns true in one thread, whose `sums` are then the totals.
template <int count>
__device__ bool total_over_launch(Shared* shared, double (&sums)[count]) {
  static_assert(count <= Shared::most_sums);
  const bool is_first = threadIdx.x == 0 && threadIdx.y == 0;
  for (double& sum : sums) sum = combine_block(sum, [](double a, double b) { return a + b; });
  if (gridDim.x * gridDim.y == 1) return is_first;

  for (int k = 0; k < count && is_first; ++k)
    shared->block_sums[k][blockIdx.y * gridDim.x + blockIdx.x] = sums[k];
  if (!__syncthreads_or(is_first && is_last_block(shared))) return false;
  for (int k = 0; k < count; ++k) sums[k] = total_of_blocks(shared->block_sums[k]);
  return is_first;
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
