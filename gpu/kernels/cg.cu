#include "gpu/kernels/cg_orthogonalize.cuh"
#include "gpu/runtime/launchers.hpp"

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
  const auto row = static_cast<Index>(slot(0, 0));
  if (row < 0 || row >= snapshots.rows) return;
  snapshots.data += row * snapshots.stride;
  copy(x, snapshots);
}

template <class T>
__global__ void __launch_bounds__(threads)
    cg_step(const __grid_constant__ StepOperands<T> operands, op::CgStep::Part part, Shared* shared) {
  Barrier barrier(&shared->arrivals, gridDim.x);
  take_step(operands, part, shared, barrier);
  leave_barrier_at_zero(shared);
}

template <class T>
__global__ void __launch_bounds__(threads)
    cg_orthogonalize(OrthogonalizeOperands<T> operands, Shared* shared) {
  Barrier barrier(&shared->arrivals, gridDim.x);
  orthogonalize(operands, shared, barrier);
  leave_barrier_at_zero(shared);
}

__global__ void cg_control(cg::Phase phase, cg::Limits limits, cg::Scalars* scalars, double* history) {
  cg::Scalars in_registers = *scalars;
  cg::control(phase, in_registers, history, limits);
  *scalars = in_registers;
}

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
  with_real(op.p.dtype, [&]<class T>() {
    launch(context, over_vector<T>(context, op.p), cg_turn<T>, op.beta, op.z, op.p);
  });
}

void run(Context& context, const op::CgSnapshot& op) {
  with_real(op.x.dtype, [&]<class T>() {
    launch(context, over_vector<T>(context, op.x), cg_snapshot<T>, op.slot, op.x, op.snapshots);
  });
}

void run(Context& context, const op::CgOrthogonalize& op) {
  with_real(op.z.dtype, [&]<class T>() {
    Shape shape = context.limits().can_cooperate ? over_vector<T>(context, op.z) : Shape{{1}, {threads}};
    shape.is_cooperative = shape.grid.x > 1;
    launch(context, shape, cg_orthogonalize<T>, op, context.shared());
  });
}

bool can_fuse(const Context& context, const op::CgStep& op) {
  const Index bytes = op.x.cols * element_size(op.x.dtype);
  const std::initializer_list<Tensor> vectors{op.b, op.mask, op.x, op.r, op.p, op.ap, op.z, op.snapshots};
  return context.limits().can_cooperate && bytes % 16 == 0 && bytes / 16 < INT32_MAX &&
         std::all_of(vectors.begin(), vectors.end(), is_aligned);
}

void run(Context& context, const op::CgStep& op) {
  with_real(op.x.dtype, [&]<class T>() {
    Shape shape = over_vector<T>(context, op.x);
    shape.is_cooperative = shape.grid.x > 1;
    launch(context, shape, cg_step<T>, op, op.part, context.shared());
  });
}

void run(Context& context, const op::CgControl& op) {
  launch(context, one_thread, cg_control, op.phase, op.limits, static_cast<cg::Scalars*>(op.scalars.data),
         op.history.row<double>(0));
}

}  // namespace hf::gpu
