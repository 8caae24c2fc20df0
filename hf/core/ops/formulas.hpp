#pragma once

// The built-in activations and element-wise losses, written once for both backends.
// They have no branches beyond selects, so that the CPU compiler can vectorise them.

#include <cmath>

#include "hf/core/base/portable.hpp"

namespace hf {

enum class ActivationKind {
  linear,
  tanh,
  logistic,
  relu,
  exponential,
  // These are in activation_terms.hpp.
  gaussian,
  softplus,
  sine,
  silu,
  gelu,
  soft_lif,
};

/// For these, a sweep need not store slopes. Scans take no others.
constexpr bool has_slope_in_output(ActivationKind kind) { return kind <= ActivationKind::exponential; }

/// Huber's loss and the absolute error are straight away from their targets, where the curvature is 0.
enum class LossCurvatureKind {
  exact,
  /// That of the flattest parabola that touches the loss and stays above it, as in iteratively reweighted
  /// least squares.
  bound,
};

struct PointwiseLossRule {
  enum class Kind { squared, logistic, huber, absolute };

  Kind kind = Kind::squared;
  double delta = 1;  ///< Where Huber's loss becomes straight.
  LossCurvatureKind curvature = LossCurvatureKind::bound;
};

namespace formula {

// An activation gives its value at x, and from that value y its slope and its second derivative.

template <class T>
struct Linear {
  HF_PORTABLE static T value(T x) { return x; }
  HF_PORTABLE static T slope(T /*y*/) { return 1; }
  HF_PORTABLE static T second_derivative(T /*y*/) { return 0; }
};

template <class T>
struct Tanh {
  HF_PORTABLE static T value(T x) { return std::tanh(x); }
  HF_PORTABLE static T slope(T y) { return 1 - y * y; }
  HF_PORTABLE static T second_derivative(T y) { return -2 * y * slope(y); }
};

template <class T>
struct Logistic {
  HF_PORTABLE static T value(T x) { return 1 / (1 + std::exp(-x)); }
  HF_PORTABLE static T slope(T y) { return y * (1 - y); }
  HF_PORTABLE static T second_derivative(T y) { return (1 - 2 * y) * slope(y); }
};

template <class T>
struct Relu {
  // In this order a NaN passes through, so that a diverged net cannot look healthy.
  HF_PORTABLE static T value(T x) { return x < 0 ? T{0} : x; }
  HF_PORTABLE static T slope(T y) { return y > 0 ? T{1} : T{0}; }
  HF_PORTABLE static T second_derivative(T /*y*/) { return 0; }
};

template <class T>
struct Exponential {
  HF_PORTABLE static T value(T x) { return std::exp(x); }
  HF_PORTABLE static T slope(T y) { return y; }
  HF_PORTABLE static T second_derivative(T y) { return y; }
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

template <class T>
struct HuberLoss {
  T delta;
  bool is_bound;

  HF_PORTABLE LossTerms<T> terms(T output, T target) const {
    const T error = output - target, size = std::abs(error);
    const bool is_far = size > delta;
    const T slope = is_far ? std::copysign(delta, error) : error;
    return {slope * (error - slope / 2), slope, !is_far ? T{1} : is_bound ? delta / size : T{0}};
  }
};

template <class T>
struct AbsoluteLoss {
  bool is_bound;

  // The bound grows without limit near the target, so it stops at that of an error which is small beside 1,
  // the size that a net's numbers should have.
  HF_PORTABLE LossTerms<T> terms(T output, T target) const {
    constexpr auto small_error = static_cast<T>(1e-3);
    const T error = output - target, size = std::abs(error);
    return {size, size > 0 ? std::copysign(T{1}, error) : error,
            is_bound ? 1 / (size < small_error ? small_error : size) : T{0}};
  }
};

/// A NaN target adds nothing, whatever the output.
template <class Loss, class T>
HF_PORTABLE LossTerms<T> masked_terms(const Loss& loss, T output, T target) {
  const LossTerms<T> terms = loss.terms(output, target);
  const bool missing = std::isnan(target);
  return {missing ? T{0} : terms.value, missing ? T{0} : terms.gradient, missing ? T{0} : terms.curvature};
}

/// Calls `function(Formula{})` with the formula of that kind, which has its slope in its output.
template <class T, class Function>
void with_formula(ActivationKind kind, Function&& function) {
  switch (kind) {
    case ActivationKind::linear: return function(Linear<T>{});
    case ActivationKind::tanh: return function(Tanh<T>{});
    case ActivationKind::logistic: return function(Logistic<T>{});
    case ActivationKind::relu: return function(Relu<T>{});
    case ActivationKind::exponential: return function(Exponential<T>{});
    default: return;
  }
}

template <class T, class Function>
void with_formula(const PointwiseLossRule& rule, Function&& function) {
  using Kind = PointwiseLossRule::Kind;
  const bool is_bound = rule.curvature == LossCurvatureKind::bound;
  switch (rule.kind) {
    case Kind::squared: return function(SquaredLoss<T>{});
    case Kind::logistic: return function(LogisticLoss<T>{});
    case Kind::huber: return function(HuberLoss<T>{static_cast<T>(rule.delta), is_bound});
    case Kind::absolute: return function(AbsoluteLoss<T>{is_bound});
  }
}

}  // namespace formula
}  // namespace hf
