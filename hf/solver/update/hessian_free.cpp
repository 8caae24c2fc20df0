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
      own_step_(variables.make_vector()),
      corrects_(settings.follows_geodesics && shape_.cases == 0) {
  batches_.halvings = batches_.next_halvings = settings.first_halvings;
  resize_batches();
  if (settings.follows_geodesics) corrector_.emplace(variables, model_, region_, decay_, search_);
}

UpdateOutcome HessianFree::update(Index number) {
  if (batches_.next_halvings < batches_.halvings) grow_batches();
  objective_.choose_batches(settings_.seed, number);
  auto [present, squared_gradient] = compute_gradient();
  if (shape_.batch_may_change) notice_batch(present.loss);
  Update record{.number = number, .loss = present.loss};
  const auto outcome = [&](std::optional<StopReason> stop) {
    last_loss_ = record.loss;
    record.products = model_.products;
    record.weight_decay = decay_.value();
    return UpdateOutcome{record, stop};
  };
  if (!std::isfinite(present.total) || !std::isfinite(squared_gradient))
    return outcome(StopReason::not_finite);
  if (squared_gradient == 0) {
    batches_.next_halvings = 0;
    return outcome(model_.samples_gradient ? std::nullopt : std::optional(StopReason::converged));
  }

  objective_.linearize(variables_.values);
  // The curvature along the gradient, g'Gg / g'g, gives the damping a scale that follows the data's units.
  if (!region_.has_damping())
    region_.start(
        [this, scale = 1 / std::sqrt(squared_gradient)] { return curvature_along(model_.descent, scale); });
  // Only a loss that is a mean over cases is known to share work with its gradient.
  const bool looks_ahead = last_step_ && last_step_->quality.length == 1 && shape_.cases > 0 &&
                           !shape_.batch_may_change && !model_.samples_gradient && !corrects_ &&
                           !solver_->gradient_squares();
  if (last_step_) judge(*std::exchange(last_step_, std::nullopt), present, number);
  region_.impose();
  record.damping = region_.damping();
  record.curvature_batch = model_.cases;
  solver_->prepare(number, shift());

  decay_.count_update();
  if (decay_.is_review_due() && review_weight_decay(present) == WeightDecay::Verdict::has_settled)
    return outcome(StopReason::converged);

  const CgResult solution = solver_->solve(shift());
  const std::optional<StopReason> stop = take_step(solution, present, looks_ahead, record);
  return outcome(stop ? confirm(*stop) : std::nullopt);
}

void HessianFree::resize_batches() {
  solver_.reset();
  const BatchSizes sizes = settings_.batches_after(batches_.halvings, batches_.doublings);
  model_.cases = sizes.curvature;
  if (!samples_curvature()) search_.forget_length();
  if (!shape_.batch_may_change) model_.samples_gradient = sizes.gradient < shape_.cases;
  model_.linearization = objective_.set_batch_sizes(sizes);
  solver_ = make_step_solver(variables_, model_, shape_, settings_);
}

// The last step is not judged, since it lies in the memory of the solver that is replaced.
void HessianFree::grow_batches() {
  last_step_.reset();
  batches_.halvings = batches_.next_halvings;
  resize_batches();
}

void HessianFree::double_curvature_batch() {
  ++batches_.doublings;
  batches_.misled_steps = 0;
  resize_batches();
}

// Returns the present cost, and the squared norm of its gradient.
std::pair<Cost, double> HessianFree::compute_gradient() {
  const Tensor& descent = model_.descent;
  const std::optional<double> known = search_.take_gradient(descent);
  const double loss =
      known ? *known : objective_.gradient(variables_.values, descent, solver_->gradient_squares());
  variables_.backend.run(op::Scale{descent, descent, -1});
  if (decay_.value() > 0)
    variables_.backend.run(op::Scale{variables_.values, op::add_to(descent), -decay_.value()});
  variables_.zero_frozen(descent);
  const std::vector<double> norms =
      model_.vectors.dots({{variables_.values, variables_.values}, {descent, descent}});
  return {decay_.cost(loss, norms[0]), norms[1]};
}

// A batch that is not the last one, or that has other dropout masks, shows in its loss. It is then a sample
// of the cases that the owner has.
void HessianFree::notice_batch(double loss) {
  const double rounding = std::sqrt(epsilon(variables_.values.dtype)) * std::abs(loss);
  model_.samples_gradient = std::abs(loss - last_loss_.value_or(loss)) > rounding;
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
    if (settings_.validates_steps && model_.samples_gradient)
      last.quality.transfer =
          (search_.attempt(iterate, -last.step.length).cost.total - present.total) / last.fall;
    if (!(last.quality.transfer > StepQuality::clear_transfer))
      batches_.next_halvings = std::max(batches_.halvings - 1, 0);
    last.quality.may_be_corrected = corrects_;
    last.quality.is_of_minibatch = shape_.batch_may_change && model_.samples_gradient;
    region_.adapt(last.quality);
  } else if (++batches_.misled_steps == most_misled_steps) {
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
  const WeightDecay::Verdict verdict = decay_.review(
      {present, squared_loss, count, whole_norm - free_norm, free_norm, model_.samples_gradient});
  variables_.backend.run(op::Scale{free, op::add_to(model_.descent), before - decay_.value()});
  present = decay_.cost(present.loss, whole_norm);
  return verdict;
}

