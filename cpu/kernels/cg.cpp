#include <cstring>

#include "cpu/routines.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {
namespace {

template <class T>
T scalar(const Tensor& tensor) {
  return static_cast<T>(*tensor.row<double>(0));
}

template <class T>
std::array<double, 1> shift(const op::CgShift& op, Segment at) {
  const T* p = at.of<T>(op.p);
  T* ap = at.of<T>(op.ap);
  // One pass, because the vectors of a large net do not fit the cache.
  const auto update = [&, shift = scalar<T>(op.shift)](auto mask) {
    return sum(at.size, [=](Index j) {
      ap[j] = mask(j) * (ap[j] + shift * p[j]);
      return static_cast<double>(p[j]) * ap[j];
    });
  };
  if (op.mask) return {update([mask = at.of<T>(op.mask)](Index j) { return mask[j]; })};
  return {update([](Index /*j*/) { return T{1}; })};
}

template <class T>
std::array<double, 3> advance(const op::CgAdvance& op, Segment at) {
  const T alpha = scalar<T>(op.alpha);
  const T *p = at.of<T>(op.p), *ap = at.of<T>(op.ap), *b = at.of<T>(op.b);
  T *x = at.of<T>(op.x), *r = at.of<T>(op.r);
  double r_dot_r = 0, x_dot_b = 0, x_dot_r = 0;
#pragma omp simd reduction(+ : r_dot_r, x_dot_b, x_dot_r)
  for (Index j = 0; j < at.size; ++j) {
    x[j] += alpha * p[j];
    r[j] -= alpha * ap[j];
    r_dot_r += static_cast<double>(r[j]) * r[j];
    x_dot_b += static_cast<double>(x[j]) * b[j];
    x_dot_r += static_cast<double>(x[j]) * r[j];
  }
  return {r_dot_r, x_dot_b, x_dot_r};
}

}  // namespace

void run(const Threads& threads, const op::CgShift& op) {
  with_real(op.p.dtype, [&]<class T>() {
    store_one(op.p_dot_ap, 0, 0,
              threads.sum_segments<1>(op.p, [&](Segment at) { return shift<T>(op, at); })[0]);
  });
}

void run(const Threads& threads, const op::CgAdvance& op) {
  with_real(op.x.dtype, [&]<class T>() {
    const auto sums = threads.sum_segments<3>(op.x, [&](Segment at) { return advance<T>(op, at); });
    store<double>(op.sums, {0, 0, 3}, [&](Index k) { return sums[k]; });
  });
}

void run(const Threads& threads, const op::CgTurn& op) {
  with_real(op.p.dtype, [&]<class T>() {
    const T beta = scalar<T>(op.beta);
    threads.for_segments(op.p, [&](Segment at) {
      store<T>(op.p, at,
               [beta, z = at.of<T>(op.z), p = at.of<T>(op.p)](Index j) { return z[j] + beta * p[j]; });
    });
  });
}

void run(const Threads& threads, const op::CgSnapshot& op) {
  const auto slot = scalar<Index>(op.slot);
  if (slot >= 0 && slot < op.snapshots.rows) run(threads, op::Copy{op.x, op.snapshots.slice_rows(slot, 1)});
}

void run(const Threads& threads, const op::CgOrthogonalize& op) {
  double& count = *op.count.row<double>(0);
  double product = 0;
  const auto dot_with_r = [&](const Tensor& vector) {
    run(threads, op::Dot{vector, op.r, Tensor{&product, DType::f64, 1, 1, 1}});
    return product;
  };
  const Index kept = std::clamp<Index>(static_cast<Index>(count), 0, op.earlier.rows);
  for (Index row = 0; row < kept; ++row) {
    const Tensor earlier = op.earlier.slice_rows(row, 1);
    run(threads, op::Scale{earlier, op::add_to(op.z), -dot_with_r(earlier)});
  }
  if (kept == op.earlier.rows) return;
  const double scale = 1 / std::sqrt(dot_with_r(op.z));
  if (!(scale < largest_finite(op.z.dtype))) return;
  run(threads, op::Scale{op.z, op.earlier.slice_rows(kept, 1), scale});
  count += 1;
}

void run(const Threads& /*threads*/, const op::CgControl& op) {
  cg::Scalars scalars{};
  std::memcpy(&scalars, op.scalars.data, sizeof scalars);
  cg::control(op.phase, scalars, op.history.row<double>(0), op.limits);
  std::memcpy(op.scalars.data, &scalars, sizeof scalars);
}

}  // namespace hf::cpu
