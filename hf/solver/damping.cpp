#include "hf/solver/damping.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/tensor.hpp"

namespace hf {

Damping::Damping(const DampingOptions& options, double curvature_scale, DType dtype, DampingRule rule)
    : rule_(rule) {
  const double scale = curvature_scale > 0 && std::isfinite(curvature_scale) ? curvature_scale : 1;
  const double range = 1 / (epsilon(dtype) * epsilon(dtype));
  value_ = options.initial.value_or(scale / 10);
  // A bound that the user gave wins over the default value, and the value wins over a default bound.
  value_ =
      std::clamp(value_, options.minimum.value_or(0), options.maximum.value_or(largest_finite(DType::f64)));
  minimum_ = options.minimum.value_or(std::min(value_, scale / range));
  maximum_ = options.maximum.value_or(std::max(value_, std::min(scale * range, largest_finite(dtype))));
}

// Far out on a flat slope that diagonal is next to nothing, and only a huge damping gives a step of any use.
Damping Damping::on_own_scales(DampingOptions options, DampingRule rule) {
  if (!options.maximum)
    options.maximum = std::max({1e150, options.initial.value_or(0), options.minimum.value_or(0)});
  return {options, 1, DType::f64, rule};
}

void Damping::adapt(const StepEvidence& step) {
  // A step that fits its own sample's noise has a high ratio there, however low the damping.
  constexpr double clear_transfer = 0.25;
  // Here more damping would only shorten a step that is about right. If the poor ratio comes from rounding in
  // the loss or from a kink, shorter steps do no better, and the damping would climb without end.
  const bool is_damped_enough = step.damping_share > 0.75 && step.length > 0.5;
  if (step.length < 0.1) {
    raise_sharply();
  } else if (is_poor(step.reduction_ratio) || step.transfer < -clear_transfer) {
    if (!is_damped_enough) multiply_by(rule_.raise);
  } else if (step.reduction_ratio > rule_.good_ratio && step.transfer > clear_transfer &&
             step.damping_share >= rule_.least_share) {
    multiply_by(rule_.lower);
  }
}

void Damping::multiply_by(double factor) { value_ = std::clamp(value_ * factor, minimum_, maximum_); }

}  // namespace hf
