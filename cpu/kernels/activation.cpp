#include "cpu/routines.hpp"
#include "cpu/vector.hpp"
#include "hf/core/ops/activation_terms.hpp"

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

template <class T, class Formula>
[[gnu::flatten]] void activate_any(const op::ActivateAny& op, const Formula formula, Segment segment) {
  for_strips<T>(segment, [&](Segment at) {
    Strip<T> y = biased_strip<T>(op.in, {}, at);
    if (op.slopes || op.second_derivatives) {
      Strip<T> slopes, second_derivatives;
      // As in loss.cpp, the struct must be no local of the loop.
      const auto expand = [&](Index j) {
        const auto [value, slope, second_derivative] = formula.terms(y[j]);
        y[j] = value;
        slopes[j] = slope;
        second_derivatives[j] = second_derivative;
      };
#pragma omp simd
      for (Index j = 0; j < y.padded_size(); ++j) expand(j);
      if (op.slopes) store<T>(op.slopes, at, [&](Index j) { return slopes[j]; });
      if (op.second_derivatives)
        store<T>(op.second_derivatives, at, [&](Index j) { return second_derivatives[j]; });
    } else {
      y.apply([&](T x) { return formula.terms(x).value; });
    }
    store<T>(op.out, at, [&](Index j) { return y[j]; });
  });
}

}  // namespace

void run(const Threads& threads, const op::ActivateAny& op) {
  with_real(op.in.dtype, [&]<class T>() {
    formula::with_terms<T>(op.kind, op.soft_lif, [&](const auto& formula) {
      threads.for_segments(
          op.out, [&](Segment segment) { activate_any<T>(op, formula, segment); }, 2 * transcendental_cost);
    });
  });
}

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
