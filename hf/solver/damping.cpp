#include "hf/solver/damping.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/tensor.hpp"

namespace hf {

Damping::Damping(const DampingOptions& options, double curvature_scale, DType dtype) {
  const double scale = curvature_scale > 0 && std::isfinite(curvature_scale) ? curvature_scale : 1;
  const double range = 1 / (epsilon(dtype) * epsilon(dtype));
  value_ = options.initial.value_or(scale / 10);
  // A bound that the user gave wins over the default value, and the value wins over a default bound.
  value_ =
      std::clamp(value_, options.minimum.value_or(0), options.maximum.value_or(largest_finite(DType::f64)));
  minimum_ = options.minimum.value_or(std::min(value_, scale / range));
  maximum_ = options.maximum.value_or(std::max(value_, std::min(scale * range, largest_finite(dtype))));
}

void Damping::adapt(double reduction_ratio) {
  if (reduction_ratio > 0.75) {
    multiply_by(2.0 / 3);
  } else if (!(reduction_ratio >= 0.25)) {  // A NaN counts as a poor step.
    multiply_by(1.5);
  }
}

void Damping::multiply_by(double factor) { value_ = std::clamp(value_ * factor, minimum_, maximum_); }

}  // namespace hf
