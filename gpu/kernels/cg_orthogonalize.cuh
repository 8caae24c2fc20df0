#pragma once

#include "gpu/kernels/cg_step.cuh"

namespace hf::gpu {

template <class T>
struct OrthogonalizeOperands {
  Grid<T> r, z, earlier;
  double* count;

  OrthogonalizeOperands(const op::CgOrthogonalize& op = {})
      : r(op.r), z(op.z), earlier(op.earlier), count(op.count.row<double>(0)) {}
};

/// An op::CgOrthogonalize, by all threads of a cooperative launch. Each block only touches its own stretch of
/// the vectors. The warps take the earlier rows in turn.
template <class T>
__device__ void orthogonalize(const OrthogonalizeOperands<T>& v, Shared* shared, Barrier& barrier) {
  constexpr int most_rows = op::CgOrthogonalize::most_rows, first_slot = Shared::most_sums,
                last_slot = first_slot + most_rows;
  static_assert(last_slot < Shared::all_sums);
  __shared__ T shares[most_rows], scale;
  const double count = *v.count;
  const int kept = max(0, min(static_cast<int>(count), static_cast<int>(v.earlier.rows)));
  const int lane = threadIdx.x % warp_size;
  const auto for_own_rows = [&](auto add_terms, auto store) {
    for (int row = threadIdx.x / warp_size; row < kept; row += blockDim.x / warp_size) {
      double sum[1] = {add_terms(row)};
      sum_over_warp(sum);
      if (lane == 0) store(row, sum[0]);
    }
  };

  const Stretch<Index> own((v.r.cols + pack_size<T> - 1) / pack_size<T>);
  for_own_rows(
      [&](int row) {
        double sum = 0;
#pragma unroll 4
        for (Index pack = own.first + lane; pack < own.end; pack += warp_size) {
          const Place at = v.r.place(0, pack * pack_size<T>);
          sum += dot(v.r.load(at), v.earlier.load(at.in_row(row)));
        }
        return sum;
      },
      [&](int row, double sum) { shared->block_sums[first_slot + row][blockIdx.x] = sum; });
  barrier.wait();
  for_own_rows(
      [&](int row) {
        double sum = 0;
        for (unsigned block = lane; block < gridDim.x; block += warp_size)
          sum += __ldcg(&shared->block_sums[first_slot + row][block]);
        return sum;
      },
      [&](int row, double sum) { shares[row] = static_cast<T>(sum); });
  __syncthreads();

  double z_dot_r[1] = {0};
  for_own_packs(v.z, [&](Place at) {
    Pack<T> z = v.z.load(at);
    // Few threads have a pack of a short vector, so each must have many loads under way.
    constexpr int in_flight = 12;
    for (int first = 0; first < kept; first += in_flight) {
      Pack<T> x[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) x[i] = v.earlier.load(at.in_row(min(first + i, kept - 1)));
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (first + i < kept) z = make_pack<T>([&](int k) { return z[k] - shares[first + i] * x[i][k]; });
      }
    }
    v.z.store(at, [&](int k) { return z[k]; });
    z_dot_r[0] += dot(z, v.r.load(at));
  });
  if (kept == v.earlier.rows) return;
  sum_over_block(z_dot_r);
  if (threadIdx.x == 0) shared->block_sums[last_slot][blockIdx.x] = z_dot_r[0];
  barrier.wait();
  sum_over_blocks(shared, last_slot, z_dot_r);
  if (threadIdx.x == 0) scale = static_cast<T>(1 / sqrt(z_dot_r[0]));
  __syncthreads();
  if (!isfinite(scale)) return;
  for_own_packs(v.z, [&](Place at) {
    v.earlier.store(at.in_row(kept), [&, z = v.z.load(at)](int k) { return scale * z[k]; });
  });
  if (blockIdx.x == 0 && threadIdx.x == 0) *v.count = count + 1;
}

}  // namespace hf::gpu