// An iterate's phi is the damped model, m(p) + penalty(p). The reduction ratio, (cost(p) - cost(0)) / m(p),
// judges the model without its penalty. If the search began short of p, a parabola stands in for cost(p).
std::optional<StopReason> HessianFree::take_step(const CgResult& solution, const Cost& before,
                                                 bool looks_ahead, Update& record) {
  Candidate full = search_.backtrack(solution.iterates, before, looks_ahead);
  const Tensor step = full.iterate.x;
  const std::vector<double> dots =
      model_.vectors.dots({{model_.descent, step}, {step, step}, {variables_.values, variables_.values}});
  const double phi = full.iterate.phi, slope = -dots[0], squared_step = region_.squared_length(step, dots[1]),
               penalty = region_.penalty(step, squared_step), predicted_fall = penalty - phi;
  // Corrections would fit the noise of a sample.
  const bool can_correct = corrector_ && !model_.samples_gradient;
  corrects_ = corrects_ || (can_correct && needs_corrections(before, predicted_fall));
  if (corrects_ && can_correct && model_.linearization.chord_gradient)
    full = corrector_->correct(full, before, predicted_fall, *solver_, own_step_);
  const Candidate taken = search_.shorten(full, before, slope);

  const double rounding = 2 * epsilon(step.dtype);
  // A loss made of small differences has far more rounding than that. If an exact solve promises next to
  // nothing and its step fails, that rounding is the cause.
  const double resolution = solver_->is_exact() && taken.length == 0 ? std::pow(rounding, 2.0 / 3) : rounding;
  const bool is_negligible =
      full.iterate.phi < 0 &&
      (predicted_fall <= resolution * std::abs(before.total) ||
       squared_step <= rounding * rounding * region_.squared_length(variables_.values, dots[2]));
  if (taken.length > 0)
    variables_.backend.run(op::Scale{taken.iterate.x, op::add_to(variables_.values), taken.length});
  record.loss = taken.cost.loss;
  const Parabola parabola = Parabola::through(full, before, slope);
  record.reduction_ratio = predicted_fall > 0 ? parabola.fall_of_whole_step() / predicted_fall : 0;
  if (settings_.learns_step_length && samples_curvature()) search_.learn_length(parabola);
  record.cg_steps = solution.last().step;
  record.cg_exit = solution.exit;
  record.chosen_cg_step = full.iterate.step;
  record.step_length = taken.length;

  // This is p'(G + shift I)p / 2, of which the penalty is a part.
  const double quadratic_term = full.iterate.phi - slope;
  if (is_negligible || taken.length == 0) solver_->forget_solution();
  if (is_negligible) batches_.next_halvings = 0;
  if (is_negligible) return region_.after_negligible_step(2 * penalty > quadratic_term);
  if (taken.length == 0) {
    const std::optional<StopReason> stop = region_.after_rejected_step();
    if (!stop) solver_->forget_curvature();
    return stop;
  }
  region_.after_accepted_step();
  last_step_ = {taken,
                {record.reduction_ratio, taken.length / full.length, penalty / quadratic_term},
                before.total - taken.cost.total,
                2 * quadratic_term};
  return std::nullopt;
}

// While plain steps gain much, they are the quicker. And if they slow down at a high loss, the rest is likely
// noise, which corrections would only fit at a higher price. With all weights at 0, a net's loss is its
// targets' own size.
bool HessianFree::needs_corrections(const Cost& present, double predicted_fall) {
  constexpr double slow_fall = 0.15, low_loss = 1e-3;
  if (!(predicted_fall < slow_fall * present.total)) return false;
  if (!trivial_loss_) {
    variables_.backend.run(op::Fill{model_.scratch[0], 0});
    trivial_loss_ = objective_.loss(Cases::training, model_.scratch[0]);
  }
  return present.loss < low_loss * *trivial_loss_;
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
  Batches saved = batches_;
  state("halvings", saved.halvings);
  state("next_halvings", saved.next_halvings);
  state("doublings", saved.doublings);
  state("misled_steps", saved.misled_steps);
  state.require_sound("halvings", saved.next_halvings >= 0 && saved.next_halvings <= saved.halvings &&
                                      saved.halvings <= settings_.first_halvings);
  if (state.reads()) {
    batches_.next_halvings = saved.halvings;
    if (batches_.next_halvings < batches_.halvings) grow_batches();
    while (batches_.doublings < saved.doublings && can_double_curvature_batch()) double_curvature_batch();
    batches_.next_halvings = saved.next_halvings;
    batches_.misled_steps = saved.misled_steps;
  }
  state("products", model_.products);
  if (shape_.cases > 0) state("corrects", corrects_);
  if (shape_.batch_may_change) state("last_loss", last_loss_);
  region_.archive(state);
  search_.archive(state);
  decay_.archive(state.within("evidence"));
  solver_->archive(state);
  if (!state.presence("step", last_step_)) return;
  auto& [step, quality, fall, curvature] = *last_step_;
  if (state.reads()) step.iterate.x = own_step_;
  state.tensor("step.direction", step.iterate.x);
  state("step.length", step.length);
  state("step.kept_share", quality.length);
  state("step.reduction_ratio", quality.reduction_ratio);
  state("step.damping_share", quality.damping_share);
  state("step.fall", fall);
  state("step.curvature", curvature);
}

}  // namespace hf
