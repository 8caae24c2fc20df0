#pragma once

// Every built-in activation as a function of its sum, written once for both backends. As in formulas.hpp,
// there are no branches beyond selects.

#include "hf/api/types.hpp"
#include "hf/core/ops/formulas.hpp"

namespace hf::formula {

/// f(x), f'(x) and f''(x)
template <class T>
struct ActivationTerms {
  T value;
  T slope;
  T second_derivative;
};

template <class T, class Formula>
struct FromOutput {
  HF_PORTABLE static ActivationTerms<T> terms(T x) {
    const T y = Formula::value(x);
    return {y, Formula::slope(y), Formula::second_derivative(y)};
  }
};

/// exp(-x^2)
template <class T>
struct Gaussian {
  HF_PORTABLE static ActivationTerms<T> terms(T x) {
    const T y = std::exp(-x * x), slope = -2 * (x * y);
    return {y, slope, -2 * (y + x * slope)};
  }
};

/// log(1 + e^x), in terms of e^-|x|, which cannot overflow.
template <class T>
struct Softplus {
  HF_PORTABLE static ActivationTerms<T> terms(T x) {
    const T odds = std::exp(-std::abs(x)), likely = 1 / (1 + odds), unlikely = odds * likely;
    return {(x < 0 ? T{0} : x) + std::log1p(odds), x < 0 ? unlikely : likely, likely * unlikely};
  }
};

template <class T>
struct Sine {
  // GCC would join sin(x) and cos(x) into one call, which it cannot vectorise.
  HF_PORTABLE static ActivationTerms<T> terms(T x) {
    const T y = std::sin(x), half = std::sin(x / 2);
    return {y, 1 - 2 * half * half, -y};
  }
};

/// x logistic(x)
template <class T>
struct Silu {
  HF_PORTABLE static ActivationTerms<T> terms(T x) {
    const ActivationTerms<T> softplus = Softplus<T>::terms(x);
    const T gate = softplus.slope, gate_slope = softplus.second_derivative;
    return {x * gate, gate + x * gate_slope, gate_slope * (2 + x * (1 - 2 * gate))};
  }
};

/// x times the standard normal distribution function of x.
template <class T>
struct Gelu {
  HF_PORTABLE static ActivationTerms<T> terms(T x) {
    constexpr auto root_of_half = static_cast<T>(0.70710678118654752),
                   peak = static_cast<T>(0.39894228040143268);
    const T gate = std::erfc(-root_of_half * x) / 2, density = peak * std::exp(-x * x / 2);
    return {x * gate, gate + x * density, 2 * density - x * (x * density)};
  }
};

/// amplitude / (tau_ref + tau_rc L), with L = log(1 + 1 / j) and j = sigma softplus(x / sigma).
template <class T>
struct SoftLifRate {
  T sigma, log_sigma, tau_rc, tau_ref, amplitude;

  HF_PORTABLE ActivationTerms<T> terms(T x) const {
    const T z = x / sigma;
    const ActivationTerms<T> softplus = Softplus<T>::terms(z);
    const T j = sigma * softplus.value, dj = softplus.slope;
    // Far below 0, j is sigma e^z and underflows, while the rate falls only as 1 / |z|.
    const bool is_tail = z < -40;
    const T log_term = std::log1p(is_tail ? j : 1 / j) - (is_tail ? log_sigma + z : T{0});
    const T growth = is_tail ? 1 / sigma : dj / j;  // Of log j.
    const T fall = growth / (1 + j);                // -L'
    const T fall_slope = fall * ((1 - dj) / sigma - growth - dj / (1 + j));
    const T period = tau_ref + tau_rc * log_term, rate = amplitude / period, share = tau_rc / period;
    return {rate, rate * share * fall, rate * share * (2 * share * fall * fall + fall_slope)};
  }
};

/// Calls `function(formula)` with the formula of any kind.
template <class T, class Function>
void with_terms(ActivationKind kind, const SoftLif& lif, Function&& function) {
  switch (kind) {
    case ActivationKind::gaussian: return function(Gaussian<T>{});
    case ActivationKind::softplus: return function(Softplus<T>{});
    case ActivationKind::sine: return function(Sine<T>{});
    case ActivationKind::silu: return function(Silu<T>{});
    case ActivationKind::gelu: return function(Gelu<T>{});
    case ActivationKind::soft_lif:
      return function(SoftLifRate<T>{static_cast<T>(lif.sigma), static_cast<T>(std::log(lif.sigma)),
                                     static_cast<T>(lif.tau_rc), static_cast<T>(lif.tau_ref),
                                     static_cast<T>(lif.amplitude)});
    default:
      return with_formula<T>(kind, [&]<class Formula>(Formula) { function(FromOutput<T, Formula>{}); });
  }
}

}  // namespace hf::formula
