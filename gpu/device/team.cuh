#pragma once

// Kernels that reduce along rows give each row to a team of threads: part of a warp for a narrow row, and a
// whole block for a wide one. A team loops over its row, so no width is too large.

#include "gpu/device/launch.cuh"

namespace hf::gpu {

inline constexpr int largest_team = 512;

/// CUDA's limit along x. A matrix that needs more blocks does not fit in a GPU's memory.
inline constexpr Index largest_grid = (Index{1} << 31) - 1;

/// A team of about `threads` for every row: x counts through a team, and y through the block's teams.
inline Shape over_rows_in_teams(Index rows, Index threads) {
  const unsigned team = threads_for(threads, largest_team);
  const unsigned teams = team > warp_size ? 1 : block_size / team;
  return {{blocks_for(rows, teams, largest_grid)}, {team, teams}};
}

/// The shape for `for_each_row` and `Team::for_each_pack`.
template <class T>
Shape over_rows(Index rows, Index cols) {
  constexpr Index packs_for_a_thread = 4;
  return over_rows_in_teams(rows, ceil_div(cols, pack_size<T> * packs_for_a_thread));
}

/// Combines the values of each aligned group of `width` lanes, as a tree. Every lane gets the result.
template <class Value, class Combine>
__device__ Value combine_lanes(Value value, int width, Combine combine) {
  for (int distance = width / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

/// The same over a whole block, whose size is a power of two and at least a warp.
template <class Value, class Combine>
__device__ Value combine_block(Value value, Combine combine) {
  __shared__ Value of_warp[warp_size];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  const unsigned warps = blockDim.x * blockDim.y / warp_size;
  value = combine_lanes(value, warp_size, combine);
  __syncthreads();  // An earlier call may still be reading.
  if (thread % warp_size == 0) of_warp[thread / warp_size] = value;
  __syncthreads();
  return combine_lanes(of_warp[thread % warps], warps, combine);
}

/// One thread's part in the work on a row. Every thread of the block must make the same `combine` calls,
/// so a team past the last row is still there, and has no packs and no leader.
struct Team {
  Index row;
  bool has_row;

  __device__ bool is_leader() const { return has_row && threadIdx.x == 0; }

  template <class T, class Work>
  __device__ void for_each_pack(const Grid<T>& matrix, Work work) const {
    if (!has_row) return;
    for (Index col = threadIdx.x * pack_size<T>; col < matrix.cols; col += blockDim.x * pack_size<T>) {
      work(matrix.place(row, col));
    }
  }

  template <class Value, class Combine>
  __device__ Value combine(Value value, Combine pair) const {
    return blockDim.x <= warp_size ? combine_lanes(value, blockDim.x, pair) : combine_block(value, pair);
  }

  template <class Value>
  __device__ Value sum(Value value) const {
    return combine(value, [](Value a, Value b) { return a + b; });
  }
};

/// In a launch that has a team for every row.
__device__ inline Team own_team(Index rows) {
  const Index row = Index{blockIdx.x} * blockDim.y + threadIdx.y;
  return {row, row < rows};
}

template <class Work>
__device__ void for_each_row(Index rows, Work work) {
  for (Index first = Index{blockIdx.x} * blockDim.y; first < rows; first += Index{gridDim.x} * blockDim.y) {
    work(Team{first + threadIdx.y, first + threadIdx.y < rows});
  }
}

/// The sum of term(k) over the lanes of a pack that are inside the row.
template <class T, class Sum = T, class Term>
__device__ Sum sum_lanes(Place at, Term term) {
  Sum total = 0;
#pragma unroll
  for (int k = 0; k < pack_size<T>; ++k) total += k < at.count ? term(k) : Sum{0};
  return total;
}

}  // namespace hf::gpu
