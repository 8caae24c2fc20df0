#pragma once

#include "hf/solver/archive.hpp"
#include "hf/solver/options.hpp"

namespace hf {

/// The Levenberg-Marquardt rule, with the values of Martens 2010, section 4.1.
struct DampingRule {
  double good_ratio = 0.75, lower = 2.0 / 3;
  double poor_ratio = 0.25, raise = 1.5;
  /// Damping with a smaller share than this changes no step, so it is not lowered further.
  double least_share = 0;
};

/// What a step showed of the quadratic model.
struct StepEvidence {
  double reduction_ratio = 0;
  double length = 1;
  double damping_share = 0.5;  ///< Of the model's curvature along the step.
  double transfer = 1;  ///< The fall in cost on another sample of cases, over the fall on the step's own.
};

/// The multiple of the identity that is added to the curvature, so that steps stay where the quadratic model
/// can be trusted. It never leaves its bounds.
class Damping {
 public:
  /// `curvature_scale` is the size of the curvature that the defaults are relative to.
  Damping(const DampingOptions& options, double curvature_scale, DType dtype, DampingRule rule = {});

  /// For a damping that multiplies the curvature's own diagonal, in f64.
  static Damping on_own_scales(DampingOptions options, DampingRule rule);

  double value() const { return value_; }
  bool is_at_minimum() const { return value_ <= minimum_; }
  bool is_at_maximum() const { return value_ >= maximum_; }

  bool is_poor(double reduction_ratio) const { return !(reduction_ratio >= rule_.poor_ratio); }
  void adapt(const StepEvidence& step);

  // For when there is no ratio to go by: no part of the step helped, or it was too short to measure.
  void raise_sharply() { multiply_by(10); }
  void lower_sharply() { multiply_by(0.1); }

  void archive(const Archive& state) {
    state("value", value_);
    state("minimum", minimum_);
    state("maximum", maximum_);
    state.require_sound("value", minimum_ <= value_ && value_ <= maximum_);
  }

 private:
  void multiply_by(double factor);

  DampingRule rule_;
  double value_;
  double minimum_;
  double maximum_;
};

}  // namespace hf
