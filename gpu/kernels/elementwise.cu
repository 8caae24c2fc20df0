#include <cuda_fp16.h>

#include "gpu/device/launch.cuh"
#include "gpu/runtime/launchers.hpp"
#include "hf/core/ops/random_sign.hpp"

namespace hf::gpu {
namespace {

template <class T>
__global__ void fill(Grid<T> out, T value) {
  for_each_pack(out, [&](Place at) { out.store(at, [&](int) { return value; }); });
}

template <class T>
__global__ void random_signs(Grid<T> out, std::uint64_t seed) {
  for_each_pack(out, [&](Place at) {
    out.store(at, [&](int k) { return static_cast<T>(random_sign(seed, at.row * out.cols + at.col + k)); });
  });
}

template <class From, class To>
__global__ void copy(Grid<From> in, Grid<To> out, bool transpose) {
  for_each_pack(out, [&](Place at) {
    out.store(at, [&](int k) {
      if (k >= at.count) return To{0};
      const Arithmetic<From> value = transpose ? in(at.col + k, at.row) : in(at.row, at.col + k);
      return static_cast<To>(value);
    });
  });
}

template <class T>
__global__ void gather(Grid<T> in, Grid<std::int32_t> indices, Grid<T> out, Fault* fault) {
  for_each_pack(out, [&](Place at) {
    const std::int32_t index = indices(at.row, 0);
    if (index < 0 || index >= in.rows) return report(fault, at.row, index, in.rows);
    const Pack<T> x = in.load(at.in_row(index));
    out.store(at, [&](int k) { return x[k]; });
  });
}

template <class T>
__global__ void scale(Grid<T> in, Grid<T> out, double factor, Grid<double> scalar) {
  const auto both = static_cast<T>(factor * scalar.weight(0));
  for_each_pack(out, [&](Place at) {
    const Pack<T> x = in.load(at);
    out.store(at, [&](int k) { return both * x[k]; });
  });
}

template <class T>
__global__ void multiply(Grid<T> a, Grid<T> b, Grid<T> out) {
  for_each_pack(out, [&](Place at) {
    const Pack<T> x = a.load(at), y = b.load(at);
    out.store(at, [&](int k) { return x[k] * y[k]; });
  });
}

template <class T>
__global__ void add_bias(Grid<T> matrix, Grid<T> bias, Grid<T> slopes) {
  for_each_pack(matrix, [&](Place at) {
    const Pack<T> slope = slopes ? slopes.load(at) : make_pack<T>([](int) { return T{1}; });
    const Pack<T> x = load_biased(matrix, bias, at);
    matrix.store(at, [&](int k) { return x[k] * slope[k]; });
  });
}

template <class T>
__global__ void power(Grid<T> in, Grid<T> out, double shift, double exponent) {
  for_each_pack(out, [&](Place at) {
    const Pack<T> x = in.load(at);
    out.store(at, [&](int k) { return static_cast<T>(pow(x[k] + shift, exponent)); });
  });
}

template <class From, class To>
void launch_copy(Context& context, const op::Copy& op) {
  launch(context, over_packs<To>(op.out), copy<From, To>, op.in, op.out, op.transpose);
}

}  // namespace

void run(Context& context, const op::Fill& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.out), fill<T>, op.out, static_cast<T>(op.value));
  });
}

void run(Context& context, const op::RandomSigns& op) {
  with_real(op.out.dtype,
            [&]<class T>() { launch(context, over_packs<T>(op.out), random_signs<T>, op.out, op.seed); });
}

void run(Context& context, const op::Copy& op) {
  if (op.in.dtype == DType::i32) return launch_copy<std::int32_t, std::int32_t>(context, op);
  with_floating<__half>(op.in.dtype, [&]<class From>() {
    with_floating<__half>(op.out.dtype, [&]<class To>() { launch_copy<From, To>(context, op); });
  });
}

void run(Context& context, const op::Gather& op) {
  with_element(op.out.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.out), gather<T>, op.in, op.indices, op.out, context.bad_index());
  });
}

void run(Context& context, const op::Scale& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.out), scale<T>, op.in, op.out, op.factor, op.scalar);
  });
}

void run(Context& context, const op::Multiply& op) {
  with_real(op.out.dtype,
            [&]<class T>() { launch(context, over_packs<T>(op.out), multiply<T>, op.a, op.b, op.out); });
}

void run(Context& context, const op::AddBias& op) {
  with_real(op.matrix.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.matrix), add_bias<T>, op.matrix, op.bias, op.slopes);
  });
}

void run(Context& context, const op::Power& op) {
  with_real(op.out.dtype, [&]<class T>() {
    launch(context, over_packs<T>(op.out), power<T>, op.in, op.out, op.shift, op.exponent);
  });
}

}  // namespace hf::gpu
