#include "gpu/device/run.cuh"
#include "gpu/device/total.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

/// Blocks of `sum_slabs` that a multiprocessor has the registers for.
constexpr int blocks_to_fill = 4;

/// Each block sums a slab of rows over a few runs of columns, into the row of `out` with the slab's number.
template <class T, int width>
__global__ void __launch_bounds__(block_size, blocks_to_fill) sum_slabs(Grid<T> in, Grid<T> out, T factor) {
  using Sums = Run<T, width>;
  __shared__ Sums sums[block_size];
  const Index col = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * width;
  const Index rows = col < in.cols ? in.rows : 0;
  Sums own{};
  const auto add = [&](const Sums& more) {
#pragma unroll
    for (int k = 0; k < width; ++k) own.values[k] += more[k];
  };

  // Several loads are issued before the first is needed.
  constexpr int in_flight = width == 1 ? 16 : 8;
  const Index step = Index{gridDim.y} * blockDim.y;
  for (Index row = Index{blockIdx.y} * blockDim.y + threadIdx.y; row < rows; row += in_flight * step) {
    Sums loaded[in_flight] = {};
    const T* next = &in(row, col);
#pragma unroll
    for (int i = 0; i < in_flight; ++i, next += step * in.stride) {
      if (i * step < rows - row) loaded[i] = load_run<width>(next);
    }
    for (const Sums& run : loaded) add(run);
  }

  // The upper half of the threads that are left hand their sums to the lower half.
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned left = blockDim.y; left > 1; left = (left + 1) / 2) {
    const unsigned lower = (left + 1) / 2;
    if (threadIdx.y >= lower && threadIdx.y < left) sums[thread] = own;
    __syncthreads();
    if (threadIdx.y + lower < left) add(sums[thread + lower * blockDim.x]);
  }
  if (threadIdx.y > 0 || col >= in.cols) return;
  if (out.aligned)
    return store_run<width>(&out(blockIdx.y, col), out.accumulate, [&](int k) { return factor * own[k]; });
#pragma unroll
  for (int k = 0; k < width; ++k) out.store_one(blockIdx.y, col + k, factor * own[k]);
}

/// A block spans 256 bytes of a row, or more if the rows are too few for its threads. Narrower rows it spans
/// exactly, so that its threads read them in the order of their addresses. There are as many slabs as keep
/// every block resident, so that all end together.
template <class T, int width>
Shape over_slabs(const Context& context, const Tensor& in) {
  constexpr Index rows_for_a_thread = 64;
  const Index runs = in.cols / width;
  const Index widened = block_size / threads_for(in.rows / 4, block_size);
  const auto across =
      static_cast<unsigned>(std::min(runs, std::max<Index>(256 / (width * sizeof(T)), widened)));
  const dim3 block{across, block_size / across};
  const auto blocks_across = static_cast<unsigned>(ceil_div(runs, across));
  const Index most_slabs = blocks_to_fill * context.limits().multiprocessors / blocks_across;
  return {{blocks_across, std::max(blocks_for(in.rows, block.y * rows_for_a_thread, most_slabs), 1U)}, block};
}

/// Two passes if one block for each few columns would leave the GPU idle: slabs first, then their sums.
template <class T, int width>
void column_sum(Context& context, const op::ColumnSum& op) {
  Shape shape = over_slabs<T, width>(context, op.in);
  Tensor rest = op.in;
  if (shape.grid.y > 1) {
    rest = context.scratch(op.in.dtype, shape.grid.y, op.in.cols);
    launch(context, shape, sum_slabs<T, width>, op.in, rest, T{1});
    shape.grid.y = 1;
  }
  launch(context, shape, sum_slabs<T, width>, rest, op.out, static_cast<T>(op.factor));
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
  if (op.in.cols == 0) return;
  with_real(op.in.dtype, [&]<class T>() {
    with_width<T>({op.in}, [&]<int width>() { column_sum<T, width>(context, op); });
  });
}

void run(Context& context, const op::Dot& op) { launch_sum_pairs<Products>(context, op); }
void run(Context& context, const op::Distance& op) { launch_sum_pairs<Differences>(context, op); }

}  // namespace hf::gpu
