#pragma once

#include "hf/solver/options.hpp"

namespace hf {

/// The multiple of the identity that is added to the curvature, so that steps stay where the quadratic model
/// can be trusted. It never leaves its bounds.
class Damping {
 public:
  /// `curvature_scale` is the size of the curvature that the defaults are relative to.
  Damping(const DampingOptions& options, double curvature_scale, DType dtype);

  double value() const { return value_; }
  bool is_at_minimum() const { return value_ <= minimum_; }
  bool is_at_maximum() const { return value_ >= maximum_; }

  /// The Levenberg-Marquardt rule of Martens 2010, section 4.1.
  void adapt(double reduction_ratio);

  // For when there is no ratio to go by: no part of the step helped, or it was too short to measure.
  void raise_sharply() { multiply_by(10); }
  void lower_sharply() { multiply_by(0.1); }

 private:
  void multiply_by(double factor);

  double value_;
  double minimum_;
  double maximum_;
};

}  // namespace hf
