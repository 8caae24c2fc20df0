#include "hf/solver/hessian_free.hpp"

#include <cmath>

namespace hf {

HessianFree::HessianFree(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
                         const TrainOptions& options)
    : backend_(backend),
      objective_(objective),
      parameters_(parameters),
      mask_(mask),
      options_(options),
      weight_decay_(options.weight_decay.value_or(0)),
      vectors_(backend),
      descent_(Buffer::like(backend, parameters)),
      preconditioner_(options.preconditioner == Preconditioner::diagonal
                          ? std::make_unique<DiagonalPreconditioner>(backend, parameters)
                          : nullptr),
      cg_(backend, {&objective.curvature(), preconditioner_.get(), descent_, mask}, options.cg),
      search_(backend, objective, parameters, weight_decay_) {}

HessianFree::Outcome HessianFree::update(Index number) {
  objective_.choose_batches(options_.seed, number);
  const Cost before = compute_descent();
  Update record{.number = number, .loss = before.loss, .products = products_};
  const double squared_gradient = vectors_.squared_norm(descent_);
  if (!std::isfinite(before.total) || !std::isfinite(squared_gradient))
    return {record, StopReason::not_finite};
  if (squared_gradient == 0) {
    return {record, objective_.samples_gradient() ? std::nullopt : std::optional(StopReason::converged)};
  }

  objective_.linearize(parameters_);
  if (!damping_) choose_first_damping(squared_gradient);
  record.damping = damping_->value();
  objective_.set_damping(record.damping);
  // Weight decay's curvature is a multiple of the identity too.
  const double shift = record.damping + weight_decay_;
  if (preconditioner_) preconditioner_->invert(shift);
  const CgResult solution = cg_.solve(shift);
  record.products = products_ += solution.products;
  record.cg_steps = solution.last().step;
  record.cg_exit = solution.exit;

  const std::optional<StopReason> stop = take_step(solution, before, record);
  return {record, stop};
}

Cost HessianFree::compute_descent() {
  const double loss =
      objective_.gradient(parameters_, descent_, preconditioner_ ? preconditioner_->squares() : Tensor{});
  backend_.run(op::Scale{descent_, descent_, -1});
  if (weight_decay_ > 0) backend_.run(op::Scale{parameters_, op::add_to(descent_), -weight_decay_});
  if (mask_) backend_.run(op::Multiply{descent_, mask_, descent_});
  return search_.cost_at(parameters_, loss);
}

// The curvature along the gradient, g'Gg / g'g, gives damping a scale that follows the data's units.
void HessianFree::choose_first_damping(double squared_gradient) {
  const Buffer direction = Buffer::like(backend_, descent_), product = Buffer::like(backend_, descent_);
  backend_.run(op::Scale{descent_, direction, 1 / std::sqrt(squared_gradient)});
  objective_.curvature().apply(direction, product);
  ++products_;
  damping_.emplace(options_.damping, vectors_.dot(direction, product), parameters_.dtype);
}

std::optional<StopReason> HessianFree::take_step(const CgResult& solution, const Cost& before,
                                                 Update& record) {
  const Trial whole = search_.backtrack(solution.iterates, before);
  const Tensor& step = whole.iterate.x;
  const double slope = -vectors_.dot(descent_, step);
  const double squared_step = vectors_.squared_norm(step);
  // phi is the damped model g'p + p'(G + damping (I + D))p / 2. The ratio judges the model without its
  // damping.
  const double damping_term = record.damping * (squared_step + objective_.own_damping_form(step)) / 2;
  const double predicted_fall = damping_term - whole.iterate.phi;
  const Trial taken = search_.line_search(whole, before, slope);

  const double rounding = 2 * epsilon(parameters_.dtype);
  const bool is_negligible =
      whole.iterate.phi < 0 && (predicted_fall <= rounding * std::abs(before.total) ||
                                squared_step <= rounding * rounding * vectors_.squared_norm(parameters_));
  if (taken.length > 0) backend_.run(op::Scale{step, op::add_to(parameters_), taken.length});
  record.loss = taken.cost.loss;
  record.reduction_ratio = predicted_fall > 0 ? (before.total - whole.cost.total) / predicted_fall : 0;
  record.chosen_cg_step = whole.iterate.step;
  record.step_length = taken.length;

  if (is_negligible || taken.length == 0) cg_.forget_solution();
  // phi - slope is the model's whole quadratic term, of which the damping's is a part.
  if (is_negligible) return after_negligible_step(2 * damping_term > whole.iterate.phi - slope);
  if (taken.length == 0) return after_rejected_step();
  last_measurable_step_failed_ = false;
  damping_->adapt(record.reduction_ratio);
  return std::nullopt;
}

// A step too short to measure means a minimum only if it was the curvature that kept it short.
std::optional<StopReason> HessianFree::after_negligible_step(bool damping_dominates) {
  const bool may_stop = !objective_.samples_gradient();
  if (may_stop && (!damping_dominates || damping_->is_at_minimum())) return StopReason::converged;
  if (may_stop && last_measurable_step_failed_) return StopReason::stalled;
  damping_->lower_sharply();
  return std::nullopt;
}

std::optional<StopReason> HessianFree::after_rejected_step() {
  if (damping_->is_at_maximum() && last_measurable_step_failed_) return StopReason::stalled;
  last_measurable_step_failed_ = true;
  damping_->raise_sharply();
  return std::nullopt;
}

}  // namespace hf
