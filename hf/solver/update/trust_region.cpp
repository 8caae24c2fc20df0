#include "hf/solver/update/trust_region.hpp"

#include <algorithm>
#include <cmath>

namespace hf {
namespace {

/// The factor on the damping when there is no ratio to go by: no part of a step helped, or it was too short
/// to measure.
constexpr double sharp_change = 10;

}  // namespace

Damping::Damping(const DampingOptions& options, double curvature_scale, DType dtype, DampingRule rule)
    : rule_(rule) {
  const double scale = curvature_scale > 0 && std::isfinite(curvature_scale) ? curvature_scale : 1;
  const double range = 1 / (epsilon(dtype) * epsilon(dtype));
  // A bound that the user gave wins over the default value, and the value wins over a default bound.
  value_ = std::clamp(options.initial.value_or(scale / 10), options.minimum.value_or(0),
                      options.maximum.value_or(largest_finite(DType::f64)));
  minimum_ = options.minimum.value_or(std::min(value_, scale / range));
  maximum_ = options.maximum.value_or(std::max(value_, std::min(scale * range, largest_finite(dtype))));
}

void Damping::adapt(const StepQuality& step) {
  // A step that fits the noise of its own batch has a high ratio there, however low the damping. So it must
  // also help on the next batch.
  constexpr double clear_transfer = StepQuality::clear_transfer;
  // Here more damping would only shorten a step that is about right. If the poor ratio comes from rounding in
  // the loss or from a kink, shorter steps do no better, and the damping would climb without end.
  const bool is_damped_enough = step.damping_share > 0.75 && step.length > 0.5;
  const bool is_poor = !(step.reduction_ratio >= rule_.poor_ratio),
             may_fall = step.reduction_ratio > rule_.good_ratio && step.damping_share >= rule_.least_share;
  if (step.length < 0.1) {
    multiply_by(sharp_change);
  } else if (step.is_of_minibatch && !is_poor && !std::isnan(step.transfer)) {
    // These batches cannot grow, so the damping must average their noise out, as a falling learning rate
    // does. Once steps only fit noise, their mean transfer is 0, and it rises slowly.
    constexpr double steady_transfer = 0.05;
    const double factor = std::exp2(steady_transfer - std::clamp(step.transfer, -1.0, 1.0));
    if (factor > 1 ? !is_damped_enough : may_fall) multiply_by(factor);
  } else if (is_poor || step.transfer < -clear_transfer) {
    if (!is_damped_enough) multiply_by(rule_.raise);
  } else if (may_fall && step.transfer > clear_transfer) {
    multiply_by(step.may_be_corrected ? rule_.lower_if_corrected : rule_.lower);
  }
}

void Damping::multiply_by(double factor) { value_ = std::clamp(value_ * factor, minimum_, maximum_); }

void Damping::archive(const Archive& state) {
  state("value", value_);
  state("minimum", minimum_);
  state("maximum", maximum_);
  state.require_sound("value", minimum_ <= value_ && value_ <= maximum_);
}

void TrustRegion::start(const std::function<double()>& curvature_scale) {
  DampingOptions options = settings_.damping;
  // A metric in place of the identity has the curvature's own scale. Far out on a flat slope that is next to
  // nothing, and only a huge damping gives a step of any use.
  if (!has_identity() && !options.maximum)
    options.maximum = std::max({1e150, options.initial.value_or(0), options.minimum.value_or(0)});
  damping_.emplace(options, has_identity() ? curvature_scale() : 1, model_.descent.dtype,
                   settings_.damping_rule);
}

void TrustRegion::impose() const {
  if (metric() != nullptr) metric()->set_damping(damping());
}

double TrustRegion::squared_length(const Tensor& step, std::optional<double> squared_norm) const {
  if (!has_identity()) return metric()->squared_length(step);
  return squared_norm ? *squared_norm : model_.vectors.squared_norm(step);
}

double TrustRegion::penalty(const Tensor& step, double squared_length) const {
  const bool has_both = metric() != nullptr && has_identity();
  return damping() * (squared_length + (has_both ? metric()->squared_length(step) : 0)) / 2;
}

// A step that is too short to measure means a minimum only if it was the curvature that kept it short.
std::optional<StopReason> TrustRegion::after_negligible_step(bool damping_dominates) {
  if (!model_.samples_gradient) {
    if (!damping_dominates || damping_->is_at_minimum()) return StopReason::converged;
    if (has_failed_) return StopReason::stalled;
  }
  damping_->multiply_by(1 / sharp_change);
  return std::nullopt;
}

std::optional<StopReason> TrustRegion::after_rejected_step() {
  if (damping_->is_at_maximum() && has_failed_) return StopReason::stalled;
  has_failed_ = true;
  damping_->multiply_by(sharp_change);
  return std::nullopt;
}

bool TrustRegion::reopen(StopReason stop) {
  if (metric() == nullptr || !metric()->refresh()) return false;
  if (stop == StopReason::stalled) damping_.reset();
  has_failed_ = false;
  return true;
}

void TrustRegion::archive(const Archive& state) {
  state("last_measurable_step_failed", has_failed_);
  if (metric() != nullptr) metric()->archive(state.within("metric"));
  if (!state.presence("damping", damping_, DampingOptions(), 1.0, model_.descent.dtype,
                      settings_.damping_rule))
    return;
  damping_->archive(state.within("damping"));
  if (state.reads()) impose();
}

}  // namespace hf
