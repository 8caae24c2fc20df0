#pragma once

// Sums over a whole launch, in one kernel and in a fixed order. Each block leaves its sum in Shared, and
// whichever finishes last adds them up by position. The only atomic is the integer count of finished blocks.

#include "gpu/device/team.cuh"

namespace hf::gpu {

/// As over_packs, with few enough blocks for Shared, and with one block even for an empty matrix.
template <class T>
Shape over_packs_to_total(const Tensor& matrix) {
  if (matrix.size() == 0) return {{1}, {block_size}};
  return over_packs<T>(matrix, Shared::most_blocks);
}

__device__ inline unsigned thread_in_block() { return threadIdx.y * blockDim.x + threadIdx.x; }

/// All sums go down the tree together, so that each level's latency is paid once.
template <int count>
__device__ void sum_over_warp(double (&sums)[count]) {
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (double& sum : sums) sum += __shfl_xor_sync(~0U, sum, distance);
  }
}

/// Leaves the block's totals with its first warp. A barrier must lie between two calls.
template <int count>
__device__ void sum_over_block(double (&sums)[count]) {
  __shared__ double of_warp[count][warp_size];
  const unsigned thread = thread_in_block();
  sum_over_warp(sums);
  for (int k = 0; k < count && thread % warp_size == 0; ++k) of_warp[k][thread / warp_size] = sums[k];
  __syncthreads();
  if (thread >= warp_size) return;
  for (int k = 0; k < count; ++k)
    sums[k] = thread < blockDim.x * blockDim.y / warp_size ? of_warp[k][thread] : 0;
  sum_over_warp(sums);
}

/// Leaves the totals of the blocks' sums, which start in that slot, with the first warp.
template <int count>
__device__ void sum_over_blocks(const Shared* shared, int slot, double (&sums)[count]) {
  constexpr int in_flight = 5;
  if (thread_in_block() >= warp_size) return;
  for (double& sum : sums) sum = 0;
  for (unsigned first = thread_in_block(); first < gridDim.x * gridDim.y; first += in_flight * warp_size) {
#pragma unroll
    for (int i = 0; i < in_flight * count; ++i) {
      const unsigned block = first + i / count * warp_size;
      sums[i % count] +=
          block < gridDim.x * gridDim.y ? __ldcg(&shared->block_sums[slot + i % count][block]) : 0;
    }
  }
  sum_over_warp(sums);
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
  const bool is_first = thread_in_block() == 0;
  sum_over_block(sums);
  if (gridDim.x * gridDim.y == 1) return is_first;

  for (int k = 0; k < count && is_first; ++k)
    shared->block_sums[k][blockIdx.y * gridDim.x + blockIdx.x] = sums[k];
  if (!__syncthreads_or(is_first && is_last_block(shared))) return false;
  sum_over_blocks(shared, 0, sums);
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
