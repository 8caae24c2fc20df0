#include "gpu/device/shared_memory.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

constexpr int most_threads = 1024;

/// A lower triangle, and one more row.
std::size_t shared_bytes_for(Index order) { return (order * (order + 1) / 2 + order) * sizeof(double); }

// Gaussian elimination turns [ A | I ] into [ D L' | L^-1 ], where L has ones on its diagonal and A = L D L'.
// Each step frees the column of A that the next column of L^-1 needs, so both share one triangle, with D on
// its diagonal. The result is D^(-1/2) L^-1.
template <class T>
__global__ void __launch_bounds__(most_threads) invert_in_block(Grid<T> in, double shift, Grid<T> out) {
  const auto order = static_cast<int>(in.rows);
  double* const pivot_row = shared_elements<double>();
  const auto at = [&](int row, int col) -> double& { return pivot_row[order + row * (row + 1) / 2 + col]; };
  const auto for_rows_from = [&](int first, auto work) {
    for (int row = first + threadIdx.x / warp_size; row < order; row += blockDim.x / warp_size) work(row);
  };
  const int lane = threadIdx.x % warp_size, own = threadIdx.x;

  for_rows_from(0, [&](int row) {
    for (int col = lane; col <= row; col += warp_size) at(row, col) = in(row, col) + (col == row ? shift : 0);
  });
  bool is_definite = true;
  for (int step = 0; step < order; ++step) {
    __syncthreads();
    if (own < order) pivot_row[own] = own <= step ? at(step, own) : at(own, step);
    const double pivot = at(step, step), inverse = 1 / pivot;
    is_definite = is_definite && pivot > 0;
    __syncthreads();
    for_rows_from(step + 1, [&](int row) {
      const double multiple = pivot_row[row] * inverse;
      for (int col = lane; col <= row; col += warp_size)
        at(row, col) = col == step ? -multiple : at(row, col) - multiple * pivot_row[col];
    });
  }
  for_rows_from(0, [&](int row) {
    const double scale = is_definite ? 1 / sqrt(at(row, row)) : nan("");
    for (int col = lane; col < order; col += warp_size)
      out(row, col) = static_cast<T>(scale * (col < row ? at(row, col) : col == row ? 1 : 0));
  });
}

template <class T>
__global__ void widen_and_shift(Grid<T> in, double shift, Grid<double> work) {
  for_each_pack(work, [&](Place at) {
    work.store(at, [&](int k) {
      return k < at.count ? in(at.row, at.col + k) + (at.col + k == at.row ? shift : 0) : 0;
    });
  });
}

constexpr int panel = 32, tile = 64, span = 4, tile_threads = (tile / span) * (tile / span);

/// Turns each thread's column x of a panel into L^-1 x, where L L' is the square of the first warp's columns.
/// Returns whether that square is positive definite. If not, every x ends in NaN.
__device__ bool solve_panel(double (&x)[panel], bool has_column) {
  __shared__ double pivot_rows[panel][panel];
  double scale = 0;
#pragma unroll
  for (int step = 0; step < panel; ++step) {
    if (threadIdx.x < panel) pivot_rows[step][threadIdx.x] = x[step];
    __syncthreads();
    if (!has_column) continue;
    scale = pivot_rows[step][step] > 0 ? rsqrt(pivot_rows[step][step]) : nan("");
    x[step] *= scale;
    const double multiple = x[step] * scale;
#pragma unroll
    for (int row = step + 1; row < panel; ++row) x[row] -= pivot_rows[step][row] * multiple;
  }
  return !isnan(scale);
}

