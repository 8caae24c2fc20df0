#pragma once

#include "hf/core/ops/activation_terms.hpp"

namespace hf::gpu {

/// Chooses its formula while it runs. That costs little beside a product, and saves a kernel for each.
template <class T>
struct AnyActivation {
  ActivationKind kind;

  /// Returns `use(the formula)`, for a kind that has its slope in its output.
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

  /// The same with the formula of activation_terms.hpp, for any kind without constants.
  template <class Use>
  __device__ auto apply_terms(Use use) const {
    switch (kind) {
      case ActivationKind::gaussian: return use(formula::Gaussian<T>{});
      case ActivationKind::softplus: return use(formula::Softplus<T>{});
      case ActivationKind::sine: return use(formula::Sine<T>{});
      case ActivationKind::silu: return use(formula::Silu<T>{});
      case ActivationKind::gelu: return use(formula::Gelu<T>{});
      default: return apply([&](auto f) { return use(formula::FromOutput<T, decltype(f)>{}); });
    }
  }

  __device__ T value(T x) const {
    return apply([=](auto f) { return f.value(x); });
  }
  __device__ T slope(T y) const {
    return apply([=](auto f) { return f.slope(y); });
  }
};

}  // namespace hf::gpu
