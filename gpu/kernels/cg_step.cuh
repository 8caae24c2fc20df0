#pragma once

// The vector side of CG. A whole step makes the same passes as the kernels of its parts, which are what the
// cross-check sees.

#include "gpu/device/barrier.cuh"
#include "gpu/device/total.cuh"
#include "hf/core/ops/ops.hpp"

namespace hf::gpu {

/// An aligned vector of whole packs, which takes a third of the instructions that a Grid does.
template <class T>
struct WholePacks {
  Pack<T>* data;
  unsigned count;

  WholePacks(const Tensor& vector = {})
      : data(static_cast<Pack<T>*>(vector.data)), count(static_cast<unsigned>(vector.cols / pack_size<T>)) {}

  __device__ explicit operator bool() const { return data != nullptr; }
  __device__ Pack<T> load(unsigned at) const { return data[at]; }
  template <class Value>
  __device__ void store(unsigned at, Value value) const {
    data[at] = make_pack<T>(value);
  }
};

/// A block has one stretch of every vector, and a thread the same packs of it in every pass.
template <class Count>
struct Stretch {
  Count first, end;

  __device__ explicit Stretch(Count packs) {
    const Count share = ((packs + gridDim.x - 1) / gridDim.x + 7) / 8 * 8;  // Whole cache lines.
    first = blockIdx.x * share;
    end = min(first + share, packs);
  }
};

template <class T, class Work>
__device__ void for_own_packs(const WholePacks<T>& vector, Work work) {
  const Stretch own(vector.count);
#pragma unroll 1
  for (unsigned at = own.first + threadIdx.x; at < own.end; at += blockDim.x) work(at);
}

template <class T, class Work>
__device__ void for_own_packs(const Grid<T>& vector, Work work) {
  const Stretch<Index> own((vector.cols + pack_size<T> - 1) / pack_size<T>);
  for (Index at = own.first + threadIdx.x; at < own.end; at += blockDim.x)
    work(vector.place(0, at * pack_size<T>));
}

/// Returns this thread's part of p'Ap.
template <class T, class Vector>
__device__ double shift_product(const Vector& p, T shift, const Vector& mask, const Vector& ap) {
  double sum = 0;
  for_own_packs(p, [&](auto at) {
    const Pack<T> direction = p.load(at), product = ap.load(at);
    const Pack<T> keep = mask ? mask.load(at) : make_pack<T>([](int) { return T{1}; });
    const Pack<T> shifted =
        make_pack<T>([&](int k) { return keep[k] * (product[k] + shift * direction[k]); });
    ap.store(at, [&](int k) { return shifted[k]; });
    sum += dot(direction, shifted);
  });
  return sum;
}

template <class T, class Vector>
__device__ void advance(T alpha, const Vector& p, const Vector& ap, const Vector& b, const Vector& x,
                        const Vector& r, double (&sums)[3]) {
  for_own_packs(x, [&](auto at) {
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

template <class T, class Vector>
__device__ void turn(T beta, const Vector& z, const Vector& p) {
  for_own_packs(p, [&](auto at) {
    const Pack<T> fresh = z.load(at), old = p.load(at);
    p.store(at, [&](int k) { return fresh[k] + beta * old[k]; });
  });
}

template <class Vector>
__device__ void copy(const Vector& from, const Vector& to) {
  for_own_packs(from, [&](auto at) { to.store(at, [pack = from.load(at)](int k) { return pack[k]; }); });
}

template <class T>
struct StepOperands {
  cg::Limits limits;
  WholePacks<T> b, mask, x, r, p, ap, z;
  Grid<T> snapshots;
  double *scalars, *history;

  StepOperands(const op::CgStep& op = {})
      : limits(op.limits),
        b(op.b),
        mask(op.mask),
        x(op.x),
        r(op.r),
        p(op.p),
        ap(op.ap),
        z(op.z),
        snapshots(op.snapshots),
        scalars(op.scalars.row<double>(0)),
        history(op.history.row<double>(0)) {}
};

/// Masks z, and returns this thread's part of r'z.
template <class T>
__device__ double mask_and_dot(const StepOperands<T>& v) {
  double sum = 0;
  for_own_packs(v.z, [&](unsigned at) {
    Pack<T> z = v.z.load(at);
    if (v.mask) {
      z = make_pack<T>([&, keep = v.mask.load(at)](int k) { return keep[k] * z[k]; });
      v.z.store(at, [&](int k) { return z[k]; });
    }
    sum += dot(v.r.load(at), z);
  });
  return sum;
}

/// An op::CgStep, by all threads of a cooperative launch. Every block adds up the totals and runs the control
/// for itself. Returns whether CG goes on.
template <class T>
__device__ bool take_step(const StepOperands<T>& v, op::CgStep::Part part, Shared* shared, Barrier& barrier) {
  const bool advances = part != op::CgStep::Part::after_preconditioner,
             turns = part != op::CgStep::Part::before_preconditioner;
  __shared__ cg::Scalars s;
  auto* const fields = reinterpret_cast<double*>(&s);
  const bool controls = threadIdx.x == 0;
  if (threadIdx.x < cg::scalar_count) fields[threadIdx.x] = v.scalars[threadIdx.x];
  // Two totals in a row have different slots, as a slow block may still be reading the first.
  const auto add_up = [&]<int count>(double(&sums)[count], int slot) {
    sum_over_block(sums);
    if (gridDim.x == 1) return;
    for (int k = 0; k < count && controls; ++k) shared->block_sums[slot + k][blockIdx.x] = sums[k];
    barrier.wait();
    sum_over_blocks(shared, slot, sums);
  };

  if (advances) {
    const auto shift = static_cast<T>(reinterpret_cast<const cg::Scalars*>(v.scalars)->shift);
    double p_dot_ap[1] = {shift_product(v.p, shift, v.mask, v.ap)};
    add_up(p_dot_ap, 0);
    if (controls) {
      s.p_dot_ap = p_dot_ap[0];
      cg::control(cg::Phase::choose_step_length, s, v.history, v.limits);
    }
    __syncthreads();
    double sums[3] = {0, 0, 0};
    advance(static_cast<T>(s.alpha), v.p, v.ap, v.b, v.x, v.r, sums);
    add_up(sums, 1);
    if (controls) s.r_dot_r = sums[0], s.x_dot_b = sums[1], s.x_dot_r = sums[2];
  } else {
    double r_dot_z[1] = {mask_and_dot(v)};
    add_up(r_dot_z, 0);
    if (controls) s.r_dot_z = r_dot_z[0];
  }
  if (controls && turns) cg::control(cg::Phase::finish_step, s, v.history, v.limits);
  __syncthreads();
  if (blockIdx.x == 0 && threadIdx.x < cg::scalar_count) v.scalars[threadIdx.x] = fields[threadIdx.x];
  if (!turns) return true;

  turn(static_cast<T>(s.beta), v.z ? v.z : v.r, v.p);
  if (s.snapshot_slot >= 0 && s.snapshot_slot < static_cast<double>(v.snapshots.rows)) {
    WholePacks<T> snapshot = v.x;
    snapshot.data = reinterpret_cast<Pack<T>*>(&v.snapshots(static_cast<Index>(s.snapshot_slot), 0));
    copy(v.x, snapshot);
  }
  return s.running != 0;
}

/// Called after a kernel's last wait at the barrier in Shared.
__device__ inline void leave_barrier_at_zero(Shared* shared) {
  if (threadIdx.x == 0 && atomicInc(&shared->blocks_done, gridDim.x - 1) == gridDim.x - 1)
    shared->arrivals = 0;
}

}  // namespace hf::gpu
