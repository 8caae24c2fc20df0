// The library's own matrix product, in exact arithmetic.
//
// A block computes a square tile of the output. It walks along the sum in thin slices of a and b, which it
// stages in shared memory with the sum's index first, so that the inner loop is the same for every
// transpose. A thread keeps 2 x 2 squares of one pack's width in registers, half a tile apart: neighbouring
// threads then read neighbouring packs, free of bank conflicts. The next slices are fetched into registers
// while the present ones are multiplied.

#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

constexpr int threads_a_side = 16;
constexpr int slice_depth = 8;

template <class T>
constexpr int tile_size = 2 * threads_a_side* pack_size<T>;

/// The spare pack staggers the rows over the banks, for the operand that is transposed on its way in.
template <class T>
using Slice = Pack<T>[slice_depth][2 * threads_a_side + 1];

/// Moves one thread's pack of each slice of an operand from global to shared memory.
/// `sum_runs_along_rows`: whether neighbours in memory are neighbours in the sum.
template <class T, bool sum_runs_along_rows>
class Fetcher {
 public:
  __device__ Fetcher(const Grid<T>& operand, Index tile_start) : operand_(operand), tile_start_(tile_start) {}

  /// Whatever lies outside the operand is 0.
  __device__ void fetch(Index slice_start) {
    const Index row = (sum_runs_along_rows ? tile_start_ : slice_start) + own_row();
    const Index col = (sum_runs_along_rows ? slice_start : tile_start_) + own_pack() * pack_size<T>;
    pack_ = row < operand_.rows ? operand_.load(operand_.place(row, col)) : Pack<T>{};
  }

  __device__ void stage(Slice<T>& slice) const {
    if constexpr (sum_runs_along_rows) {
#pragma unroll
      for (int k = 0; k < pack_size<T>; ++k) {
        slice[own_pack() * pack_size<T> + k][own_row() / pack_size<T>][own_row() % pack_size<T>] = pack_[k];
      }
    } else {
      slice[own_row()][own_pack()] = pack_;
    }
  }

 private:
  static constexpr int packs_in_row = (sum_runs_along_rows ? slice_depth : tile_size<T>) / pack_size<T>;
  static_assert(slice_depth * tile_size<T> == block_size * pack_size<T>,
                "a slice is one pack for each thread");

  __device__ static int own_row() { return threadIdx.x / packs_in_row; }
  __device__ static int own_pack() { return threadIdx.x % packs_in_row; }

  const Grid<T>& operand_;
  Index tile_start_;
  Pack<T> pack_;
};

/// One thread's share of a tile.
template <class T>
class Accumulator {
 public:
  __device__ void add_product(const Slice<T>& a, const Slice<T>& b) {
#pragma unroll
    for (int depth = 0; depth < slice_depth; ++depth) {
      const Pack<T> column[2] = {a[depth][down()], a[depth][down() + threads_a_side]};
      const Pack<T> row[2] = {b[depth][across()], b[depth][across() + threads_a_side]};
#pragma unroll
      for (int i = 0; i < 2 * n; ++i) {
#pragma unroll
        for (int j = 0; j < 2 * n; ++j) sums_[i][j] += column[i / n][i % n] * row[j / n][j % n];
      }
    }
  }

  /// The tile starts at (first_row, first_col), and rows from `end_row` on are not part of it.
  __device__ void store(const Grid<T>& out, Index first_row, Index end_row, Index first_col, T factor) const {
#pragma unroll
    for (int i = 0; i < 2 * n; ++i) {
      const Index row = first_row + (down() + i / n * threads_a_side) * n + i % n;
      if (row >= end_row) continue;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        out.store(out.place(row, first_col + (across() + half * threads_a_side) * n),
                  [&](int k) { return factor * sums_[i][half * n + k]; });
      }
    }
  }

 private:
  static constexpr int n = pack_size<T>;

  __device__ static int down() { return threadIdx.x / threads_a_side; }
  __device__ static int across() { return threadIdx.x % threads_a_side; }

  T sums_[2 * n][2 * n] = {};
};

/// blockIdx.x is the tile. blockIdx.y is a stretch of the sum, and has `rows` rows of `out` to itself.
template <class T, bool transpose_a, bool transpose_b>
__global__ void __launch_bounds__(block_size, 2)
    multiply_tiles(Grid<T> a, Grid<T> b, Grid<T> out, Index rows, Index stretch, T factor) {
  __shared__ Slice<T> a_slices[2], b_slices[2];
  const Index tiles_across = (out.cols + tile_size<T> - 1) / tile_size<T>;
  const Index first_row = blockIdx.x / tiles_across * tile_size<T>;
  const Index first_col = blockIdx.x % tiles_across * tile_size<T>;
  const Index begin = blockIdx.y * stretch;
  const Index end = min(begin + stretch, transpose_a ? a.rows : a.cols);

  Fetcher<T, !transpose_a> from_a(a, first_row);
  Fetcher<T, transpose_b> from_b(b, first_col);
  Accumulator<T> tile;
  from_a.fetch(begin);
  from_b.fetch(begin);
  // With two buffers, one barrier a slice is enough.
  int buffer = 0;
  for (Index start = begin; start < end; start += slice_depth, buffer ^= 1) {
    from_a.stage(a_slices[buffer]);
    from_b.stage(b_slices[buffer]);
    __syncthreads();
    from_a.fetch(start + slice_depth);
    from_b.fetch(start + slice_depth);
    tile.add_product(a_slices[buffer], b_slices[buffer]);
  }
  tile.store(out, blockIdx.y * rows + first_row, (blockIdx.y + 1) * rows, first_col, factor);
}

template <class T>
__global__ void add_stretches(Grid<T> stretches, Grid<T> out) {
  for_each_pack(out, [&](Place at) {
    Pack<T> sums{};
    for (Index row = at.row; row < stretches.rows; row += out.rows) {
      const Pack<T> more = stretches.load(at.in_row(row));
      sums = make_pack<T>([&](int k) { return sums[k] + more[k]; });
    }
    out.store(at, [&](int k) { return sums[k]; });
  });
}

/// An output with too few tiles to fill the GPU, such as a weight gradient, also has its sum cut in
/// stretches.
template <class T>
void multiply(Context& context, const op::MatMul& op) {
  constexpr Index shortest_stretch = 64;
  const Index tiles = ceil_div(op.out.rows, tile_size<T>) * ceil_div(op.out.cols, tile_size<T>);
  const Index wanted = std::max<Index>(context.limits().multiprocessors / tiles, 1);
  const Index stretch = round_up(std::max(ceil_div(op.depth(), wanted), shortest_stretch), slice_depth);
  const Index stretches = ceil_div(op.depth(), stretch);

  const op::Out target =
      stretches == 1 ? op.out : op::Out(context.scratch(op.out.dtype, stretches * op.out.rows, op.out.cols));
  const auto kernel =
      op.transpose_a ? (op.transpose_b ? multiply_tiles<T, true, true> : multiply_tiles<T, true, false>)
                     : (op.transpose_b ? multiply_tiles<T, false, true> : multiply_tiles<T, false, false>);
  launch(context, {{static_cast<unsigned>(tiles), static_cast<unsigned>(stretches)}, {block_size}}, kernel,
         op.a, op.b, target, op.out.rows, stretch, static_cast<T>(op.factor));
  if (stretches > 1) launch(context, over_packs<T>(op.out), add_stretches<T>, target, op.out);
}

}  // namespace

void run_tiled(Context& context, const op::MatMul& op) {
  with_real(op.out.dtype, [&]<class T>() { multiply<T>(context, op); });
}

}  // namespace hf::gpu
