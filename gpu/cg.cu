#include "gpu/kernels.hpp"
#include "gpu/total.cuh"

namespace hf::gpu {
namespace {

using Scalars = Grid<double>;

template <class T>
__global__ void cg_shift(Grid<T> p, Scalars shift, Grid<T> mask, Grid<T> ap, Scalars p_dot_ap,
                         Shared* shared) {
  const auto amount = static_cast<T>(shift(0, 0));
  double sum[1] = {0};
  for_each_pack(p, [&](Place at) {
    const Pack<T> direction = p.load(at), product = ap.load(at);
    const Pack<T> keep = mask ? mask.load(at) : make_pack<T>([](int) { return T{1}; });
    const Pack<T> shifted =
        make_pack<T>([&](int k) { return keep[k] * (product[k] + amount * direction[k]); });
    ap.store(at, [&](int k) { return shifted[k]; });
    sum[0] += dot(direction, shifted);
  });
  if (total_over_launch(shared, sum)) p_dot_ap.store_one(0, 0, sum[0]);
}

template <class T>
__global__ void cg_advance(Scalars alpha, Grid<T> p, Grid<T> ap, Grid<T> b, Grid<T> x, Grid<T> r,
                           Scalars sums, Shared* shared) {
  const auto length = static_cast<T>(alpha(0, 0));
  double totals[3] = {0, 0, 0};
  for_each_pack(x, [&](Place at) {
    const Pack<T> direction = p.load(at), product = ap.load(at), rhs = b.load(at);
    const Pack<T> old_x = x.load(at), old_r = r.load(at);
    const Pack<T> new_x = make_pack<T>([&](int k) { return old_x[k] + length * direction[k]; });
    const Pack<T> new_r = make_pack<T>([&](int k) { return old_r[k] - length * product[k]; });
    x.store(at, [&](int k) { return new_x[k]; });
    r.store(at, [&](int k) { return new_r[k]; });
    totals[0] += dot(new_r, new_r);
    totals[1] += dot(new_x, rhs);
    totals[2] += dot(new_x, new_r);
  });
  if (!total_over_launch(shared, totals)) return;
  for (int k = 0; k < 3; ++k) sums.store_one(0, k, totals[k]);
}

template <class T>
__global__ void cg_turn(Scalars beta, Grid<T> z, Grid<T> p) {
  const auto keep = static_cast<T>(beta(0, 0));
  for_each_pack(p, [&](Place at) {
    const Pack<T> fresh = z.load(at), old = p.load(at);
    p.store(at, [&](int k) { return fresh[k] + keep * old[k]; });
  });
}

template <class T>
__global__ void cg_snapshot(Scalars slot, Grid<T> x, Grid<T> snapshots) {
  const auto row = static_cast<Index>(slot(0, 0));
  if (row < 0 || row >= snapshots.rows) return;
  for_each_pack(x, [&](Place at) {
    const Pack<T> iterate = x.load(at);
    snapshots.store(at.in_row(row), [&](int k) { return iterate[k]; });
  });
}

__global__ void cg_control(cg::Phase phase, cg::Limits limits, cg::Scalars* scalars, double* history) {
  cg::Scalars in_registers = *scalars;
  cg::control(phase, in_registers, history, limits);
  *scalars = in_registers;
}

#if HF_GRAPH_LOOPS
__global__ void set_condition(cudaGraphConditionalHandle handle, const double* condition) {
  cudaGraphSetConditional(handle, *condition != 0);
}
#endif

constexpr Shape one_thread{{1}, {1}};

}  // namespace

void run(Context& context, const op::CgShift& op) {
  with_real(op.p.dtype, [&]<class T>() {
    launch(context, over_packs_to_total<T>(op.p), cg_shift<T>, op.p, op.shift, op.mask, op.ap, op.p_dot_ap,
           context.shared());
  });
}

void run(Context& context, const op::CgAdvance& op) {
  with_real(op.x.dtype, [&]<class T>() {
    launch(context, over_packs_to_total<T>(op.x), cg_advance<T>, op.alpha, op.p, op.ap, op.b, op.x, op.r,
           op.sums, context.shared());
  });
}

void run(Context& context, const op::CgTurn& op) {
  with_real(op.p.dtype,
            [&]<class T>() { launch(context, over_packs<T>(op.p), cg_turn<T>, op.beta, op.z, op.p); });
}

void run(Context& context, const op::CgSnapshot& op) {
  // Few blocks, since most calls find nothing to do.
  with_real(op.x.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.x, 512), cg_snapshot<T>, op.slot, op.x, op.snapshots);
  });
}

void run(Context& context, const op::CgControl& op) {
  launch(context, one_thread, cg_control, op.phase, op.limits, static_cast<cg::Scalars*>(op.scalars.data),
         op.history.row<double>(0));
}

#if HF_GRAPH_LOOPS
void set_loop_condition(Context& context, cudaGraphConditionalHandle handle, const Tensor& condition) {
  launch(context, one_thread, set_condition, handle, condition.row<double>(0));
}
#endif

}  // namespace hf::gpu
