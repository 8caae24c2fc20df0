#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

__global__ void shift_and_reset(Grid<double> in, double shift, Grid<double> factor, Grid<double> out) {
  for_each_pack(out, [&](Place at) {
    const Pack<double> x = in.load(at);
    factor.store(at, [&](int k) { return at.col + k == at.row ? x[k] + shift : x[k]; });
    out.store(at, [&](int k) { return at.col + k == at.row ? 1.0 : 0.0; });
  });
}

// A NaN anywhere reaches the last pivot.
__global__ void mark_failure(Grid<double> out, Grid<double> factor, const int* status) {
  if (*status == 0 && !isnan(factor(factor.rows - 1, factor.cols - 1))) return;
  for_each_pack(out, [&](Place at) { out.store(at, [](int) { return nan(""); }); });
}

}  // namespace

void begin_cholesky(Context& context, const op::InverseCholesky& op, const Tensor& factor) {
  launch(context, over_packs<double>(op.out), shift_and_reset, op.in, op.shift, factor, op.out);
}

void end_cholesky(Context& context, const Tensor& out, const Tensor& factor, const int* status) {
  launch(context, over_packs<double>(out), mark_failure, out, factor, status);
}

}  // namespace hf::gpu
