// The vector side of CG. A whole step is one kernel, which makes the same passes and adds in the same order
// as the kernels of its parts: those are what the cross-check sees.

#include "gpu/barrier.cuh"
#include "gpu/kernels.hpp"
#include "gpu/total.cuh"

namespace hf::gpu {
namespace {

using Scalars = Grid<double>;

constexpr int threads = 1024;

/// All blocks are resident at once. A short vector gets a single one, which needs no barrier.
template <class T>
Shape over_vector(const Context& context, const Tensor& vector) {
  const Index packs = ceil_div(vector.cols, pack_size<T>);
  const unsigned blocks =
      packs <= 2 * threads ? 1 : blocks_for(packs, threads, context.limits().multiprocessors);
  return {{blocks}, {threads}};
}

/// Returns this thread's part of p'Ap.
template <class T>
__device__ double shift_product(const Grid<T>& p, T shift, const Grid<T>& mask, const Grid<T>& ap) {
  double sum = 0;
  for_each_pack(p, [&](Place at) {
    const Pack<T> direction = p.load(at), product = ap.load(at);
    const Pack<T> keep = mask ? mask.load(at) : make_pack<T>([](int) { return T{1}; });
    const Pack<T> shifted =
        make_pack<T>([&](int k) { return keep[k] * (product[k] + shift * direction[k]); });
    ap.store(at, [&](int k) { return shifted[k]; });
    sum += dot(direction, shifted);
  });
  return sum;
}

template <class T>
__device__ void advance(T alpha, const Grid<T>& p, const Grid<T>& ap, const Grid<T>& b, const Grid<T>& x,
                        const Grid<T>& r, double (&sums)[3]) {
  for_each_pack(x, [&](Place at) {
    const Pack<T> direction = p.load(at), product = ap.load(at), rhs = b.load(at);
    const Pack<T> old_x = x.load(at), old_r = r.load(at);
    const Pack<T> new_x = make_pack<T>([&](int k) { return old_x[k] + alpha * direction[k]; });
    const Pack<T> new_r = make_pack<T>([&](int k) { return old_r[k] - alpha * product[k]; });
    x.store(at, [&](int k) { return new_x[k]; });
    r.store(at, [&](int k) { return new_r[k]; });
    sums[0] += dot(new_r, new_r);
    sums[1] += dot(new_x, rhs);
    sums[2] += dot(new_x, new_r);
  });
}

template <class T>
__device__ void turn(T beta, const Grid<T>& z, const Grid<T>& p) {
  for_each_pack(p, [&](Place at) {
    const Pack<T> fresh = z.load(at), old = p.load(at);
    p.store(at, [&](int k) { return fresh[k] + beta * old[k]; });
  });
}

template <class T>
__device__ void take_snapshot(double slot, const Grid<T>& x, const Grid<T>& snapshots) {
  const auto row = static_cast<Index>(slot);
  if (row < 0 || row >= snapshots.rows) return;
  for_each_pack(x, [&](Place at) {
    const Pack<T> iterate = x.load(at);
    snapshots.store(at.in_row(row), [&](int k) { return iterate[k]; });
  });
}

template <class T>
__global__ void __launch_bounds__(threads)
    cg_shift(Grid<T> p, Scalars shift, Grid<T> mask, Grid<T> ap, Scalars p_dot_ap, Shared* shared) {
  double sum[1] = {shift_product(p, static_cast<T>(shift(0, 0)), mask, ap)};
  if (total_over_launch(shared, sum)) p_dot_ap.store_one(0, 0, sum[0]);
}

template <class T>
__global__ void __launch_bounds__(threads) cg_advance(Scalars alpha, Grid<T> p, Grid<T> ap, Grid<T> b,
                                                      Grid<T> x, Grid<T> r, Scalars sums, Shared* shared) {
  double totals[3] = {0, 0, 0};
  advance(static_cast<T>(alpha(0, 0)), p, ap, b, x, r, totals);
  if (!total_over_launch(shared, totals)) return;
  for (int k = 0; k < 3; ++k) sums.store_one(0, k, totals[k]);
}

template <class T>
__global__ void cg_turn(Scalars beta, Grid<T> z, Grid<T> p) {
  turn(static_cast<T>(beta(0, 0)), z, p);
}

template <class T>
__global__ void cg_snapshot(Scalars slot, Grid<T> x, Grid<T> snapshots) {
  take_snapshot(slot(0, 0), x, snapshots);
}

template <class T>
struct StepOperands {
  bool advances, turns;
  cg::Limits limits;
  Grid<T> b, mask, x, r, p, ap, z, snapshots;
  cg::Scalars* scalars;
  double* history;
};

/// Every block adds up the totals and runs the control for itself. A thread has the same packs in every pass.
template <class T>
__global__ void __launch_bounds__(threads)
    cg_step(const __grid_constant__ StepOperands<T> v, Shared* shared) {
  __shared__ cg::Scalars s;
  if (threadIdx.x < cg::scalar_count)
    reinterpret_cast<double*>(&s)[threadIdx.x] = reinterpret_cast<double*>(v.scalars)[threadIdx.x];
  if (threadIdx.x * 16 <= v.limits.max_steps)
    asm volatile("prefetch.global.L1 [%0];" ::"l"(v.history + threadIdx.x * 16));
  Barrier barrier(&shared->arrivals, gridDim.x);
  // Two totals in a row have different slots, as a slow block may still be reading the first.
  const auto add_up = [&]<int count>(double(&sums)[count], int slot) {
    sum_over_block(sums);
    if (gridDim.x == 1) return;
    for (int k = 0; k < count && threadIdx.x == 0; ++k) shared->block_sums[slot + k][blockIdx.x] = sums[k];
    barrier.wait();
    sum_over_blocks(shared, slot, sums);
  };

  if (v.advances) {
    double p_dot_ap[1] = {shift_product(v.p, static_cast<T>(v.scalars->shift), v.mask, v.ap)};
    add_up(p_dot_ap, 0);
    if (threadIdx.x == 0) {
      s.p_dot_ap = p_dot_ap[0];
      cg::control(cg::Phase::choose_step_length, s, v.history, v.limits);
    }
    __syncthreads();
    double sums[3] = {0, 0, 0};
    advance(static_cast<T>(s.alpha), v.p, v.ap, v.b, v.x, v.r, sums);
    add_up(sums, 1);
    if (threadIdx.x == 0) s.r_dot_r = sums[0], s.x_dot_b = sums[1], s.x_dot_r = sums[2];
  } else {
    double r_dot_z[1] = {0};
    for_each_pack(v.z, [&](Place at) {
      Pack<T> z = v.z.load(at);
      if (v.mask) {
        z = make_pack<T>([&, keep = v.mask.load(at)](int k) { return keep[k] * z[k]; });
        v.z.store(at, [&](int k) { return z[k]; });
      }
      r_dot_z[0] += dot(v.r.load(at), z);
    });
    add_up(r_dot_z, 0);
    if (threadIdx.x == 0) s.r_dot_z = r_dot_z[0];
  }
  // A block gets here after its last barrier. A thread of another warp resets that, so as not to hold up the
  // control.
  if (threadIdx.x == threads - 1 && gridDim.x > 1 &&
      atomicInc(&shared->blocks_done, gridDim.x - 1) == gridDim.x - 1)
    shared->arrivals = 0;
  if (v.turns) {
    if (threadIdx.x == 0) cg::control(cg::Phase::finish_step, s, v.history, v.limits);
    __syncthreads();
    turn(static_cast<T>(s.beta), v.z ? v.z : v.r, v.p);
    take_snapshot(s.snapshot_slot, v.x, v.snapshots);
  }
  __syncwarp();
  if (blockIdx.x == 0 && threadIdx.x < cg::scalar_count)
    reinterpret_cast<double*>(v.scalars)[threadIdx.x] = reinterpret_cast<double*>(&s)[threadIdx.x];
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
    launch(context, over_vector<T>(context, op.p), cg_shift<T>, op.p, op.shift, op.mask, op.ap, op.p_dot_ap,
           context.shared());
  });
}

void run(Context& context, const op::CgAdvance& op) {
  with_real(op.x.dtype, [&]<class T>() {
    launch(context, over_vector<T>(context, op.x), cg_advance<T>, op.alpha, op.p, op.ap, op.b, op.x, op.r,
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

void run(Context& context, const op::CgStep& op) {
  with_real(op.x.dtype, [&]<class T>() {
    Shape shape = over_vector<T>(context, op.x);
    shape.is_cooperative = shape.grid.x > 1;
    launch(context, shape, cg_step<T>,
           {op.advances(), op.turns(), op.limits, op.b, op.mask, op.x, op.r, op.p, op.ap, op.z, op.snapshots,
            static_cast<cg::Scalars*>(op.scalars.data), op.history.row<double>(0)},
           context.shared());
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
