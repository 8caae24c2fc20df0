#include "cpu/kernels.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {
namespace {

template <class T, class Formula>
void activate(const op::Activate& op, Segment segment) {
  for_strips<T>(segment, [&](Segment at) {
    Strip<T> y = biased_strip<T>(op.in, op.bias, at);
    y.apply([](T x) { return Formula::value(x); });
    store<T>(op.out, at, [&](Index j) { return y[j]; });
    if (op.slopes) store<T>(op.slopes, at, [&](Index j) { return Formula::slope(y[j]); });
  });
}

}  // namespace

void run(const Threads& threads, const op::Activate& op) {
  with_real(op.in.dtype, [&]<class T>() {
    formula::with_formula<T>(op.kind, [&]<class Formula>(Formula) {
      threads.for_segments(
          op.out, [&](Segment segment) { activate<T, Formula>(op, segment); }, transcendental_cost);
    });
  });
}

void run(const Threads& threads, const op::ApplySlopes& op) {
  with_real(op.values.dtype, [&]<class T>() {
    formula::with_formula<T>(op.kind, [&]<class Formula>(Formula) {
      threads.for_segments(op.values, [&](Segment at) {
        store<T>(op.values, at, [values = at.of<T>(op.values), y = at.of<T>(op.outputs)](Index j) {
          return values[j] * Formula::slope(y[j]);
        });
      });
    });
  });
}

}  // namespace hf::cpu