// The same elimination for a larger matrix takes one launch for each panel of rows, from `first` on. The work
// matrix holds what is left of A on and above its diagonal, and the coming rows of L^-1 to the left of the
// panel. Each block solves the columns of the panel that its tile needs, so no block waits for another. With
// P the solved panel, a tile then loses its part of P'P, and the left of P is the result's next rows.
//
// It only updates the rows before `end`. For any others, it leaves P in `kept`.
template <class T>
__global__ void __launch_bounds__(tile_threads, 2)
    eliminate_panel(Grid<double> work, int first, int end, Grid<double> kept, Grid<T> out) {
  __shared__ alignas(16) double solved[panel][2 * tile];
  const int order = static_cast<int>(work.rows), next = first + panel;
  const int first_row = next + blockIdx.y * tile, first_col = blockIdx.x * tile;
  if (blockIdx.y > 0 && first_col >= next && first_col + tile <= first_row) return;

  // The first warp has the panel's own square, and the next have the columns for the tile's columns and rows.
  const int slot = static_cast<int>(threadIdx.x) - panel;
  const int own = slot < 0 ? next + slot : slot < tile ? first_col + slot : first_row + slot - tile;
  const bool has_column = slot < 2 * tile, is_identity = slot >= 0 && own >= first && own < next;
  double x[panel];
#pragma unroll
  for (int row = 0; row < panel; ++row) {
    const bool is_stored = has_column && !is_identity && own < order && first + row < order;
    x[row] = is_stored ? work(first + row, own) : own == first + row ? 1 : 0;
  }
  const bool is_definite = solve_panel(x, has_column);

  if (blockIdx.y == 0 && slot >= 0 && slot < tile && own < order) {
#pragma unroll
    for (int row = 0; row < panel; ++row) {
      if (first + row < order) out(first + row, own) = static_cast<T>(own <= first + row ? x[row] : 0);
      if (kept) kept(row, own) = own <= first + row || own >= end ? x[row] : 0;
    }
    // A NaN anywhere reaches the last pivot.
    for (int row = 0; next >= order && !is_definite && row < order; ++row)
      out(row, own) = static_cast<T>(nan(""));
  }
  if (next >= end) return;
  if (slot >= 0 && has_column) {
#pragma unroll
    for (int row = 0; row < panel; ++row) solved[row][slot] = x[row];
  }

  const auto row_of = [](int n) { return static_cast<int>(threadIdx.x) / (tile / span) * span + n / span; };
  const auto col_of = [](int n) {
    return static_cast<int>(threadIdx.x) % (tile / span) + n % span * (tile / span);
  };
  double sums[span * span];
#pragma unroll
  for (int n = 0; n < span * span; ++n) {
    const int row = first_row + row_of(n), col = first_col + col_of(n);
    sums[n] = row < end && col < order && (col < first || col >= next) ? work(row, col) : 0;
  }
  __syncthreads();
#pragma unroll 8
  for (int k = 0; k < panel; ++k) {
#pragma unroll
    for (int n = 0; n < span * span; ++n) sums[n] -= solved[k][tile + row_of(n)] * solved[k][col_of(n)];
  }
#pragma unroll
  for (int n = 0; n < span * span; ++n) {
    const int row = first_row + row_of(n), col = first_col + col_of(n);
    if (row < end && col < order) work(row, col) = sums[n];
  }
}

// A panel at a time, a large matrix would pass through memory too often. So the rows below a band of panels
// wait for one product with all of it.
template <class T>
void invert_by_panels(Context& context, const op::InverseCholesky& op) {
  constexpr int largest_in_one_band = 1024, usual_band = 256;
  const int order = static_cast<int>(op.in.rows), band = order <= largest_in_one_band ? order : usual_band;
  const Tensor scratch = context.scratch(DType::f64, order + (band < order ? band : 0), order);
  const Tensor work = scratch.top(order);
  launch(context, over_packs<double>(work), widen_and_shift<T>, op.in, op.shift, work);
  for (int begin = 0; begin < order; begin += band) {
    const int end = std::min(begin + band, order);
    const Tensor kept = end < order ? scratch.slice_rows(order, band) : Tensor{};
    for (int first = begin; first < end; first += panel) {
      const dim3 tiles{blocks_for(order, tile, INT32_MAX),
                       blocks_for(std::max(end - first - panel, 1), tile, UINT16_MAX)};
      launch(context, {tiles, {tile_threads}}, eliminate_panel<T>, work, first, end,
             kept.slice_rows(first - begin, panel), op.out);
    }
    if (!kept) return;
    const Tensor below = work.slice_rows(end, order - end);
    run(context, op::Fill{below.slice_cols(begin, band), 0});
    run(context, op::MatMul{kept.slice_cols(end, order - end), kept, op::add_to(below), true, false, -1});
  }
}

}  // namespace

void run(Context& context, const op::InverseCholesky& op) {
  // Up to here one launch is the quicker.
  constexpr Index largest_in_block = 80;
  const Index order = op.in.rows;
  if (order == 0) return;
  with_real(op.in.dtype, [&]<class T>() {
    if (order > largest_in_block) return invert_by_panels<T>(context, op);
    launch(context, {{1}, {threads_for(order * warp_size, most_threads)}, shared_bytes_for(order)},
           invert_in_block<T>, op.in, op.shift, op.out);
  });
}

}  // namespace hf::gpu
