#pragma once

#include "hf/solver/update/step_solver.hpp"

namespace hf {

/// What a step showed of the quadratic model.
struct StepQuality {
  /// A step that transfers less has mostly fitted the noise of its own batch.
  static constexpr double clear_transfer = 0.25;

  double reduction_ratio = 0;  ///< The fall in the cost, over the fall that the undamped model predicted.
  double length = 1;           ///< The share of the step that the line search took.
  double damping_share = 0.5;  ///< Of the damped model's curvature along the step.
  double transfer = 1;         ///< The fall in the cost on another batch, over the fall on the step's own.
  bool may_be_corrected = false;
  bool is_of_minibatch = false;  ///< Whether its batch was one of many whose size the solver does not choose.
};

/// Levenberg and Marquardt's lambda, which never leaves its bounds.
class Damping {
 public:
  /// `curvature_scale` is the size of the curvature that the defaults are relative to.
  Damping(const DampingOptions& options, double curvature_scale, DType dtype, DampingRule rule = {});

  double value() const { return value_; }
  bool is_at_minimum() const { return value_ <= minimum_; }
  bool is_at_maximum() const { return value_ >= maximum_; }

  void adapt(const StepQuality& step);
  void multiply_by(double factor);
  void archive(const Archive& state);

 private:
  DampingRule rule_;
  double value_, minimum_, maximum_;
};

/// Keeps steps where the quadratic model can be trusted. It adds a penalty lambda p'Mp / 2 to the model,
/// which bounds the step's length as a trust region's radius would (More, "The Levenberg-Marquardt algorithm:
/// implementation and theory", 1978). M is the identity, the objective's DampingMetric, or their sum.
class TrustRegion {
 public:
  /// Both must outlive it.
  TrustRegion(const QuadraticModel& model, const SolverSettings& settings)
      : model_(model), settings_(settings) {}

  bool has_damping() const { return damping_.has_value(); }
  /// Chooses the first damping. `curvature_scale` is only called if the damping needs a scale.
  void start(const std::function<double()>& curvature_scale);
  /// Tells the objective's metric of the present damping.
  void impose() const;

  double damping() const { return damping_->value(); }
  /// The multiple of the identity in lambda M.
  double shift() const { return has_identity() ? damping() : 0; }
  /// In the norm that the damping bounds. A caller that knows p'p may spare a wait for the backend.
  double squared_length(const Tensor& step, std::optional<double> squared_norm = {}) const;
  /// lambda p'Mp / 2, for a step whose squared length is known.
  double penalty(const Tensor& step, double squared_length) const;

  // One of these follows each step. They return a reason if further updates cannot help.
  void after_accepted_step() { has_failed_ = false; }
  std::optional<StopReason> after_negligible_step(bool damping_dominates);
  std::optional<StopReason> after_rejected_step();

  bool is_poor(const StepQuality& step) const {
    return !(step.reduction_ratio >= settings_.damping_rule.poor_ratio);
  }
  /// For an accepted step, once its quality is known.
  void adapt(const StepQuality& step) { damping_->adapt(step); }

  void multiply_damping(double factor) {
    if (damping_) damping_->multiply_by(factor);
  }

  /// Before the run stops for that reason, this refreshes the metric. Returns whether the run should go on,
  /// since a stale metric may have been the cause.
  bool reopen(StopReason stop);

  void archive(const Archive& state);

 private:
  DampingMetric* metric() const { return model_.linearization.metric; }
  bool has_identity() const { return metric() == nullptr || !metric()->replaces_identity(); }

  const QuadraticModel& model_;
  const SolverSettings& settings_;
  std::optional<Damping> damping_;
  bool has_failed_ = false;  ///< Whether the last step that was long enough to measure was rejected.
};

}  // namespace hf
