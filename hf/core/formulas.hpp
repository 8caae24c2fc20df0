#pragma once

// The built-in activations and element-wise losses, written once for both backends.
// They have no branches beyond selects, so that the CPU compiler can vectorise them.

#include <cmath>

#include "hf/core/portable.hpp"

namespace hf {

enum class ActivationKind { linear, tanh, logistic, relu, exponential };
enum class PointwiseLossKind { squared, logistic };

namespace formula {

// An activation gives its value at x, and its slope from that value y.

template <class T>
struct Linear {
  HF_PORTABLE static T value(T x) { return x; }
  HF_PORTABLE static T slope(T /*y*/) { return 1; }
};

template <class T>
struct Tanh {
  HF_PORTABLE static T value(T x) { return std::tanh(x); }
  HF_PORTABLE static T slope(T y) { return 1 - y * y; }
};

template <class T>
struct Logistic {
  HF_PORTABLE static T value(T x) { return 1 / (1 + std::exp(-x)); }
  HF_PORTABLE static T slope(T y) { return y * (1 - y); }
};

template <class T>
struct Relu {
  // In this order a NaN passes through, so that a diverged net cannot look healthy.
  HF_PORTABLE static T value(T x) { return x < 0 ? T{0} : x; }
  HF_PORTABLE static T slope(T y) { return y > 0 ? T{1} : T{0}; }
};

template <class T>
struct Exponential {
  HF_PORTABLE static T value(T x) { return std::exp(x); }
  HF_PORTABLE static T slope(T y) { return y; }
};

/// A loss and its first two derivatives with respect to one output.
template <class T>
struct LossTerms {
  T value;
  T gradient;
  T curvature;

  HF_PORTABLE void unpack(T& to_value, T& to_gradient, T& to_curvature) const {
    to_value = value;
    to_gradient = gradient;
    to_curvature = curvature;
  }
};

template <class T>
struct SquaredLoss {
  HF_PORTABLE static LossTerms<T> terms(T output, T target) {
    const T error = output - target;
    return {error / 2 * error, error, 1};
  }
};

/// Cross-entropy at the logit z: log(1 + e^z) - t z. It is written in terms of e^-|z| and the less likely
/// outcome, so that it neither overflows nor cancels when the net is confident.
template <class T>
struct LogisticLoss {
  HF_PORTABLE static LossTerms<T> terms(T logit, T target) {
    const T odds = std::exp(-std::abs(logit));
    const T unlikely = odds / (1 + odds);
    const T unlikely_target = logit < 0 ? target : 1 - target;
    const T excess = unlikely - unlikely_target;
    return {unlikely_target * std::abs(logit) + std::log1p(odds), logit < 0 ? excess : -excess,
            unlikely * (1 - unlikely)};
  }
};

/// A NaN target adds nothing, whatever the output.
template <class Loss, class T>
HF_PORTABLE LossTerms<T> masked_terms(T output, T target) {
  const LossTerms<T> terms = Loss::terms(output, target);
  const bool missing = std::isnan(target);
  return {missing ? T{0} : terms.value, missing ? T{0} : terms.gradient, missing ? T{0} : terms.curvature};
}

/// Calls `function(Formula{})` with the formula of that kind.
template <class T, class Function>
void with_formula(ActivationKind kind, Function&& function) {
  switch (kind) {
    case ActivationKind::linear: return function(Linear<T>{});
    case ActivationKind::tanh: return function(Tanh<T>{});
    case ActivationKind::logistic: return function(Logistic<T>{});
    case ActivationKind::relu: return function(Relu<T>{});
    case ActivationKind::exponential: return function(Exponential<T>{});
  }
}

template <class T, class Function>
void with_formula(PointwiseLossKind kind, Function&& function) {
  switch (kind) {
    case PointwiseLossKind::squared: return function(SquaredLoss<T>{});
    case PointwiseLossKind::logistic: return function(LogisticLoss<T>{});
  }
}

}  // namespace formula
}  // namespace hf
