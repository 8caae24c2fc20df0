#include "cpu/routines.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {
namespace {

template <class T, class Formula>
[[gnu::flatten]] void score_row(const op::PointwiseLoss& op, const Formula rule, Index row) {
  const T weight = weight_of<T>(op.weights, row);
  double loss = 0;
  for_strips<T>({row, 0, op.outputs.cols}, [&](Segment at) {
    const Strip<T> outputs = biased_strip<T>(op.outputs, {}, at);
    const Strip<T> targets = biased_strip<T>(op.targets, {}, at);
    Strip<T> values, gradient, curvature;
    // GCC vectorises the loop only if the formula is inlined, and its struct is no local of the loop itself.
    const auto score = [&](Index j) {
      formula::masked_terms(rule, outputs[j], targets[j]).unpack(values[j], gradient[j], curvature[j]);
    };
#pragma omp simd
    for (Index j = 0; j < outputs.padded_size(); ++j) score(j);
    if (op.scales) {
      const T* scales = at.of<T>(op.scales);
      for (Strip<T>* terms : {&values, &gradient, &curvature}) {
        for (Index j = 0; j < at.size; ++j) (*terms)[j] *= scales[j];
      }
    }
    loss += sum(at.size, [&](Index j) { return values[j]; });
    if (op.gradient) store<T>(op.gradient, at, [&](Index j) { return weight * gradient[j]; });
    if (op.curvature) store<T>(op.curvature, at, [&](Index j) { return weight * curvature[j]; });
  });
  store_one(op.losses, row, 0, loss);
}

}  // namespace

void run(const Threads& threads, const op::PointwiseLoss& op) {
  with_real(op.outputs.dtype, [&]<class T>() {
    formula::with_formula<T>(op.rule, [&](const auto& rule) {
      threads.for_rows(op.outputs.rows, op.outputs.cols * transcendental_cost,
                       [&](Index row) { score_row<T>(op, rule, row); });
    });
  });
}

}  // namespace hf::cpu
