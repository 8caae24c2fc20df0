#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"
#include "hf/core/ops/activation_terms.hpp"

namespace hf::gpu {
namespace {

template <class T, class Formula>
__global__ void activate(Grid<T> in, Grid<T> bias, Grid<T> out, Grid<T> slopes) {
  for_each_pack(out, [&](Place at) {
    const Pack<T> x = load_biased(in, bias, at);
    const Pack<T> y = make_pack<T>([&](int k) { return Formula::value(x[k]); });
    out.store(at, [&](int k) { return y[k]; });
    if (slopes) slopes.store(at, [&](int k) { return Formula::slope(y[k]); });
  });
}

template <class T, class Formula>
__global__ void activate_any(Formula rule, Grid<T> in, Grid<T> out, Grid<T> slopes,
                             Grid<T> second_derivatives) {
  for_each_pack(out, [&](Place at) {
    const Pack<T> x = in.load(at);
    formula::ActivationTerms<T> terms[pack_size<T>];
#pragma unroll
    for (int k = 0; k < pack_size<T>; ++k) terms[k] = rule.terms(x[k]);
    out.store(at, [&](int k) { return terms[k].value; });
    if (slopes) slopes.store(at, [&](int k) { return terms[k].slope; });
    if (second_derivatives) second_derivatives.store(at, [&](int k) { return terms[k].second_derivative; });
  });
}

template <class T, class Formula>
__global__ void apply_slopes(Grid<T> outputs, Grid<T> values) {
  for_each_pack(values, [&](Place at) {
    const Pack<T> y = outputs.load(at), x = values.load(at);
    values.store(at, [&](int k) { return x[k] * Formula::slope(y[k]); });
  });
}

}  // namespace

int built_architecture() {
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, activate<float, formula::Linear<float>>),
        "loading this build's code for the GPU");
  return built.ptxVersion;
}

void run(Context& context, const op::ApplySlopes& op) {
  with_real(op.values.dtype, [&]<class T>() {
    formula::with_formula<T>(op.kind, [&]<class Formula>(Formula) {
      launch(context, over_packs<T>(op.values), apply_slopes<T, Formula>, op.outputs, op.values);
    });
  });
}

void run(Context& context, const op::Activate& op) {
  with_real(op.in.dtype, [&]<class T>() {
    formula::with_formula<T>(op.kind, [&]<class Formula>(Formula) {
      launch(context, over_packs<T>(op.out), activate<T, Formula>, op.in, op.bias, op.out, op.slopes);
    });
  });
}

void run(Context& context, const op::ActivateAny& op) {
  with_real(op.in.dtype, [&]<class T>() {
    formula::with_terms<T>(op.kind, op.soft_lif, [&]<class Formula>(Formula rule) {
      launch(context, over_packs<T>(op.out), activate_any<T, Formula>, rule, op.in, op.out, op.slopes,
             op.second_derivatives);
    });
  });
}

}  // namespace hf::gpu
