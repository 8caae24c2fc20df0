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
__global__ void shift_and_reset(Grid<T> in, double shift, Grid<double> factor, Grid<double> root) {
  for_each_pack(root, [&](Place at) {
    factor.store(at, [&](int k) {
      return k < at.count ? in(at.row, at.col + k) + (at.col + k == at.row ? shift : 0) : 0;
    });
    root.store(at, [&](int k) { return at.col + k == at.row ? 1.0 : 0.0; });
  });
}

// A NaN anywhere reaches the last pivot.
template <class T>
__global__ void deliver(Grid<T> out, Grid<double> factor, Grid<double> root, const int* status) {
  const bool has_failed = *status != 0 || isnan(factor(factor.rows - 1, factor.cols - 1));
  for_each_pack(out, [&](Place at) {
    out.store(at, [&](int k) {
      return static_cast<T>(has_failed || k >= at.count ? nan("") : root(at.row, at.col + k));
    });
  });
}

}  // namespace

bool fits_in_block(const Context& context, const op::InverseCholesky& op) {
  return op.in.rows <= most_threads && shared_bytes_for(op.in.rows) <= context.limits().shared_bytes;
}

void run_in_block(Context& context, const op::InverseCholesky& op) {
  with_real(op.in.dtype, [&]<class T>() {
    allow_all_shared_memory(context, invert_in_block<T>);
    launch(context, {{1}, {threads_for(op.in.rows * warp_size, most_threads)}, shared_bytes_for(op.in.rows)},
           invert_in_block<T>, op.in, op.shift, op.out);
  });
}

void begin_cholesky(Context& context, const op::InverseCholesky& op, const Tensor& factor,
                    const Tensor& root) {
  with_real(op.in.dtype, [&]<class T>() {
    launch(context, over_packs<double>(root), shift_and_reset<T>, op.in, op.shift, factor, root);
  });
}

void end_cholesky(Context& context, const Tensor& out, const Tensor& factor, const Tensor& root,
                  const int* status) {
  with_real(out.dtype,
            [&]<class T>() { launch(context, over_packs<T>(out), deliver<T>, out, factor, root, status); });
}

}  // namespace hf::gpu
