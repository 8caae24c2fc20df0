#pragma once

#include "hf/core/ops/formulas.hpp"

namespace hf::gpu {

/// Chooses its formula while it runs. That costs little beside a product, and saves a kernel for each.
template <class T>
struct AnyActivation {
  ActivationKind kind;

  /// Returns `use(the formula)`.
  template <class Use>
  __device__ auto apply(Use use) const {
    switch (kind) {
      case ActivationKind::linear: return use(formula::Linear<T>{});
      case ActivationKind::tanh: return use(formula::Tanh<T>{});
      case ActivationKind::logistic: return use(formula::Logistic<T>{});
      case ActivationKind::relu: return use(formula::Relu<T>{});
      case ActivationKind::exponential: return use(formula::Exponential<T>{});
      default: break;
    }
    __builtin_unreachable();
  }

  __device__ T value(T x) const {
    return apply([=](auto f) { return f.value(x); });
  }
  __device__ T slope(T y) const {
    return apply([=](auto f) { return f.slope(y); });
  }
};

}  // namespace hf::gpu
