#include "gpu/kernels.hpp"
#include "gpu/total.cuh"

namespace hf::gpu {
namespace {

/// Each block sums a slab of rows over a few packs of columns, into the row of `out` with the slab's number.
template <class T>
__global__ void sum_slabs(Grid<T> in, Grid<T> out, T factor) {
  __shared__ Pack<T> sums[block_size];
  const Place column = in.place(0, (Index{blockIdx.x} * blockDim.x + threadIdx.x) * pack_size<T>);
  Pack<T> own{};
  const auto add = [&](const Pack<T>& more) { own = make_pack<T>([&](int k) { return own[k] + more[k]; }); };

  // Several loads are issued before the first is needed.
  constexpr int in_flight = 4;
  const Index step = Index{gridDim.y} * blockDim.y;
  for (Index row = Index{blockIdx.y} * blockDim.y + threadIdx.y; row < in.rows; row += in_flight * step) {
    Pack<T> loaded[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      loaded[i] = row + i * step < in.rows ? in.load(column.in_row(row + i * step)) : Pack<T>{};
    }
    for (const Pack<T>& pack : loaded) add(pack);
  }

  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) sums[thread] = own;
    __syncthreads();
    if (threadIdx.y < half) add(sums[thread + half * blockDim.x]);
  }
  if (threadIdx.y == 0) out.store(column.in_row(blockIdx.y), [&](int k) { return factor * own[k]; });
}

/// Two passes if one block for each few columns would leave the GPU idle: slabs first, then their sums.
template <class T>
void column_sum(Context& context, const op::ColumnSum& op) {
  constexpr Index blocks_wanted = 1024, rows_for_a_thread = 16;
  const Index packs = ceil_div(op.in.cols, pack_size<T>);
  if (packs == 0) return;
  const unsigned across = threads_for(packs, 8);
  const dim3 block{across, block_size / across};
  const auto blocks_across = static_cast<unsigned>(ceil_div(packs, across));
  const unsigned slabs =
      blocks_for(op.in.rows, 2 * block.y * rows_for_a_thread, ceil_div(blocks_wanted, blocks_across));
  Tensor rest = op.in;
  if (slabs > 1) {
    rest = context.scratch(op.in.dtype, slabs, op.in.cols);
    launch(context, {{blocks_across, slabs}, block}, sum_slabs<T>, op.in, rest, T{1});
  }
  launch(context, {{blocks_across}, block}, sum_slabs<T>, rest, op.out, static_cast<T>(op.factor));
}

struct Products {
  static constexpr double absent = 1;
  __device__ static double term(double a, double b) { return a * b; }
  __device__ static double result(double sum) { return sum; }
};

struct Differences {
  static constexpr double absent = 0;
  __device__ static double term(double a, double b) { return (a - b) * (a - b); }
  __device__ static double result(double sum) { return sqrt(sum); }
};

template <class T, class Result, class Kind>
__global__ void sum_pairs(Grid<T> a, Grid<T> b, Grid<Result> out, Shared* shared) {
  double sum[1] = {0};
  for_each_pack(a, [&](Place at) {
    const Pack<T> x = a.load(at);
    const Pack<T> y = b ? b.load(at) : make_pack<T>([](int) { return static_cast<T>(Kind::absent); });
    sum[0] += sum_lanes<T, double>(at, [&](int k) { return Kind::term(x[k], y[k]); });
  });
  if (total_over_launch(shared, sum)) out.store_one(0, 0, static_cast<Result>(Kind::result(sum[0])));
}

template <class Kind, class Reduction>
void launch_sum_pairs(Context& context, const Reduction& op) {
  with_real(op.a.dtype, [&]<class T>() {
    with_real(op.out.dtype, [&]<class Result>() {
      launch(context, over_packs_to_total<T>(op.a), sum_pairs<T, Result, Kind>, op.a, op.b, op.out,
             context.shared());
    });
  });
}

}  // namespace

void run(Context& context, const op::ColumnSum& op) {
  with_real(op.in.dtype, [&]<class T>() { column_sum<T>(context, op); });
}

void run(Context& context, const op::Dot& op) { launch_sum_pairs<Products>(context, op); }
void run(Context& context, const op::Distance& op) { launch_sum_pairs<Differences>(context, op); }

}  // namespace hf::gpu
