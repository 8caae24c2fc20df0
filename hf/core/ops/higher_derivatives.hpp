#pragma once

// The smooth activations with their first five derivatives: a jet of the fourth order needs one more for its
// slopes. As in formulas.hpp, there are no branches beyond selects.

#include "hf/core/ops/activation_terms.hpp"

namespace hf::formula {

template <class T>
struct Derivatives {
  T f0, f1, f2, f3, f4, f5;
};

constexpr bool has_higher_derivatives(ActivationKind kind) {
  return kind != ActivationKind::relu && kind != ActivationKind::soft_lif;
}

/// Of x g(x), by Leibniz's rule.
template <class T>
HF_PORTABLE Derivatives<T> gated(T x, const Derivatives<T>& g) {
  return {x * g.f0,           x * g.f1 + g.f0, x * g.f2 + 2 * g.f1, x * g.f3 + 3 * g.f2, x * g.f4 + 4 * g.f3,
          x * g.f5 + 5 * g.f4};
}

/// Of a function with that value, whose first derivative is g.
template <class T>
HF_PORTABLE Derivatives<T> integrated(T value, const Derivatives<T>& g) {
  return {value, g.f0, g.f1, g.f2, g.f3, g.f4};
}

/// Of peak * exp(-a x^2 / 2), by the recurrence of Hermite's polynomials.
template <class T>
HF_PORTABLE Derivatives<T> bell(T x, T a, T peak) {
  const T f0 = peak * std::exp(-a * x * x / 2), f1 = -a * x * f0, f2 = -a * (x * f1 + f0),
          f3 = -a * (x * f2 + 2 * f1), f4 = -a * (x * f3 + 3 * f2);
  return {f0, f1, f2, f3, f4, -a * (x * f4 + 4 * f3)};
}

template <ActivationKind kind, class T>
HF_PORTABLE Derivatives<T> derivatives_of(T x) {
  using enum ActivationKind;
  if constexpr (kind == tanh) {
    const T t = std::tanh(x), s = t * t, p = 1 - s;
    return {t, p, -2 * t * p, p * (6 * s - 2), t * p * (16 - 24 * s), p * (16 - 120 * s * p)};
  } else if constexpr (kind == logistic) {
    const ActivationTerms<T> terms = Softplus<T>::terms(x);
    const T q = terms.second_derivative, m = 1 - 2 * terms.slope;
    return {terms.slope, q, q * m, q * (1 - 6 * q), q * m * (1 - 12 * q), q * (1 - 30 * q * (1 - 4 * q))};
  } else if constexpr (kind == sine) {
    const ActivationTerms<T> terms = Sine<T>::terms(x);
    return {terms.value, terms.slope, -terms.value, -terms.slope, terms.value, terms.slope};
  } else if constexpr (kind == exponential) {
    const T y = std::exp(x);
    return {y, y, y, y, y, y};
  } else if constexpr (kind == gaussian) {
    return bell<T>(x, 2, 1);
  } else if constexpr (kind == softplus) {
    return integrated(Softplus<T>::terms(x).value, derivatives_of<logistic>(x));
  } else if constexpr (kind == silu) {
    return gated(x, derivatives_of<logistic>(x));
  } else if constexpr (kind == gelu) {
    constexpr auto root_of_half = static_cast<T>(0.70710678118654752),
                   peak = static_cast<T>(0.39894228040143268);
    return gated(x, integrated(std::erfc(-root_of_half * x) / 2, bell<T>(x, 1, peak)));
  } else {
    return {x, 1, 0, 0, 0, 0};
  }
}

/// Calls `function.operator()<kind>()`, for a kind that has them.
template <class Function>
void with_smooth_kind(ActivationKind kind, Function&& function) {
  using enum ActivationKind;
  switch (kind) {
    case tanh: return function.template operator()<tanh>();
    case logistic: return function.template operator()<logistic>();
    case exponential: return function.template operator()<exponential>();
    case gaussian: return function.template operator()<gaussian>();
    case softplus: return function.template operator()<softplus>();
    case sine: return function.template operator()<sine>();
    case silu: return function.template operator()<silu>();
    case gelu: return function.template operator()<gelu>();
    default: return function.template operator()<linear>();
  }
}

}  // namespace hf::formula
