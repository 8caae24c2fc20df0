#include "gpu/device/team.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

template <class T, class Formula, bool is_scaled>
__global__ void __launch_bounds__(largest_team)
    pointwise_loss(Grid<T> outputs, Grid<T> targets, Grid<T> weights, Grid<T> losses, Grid<T> gradient,
                   Grid<T> curvature, Grid<T> scales, Formula rule) {
  for_each_row(outputs.rows, [&](Team team) {
    double loss = 0;
    team.for_each_pack(outputs, [&](Place at) {
      const Pack<T> y = outputs.load(at), t = targets.load(at);
      Pack<T> value, first, second;
#pragma unroll
      for (int k = 0; k < pack_size<T>; ++k) {
        formula::masked_terms(rule, y[k], t[k]).unpack(value[k], first[k], second[k]);
      }
      if constexpr (is_scaled) {
        const Pack<T> scale = scales.load(at);
        const auto scaled = [&](const Pack<T>& x) {
          return make_pack<T>([&](int k) { return scale[k] * x[k]; });
        };
        value = scaled(value);
        first = scaled(first);
        second = scaled(second);
      }
      loss += sum_lanes<T, double>(at, [&](int k) { return static_cast<double>(value[k]); });
      const T weight = weights.weight(at.row);
      if (gradient) gradient.store(at, [&](int k) { return weight * first[k]; });
      if (curvature) curvature.store(at, [&](int k) { return weight * second[k]; });
    });
    loss = team.sum(loss);
    if (team.is_leader()) losses.store_one(team.row, 0, static_cast<T>(loss));
  });
}

}  // namespace

void run(Context& context, const op::PointwiseLoss& op) {
  with_real(op.outputs.dtype, [&]<class T>() {
    formula::with_formula<T>(op.rule, [&]<class Formula>(Formula rule) {
      launch(context, over_rows<T>(op.outputs.rows, op.outputs.cols),
             op.scales ? pointwise_loss<T, Formula, true> : pointwise_loss<T, Formula, false>, op.outputs,
             op.targets, op.weights, op.losses, op.gradient, op.curvature, op.scales, rule);
    });
  });
}

}  // namespace hf::gpu
