#include "hf/solver/update/hessian_free.hpp"

#include <cmath>
#include <utility>

namespace hf {

HessianFree::HessianFree(Objective& objective, const Variables& variables, const SolverSettings& settings)
    : objective_(objective),
      variables_(variables),
      shape_(objective.shape()),
      settings_(settings),
      model_(variables),
      decay_(shape_, settings_),
      region_(model_, settings_),
      search_(variables, objective, decay_),
      own_step_(variables.make_vector()) {
  resize_curvature_batch(settings.batches.curvature);
}

UpdateOutcome HessianFree::update(Index number) {
  objective_.choose_batches(settings_.seed, number);
  Cost present = compute_gradient();
  Update record{.number = number, .loss = present.loss};
  const auto outcome = [&](std::optional<StopReason> stop) {
    record.products = model_.products;
    record.weight_decay = decay_.value();
    return UpdateOutcome{record, stop};
  };
  const double squared_gradient = model_.vectors.squared_norm(model_.descent);
  if (!std::isfinite(present.total) || !std::isfinite(squared_gradient))
    return outcome(StopReason::not_finite);
  if (squared_gradient == 0)
    return outcome(settings_.samples_gradient ? std::nullopt : std::optional(StopReason::converged));

  objective_.linearize(variables_.values);
  // The curvature along the gradient, g'Gg / g'g, gives the damping a scale that follows the data's units.
  if (!region_.has_damping())
    region_.start([&] { return curvature_along(model_.descent, 1 / std::sqrt(squared_gradient)); });
  if (last_step_) judge(*std::exchange(last_step_, std::nullopt), present, number);
  region_.impose();
  record.damping = region_.damping();
  record.curvature_batch = batch_.cases;
  solver_->prepare(number, shift());

  decay_.count_update();
  if (decay_.is_review_due() && review_weight_decay(present) == WeightDecay::Verdict::has_settled)
    return outcome(StopReason::converged);

  const std::optional<StopReason> stop = take_step(solver_->solve(shift()), present, record);
  return outcome(stop ? confirm(*stop) : std::nullopt);
}

void HessianFree::resize_curvature_batch(Index cases) {
  solver_.reset();
  batch_.cases = std::min(cases, settings_.batches.gradient);
  model_.linearization = objective_.set_batch_sizes({settings_.batches.gradient, batch_.cases});
  solver_ = make_step_solver(variables_, model_, shape_, settings_);
}

void HessianFree::double_curvature_batch() {
  resize_curvature_batch(2 * batch_.cases);
  ++batch_.doublings;
  batch_.misled_steps = 0;
}

Cost HessianFree::compute_gradient() {
  const Tensor& descent = model_.descent;
  const double loss = objective_.gradient(variables_.values, descent, solver_->gradient_squares());
  variables_.backend.run(op::Scale{descent, descent, -1});
  if (decay_.value() > 0)
    variables_.backend.run(op::Scale{variables_.values, op::add_to(descent), -decay_.value()});
  variables_.zero_frozen(descent);
  return search_.cost_at(variables_.values, loss);
}

// Returns v'Gv for v = scale * direction.
double HessianFree::curvature_along(const Tensor& direction, double scale) {
  const auto& [scaled, product] = model_.scratch;
  variables_.backend.run(op::Scale{direction, scaled, scale});
  model_.linearization.curvature->apply(scaled, product);
  ++model_.products;
  return model_.vectors.dot(scaled, product);
}

// CG seeks out the directions in which its sample of the curvature happens to be flat, and overshoots along
// them. Such a step meets a much higher curvature on the new batch. More damping would hide that, at the
// price of ever shorter steps, while more cases cure it.
void HessianFree::judge(TakenStep last, const Cost& present, Index number) {
  constexpr double misleading_ratio = 1.5;
  constexpr int most_misled_steps = 3;
  const CgIterate& iterate = last.step.iterate;
  const bool was_misled = region_.is_poor(last.quality) && can_double_curvature_batch() &&
                          curvature_along(iterate.x) + shift() * model_.vectors.squared_norm(iterate.x) >
                              misleading_ratio * last.curvature;
  if (!was_misled) {
    if (settings_.validates_steps)
      last.quality.transfer =
          (search_.attempt(iterate, -last.step.length).cost.total - present.total) / last.fall;
    region_.adapt(last.quality);
  } else if (++batch_.misled_steps == most_misled_steps) {
    double_curvature_batch();
    objective_.choose_batches(settings_.seed, number);
    if (solver_->gradient_squares()) compute_gradient();
    objective_.linearize(variables_.values);
  }
}

// If the decay changes, so do the gradient and the present cost.
WeightDecay::Verdict HessianFree::review_weight_decay(Cost& present) {
  const Tensor &parameters = variables_.values, &free = model_.scratch[0];
  variables_.backend.run(op::Copy{parameters, free});
  variables_.zero_frozen(free);
  // A little damping keeps the solve well posed at a decay of 0. All of it would hide parameters from the
  // count, and the decay would then fall until the net overfits.
  const double before = decay_.value(),
               count = solver_->effective_parameters(before + region_.damping() / 100),
               free_norm = model_.vectors.squared_norm(free),
               whole_norm = model_.vectors.squared_norm(parameters),
               squared_loss =
                   model_.linearization.noise->equivalent_squared_loss(parameters).value_or(present.loss);
  const WeightDecay::Verdict verdict =
      decay_.review({present, squared_loss, count, whole_norm - free_norm, free_norm});
  variables_.backend.run(op::Scale{free, op::add_to(model_.descent), before - decay_.value()});
  present = decay_.cost(present.loss, whole_norm);
  return verdict;
}

// Geodesic acceleration (Transtrum and Sethna, "Improvements to the Levenberg-Marquardt algorithm for
// nonlinear least-squares minimization", 2012). With the usual step v, the residuals' second derivative r''
// along it, and
//
//     (G + damping M) a = -J' r'',
//
// the step v + a / 2 keeps the residuals on their predicted line to second order. So it follows a curved
// valley much further.
std::optional<Candidate> HessianFree::accelerate(const CgIterate& velocity) {
  // A larger |a| / |v| would say that the expansion does not hold.
  constexpr double largest_ratio = 1.5;
  LinearOperator* inverse = solver_->exact_inverse();
  if (inverse == nullptr || !model_.linearization.geodesic_rhs) return std::nullopt;
  model_.linearization.geodesic_rhs(velocity.x, own_step_);
  variables_.zero_frozen(own_step_);
  inverse->apply(own_step_, own_step_);
  variables_.zero_frozen(own_step_);
  if (!(std::sqrt(region_.squared_length(own_step_) / region_.squared_length(velocity.x)) < largest_ratio))
    return std::nullopt;
  variables_.backend.run(op::Scale{own_step_, own_step_, 0.5});
  variables_.backend.run(op::Scale{velocity.x, op::add_to(own_step_)});
  return search_.attempt({velocity.step, velocity.phi, own_step_}, 1);
}

// An iterate's phi is the damped model, m(p) + penalty(p). The reduction ratio, (cost(p) - cost(0)) / m(p),
// judges the model without its penalty.
std::optional<StopReason> HessianFree::take_step(const CgResult& solution, const Cost& before,
                                                 Update& record) {
  const std::optional<Candidate> accelerated = accelerate(solution.last());
  Candidate full = search_.backtrack(solution.iterates, before);
  const Tensor step = full.iterate.x;
  const double phi = full.iterate.phi, slope = -model_.vectors.dot(model_.descent, step),
               squared_step = region_.squared_length(step), penalty = region_.penalty(step, squared_step),
               predicted_fall = penalty - phi;
  if (accelerated && accelerated->cost.total < std::min(full.cost.total, before.total)) full = *accelerated;
  const Candidate taken = search_.shorten(full, before, slope);

  const double rounding = 2 * epsilon(step.dtype);
  // A loss made of small differences has far more rounding than that. If an exact solve promises next to
  // nothing and its step fails, that rounding is the cause.
  const double resolution =
      solver_->exact_inverse() != nullptr && taken.length == 0 ? std::pow(rounding, 2.0 / 3) : rounding;
  const bool is_negligible =
      full.iterate.phi < 0 &&
      (predicted_fall <= resolution * std::abs(before.total) ||
       squared_step <= rounding * rounding * region_.squared_length(variables_.values));
  if (taken.length > 0)
    variables_.backend.run(op::Scale{taken.iterate.x, op::add_to(variables_.values), taken.length});
  record.loss = taken.cost.loss;
  record.reduction_ratio = predicted_fall > 0 ? (before.total - full.cost.total) / predicted_fall : 0;
  record.cg_steps = solution.last().step;
  record.cg_exit = solution.exit;
  record.chosen_cg_step = full.iterate.step;
  record.step_length = taken.length;

  // This is p'(G + shift I)p / 2, of which the penalty is a part.
  const double quadratic_term = full.iterate.phi - slope;
  if (is_negligible || taken.length == 0) solver_->forget_solution();
  if (is_negligible) return region_.after_negligible_step(2 * penalty > quadratic_term);
  if (taken.length == 0) {
    const std::optional<StopReason> stop = region_.after_rejected_step();
    if (!stop) solver_->forget_curvature();
    return stop;
  }
  region_.after_accepted_step();
  last_step_ = {taken,
                {record.reduction_ratio, taken.length, penalty / quadratic_term},
                before.total - taken.cost.total,
                2 * quadratic_term};
  return std::nullopt;
}

// No step helps, but one may after the metric or the weight decay has changed.
std::optional<StopReason> HessianFree::confirm(StopReason stop) {
  if (region_.reopen(stop)) return std::nullopt;
  if (decay_.allows_stop()) return stop;
  decay_.postpone_stop();
  return std::nullopt;
}

// The batches follow from the seed and the update's number, so they are no part of the state.
void HessianFree::archive(const Archive& state) {
  int doublings = batch_.doublings;
  state("doublings", doublings);
  while (batch_.doublings < doublings && can_double_curvature_batch()) double_curvature_batch();
  state("misled_steps", batch_.misled_steps);
  state("products", model_.products);
  region_.archive(state);
  decay_.archive(state.within("evidence"));
  solver_->archive(state);
  if (!state.presence("step", last_step_)) return;
  auto& [step, quality, fall, curvature] = *last_step_;
  if (state.reads()) step.iterate.x = own_step_;
  state.tensor("step.direction", step.iterate.x);
  state("step.length", step.length);
  quality.length = step.length;
  state("step.reduction_ratio", quality.reduction_ratio);
  state("step.damping_share", quality.damping_share);
  state("step.fall", fall);
  state("step.curvature", curvature);
}

}  // namespace hf
