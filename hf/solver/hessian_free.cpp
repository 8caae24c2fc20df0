#include "hf/solver/hessian_free.hpp"

#include <cmath>
#include <utility>

namespace hf {

HessianFree::HessianFree(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
                         const TrainOptions& options)
    : backend_(backend),
      objective_(objective),
      parameters_(parameters),
      mask_(mask),
      options_(options),
      recipe_(choose_recipe(objective.shape(), options)),
      vectors_(backend),
      descent_(Buffer::like(backend, parameters)),
      search_(backend, objective, parameters, options.weight_decay.value_or(0)) {
  if (recipe_.tunes_weight_decay) evidence_.emplace(objective, search_.weight_decay());
  build_solver();
}

void HessianFree::build_solver() {
  preconditioner_ = make_preconditioner(backend_, objective_, parameters_, recipe_, options_.seed);
  cg_ = std::make_unique<ConjugateGradient>(backend_, system(), recipe_.cg);
}

UpdateOutcome HessianFree::update(Index number) {
  objective_.choose_batches(options_.seed, number);
  Cost before = compute_descent();
  Update record{
      .number = number, .loss = before.loss, .products = products_, .weight_decay = search_.weight_decay()};
  const double squared_gradient = vectors_.squared_norm(descent_);
  if (!std::isfinite(before.total) || !std::isfinite(squared_gradient))
    return {record, StopReason::not_finite};
  if (squared_gradient == 0) {
    return {record, objective_.samples_gradient() ? std::nullopt : std::optional(StopReason::converged)};
  }

  objective_.linearize(parameters_);
  // The curvature along the gradient, g'Gg / g'g, gives damping a scale that follows the data's units.
  if (!damping_ && objective_.damps_length())
    damping_.emplace(options_.damping, curvature_along(descent_, 1 / std::sqrt(squared_gradient)),
                     parameters_.dtype, recipe_.damping);
  if (!damping_) damping_ = Damping::on_own_scales(options_.damping, recipe_.damping);
  if (unjudged_) judge(*std::exchange(unjudged_, std::nullopt), before, number);
  record.damping = damping_->value();
  objective_.set_damping(record.damping);
  if (preconditioner_) preconditioner_->prepare(number, shift());
  record.curvature_batch = objective_.shape().cases;
  if (evidence_ && evidence_->is_review_due()) {
    const bool has_settled = review_weight_decay(before);
    record.products = products_;
    record.weight_decay = search_.weight_decay();
    if (has_settled) return {record, StopReason::converged};
  }
  const CgResult solution = cg_->solve(shift());
  record.products = products_ += solution.products;
  record.cg_steps = solution.last().step;
  record.cg_exit = solution.exit;

  const std::optional<StopReason> stop = take_step(solution, before, record);
  return {record, stop && accepts(*stop) ? stop : std::nullopt};
}

bool HessianFree::accepts(StopReason stop) {
  if (!objective_.renew_own_damping()) return !evidence_ || evidence_->accepts_stop();
  if (stop == StopReason::stalled) damping_.reset();
  last_measurable_step_failed_ = false;
  return false;
}

Cost HessianFree::compute_descent() {
  const double loss = objective_.gradient(parameters_, descent_,
                                          preconditioner_ ? preconditioner_->gradient_squares() : Tensor{});
  backend_.run(op::Scale{descent_, descent_, -1});
  if (search_.weight_decay() > 0)
    backend_.run(op::Scale{parameters_, op::add_to(descent_), -search_.weight_decay()});
  if (mask_) backend_.run(op::Multiply{descent_, mask_, descent_});
  return search_.cost_at(parameters_, loss);
}

// v'Gv for v = scale * direction
double HessianFree::curvature_along(const Tensor& direction, double scale) {
  const Buffer scaled = Buffer::like(backend_, direction), product = Buffer::like(backend_, direction);
  backend_.run(op::Scale{direction, scaled, scale});
  objective_.curvature().apply(scaled, product);
  ++products_;
  return vectors_.dot(scaled, product);
}

double HessianFree::squared_length(const Tensor& vector) {
  return objective_.damps_length() ? vectors_.squared_norm(vector) : objective_.own_damping_form(vector);
}

void HessianFree::judge(TakenStep step, const Cost& present, Index number) {
  const CgIterate& iterate = step.trial.iterate;
  // CG seeks out the directions in which its sample happens to be flat, and overshoots along them. Damping
  // would hide that, at the price of ever shorter steps. More cases cure it.
  if (damping_->is_poor(step.evidence.reduction_ratio) && objective_.can_grow_curvature_batch() &&
      curvature_along(iterate.x) + shift() * vectors_.squared_norm(iterate.x) > 1.5 * step.curvature) {
    constexpr int most_misled_steps = 3;
    if (++misled_steps_ == most_misled_steps) grow_curvature_batch(number);
    return;
  }
  if (recipe_.tries_steps_elsewhere && objective_.samples_gradient())
    step.evidence.transfer =
        (search_.attempt(iterate, -step.trial.length).cost.total - present.total) / step.fall;
  damping_->adapt(step.evidence);
}

void HessianFree::double_curvature_batch() {
  cg_.reset();
  preconditioner_.reset();
  objective_.grow_curvature_batch();
  build_solver();
  ++doublings_;
}

void HessianFree::grow_curvature_batch(Index number) {
  misled_steps_ = 0;
  double_curvature_batch();
  objective_.choose_batches(options_.seed, number);
  if (preconditioner_ && preconditioner_->gradient_squares()) compute_descent();
  objective_.linearize(parameters_);
}

// Returns whether the run has settled.
bool HessianFree::review_weight_decay(Cost& present) {
  const Buffer free = Buffer::like(backend_, parameters_);
  backend_.run(mask_ ? Op(op::Multiply{parameters_, mask_, free}) : Op(op::Copy{parameters_, free}));
  // A little damping keeps the solve well posed at a decay of 0. All of it would hide parameters from the
  // count, and the decay would then fall until the net overfits.
  const double count =
      effective_parameters(backend_, objective_, parameters_, system(),
                           search_.weight_decay() + damping_->value() / 100, options_.seed, products_);
  const double squared_norm = vectors_.squared_norm(free);
  const std::optional<Scatter> scatter = objective_.scatter(parameters_);
  if (evidence_->review_and_settle({present, scatter ? scatter->equivalent_squared_loss() : present.loss,
                                    count, vectors_.squared_norm(parameters_) - squared_norm, squared_norm}))
    return true;
  backend_.run(op::Scale{free, op::add_to(descent_), search_.weight_decay() - evidence_->decay()});
  search_.set_weight_decay(evidence_->decay());
  present = search_.cost_at(parameters_, present.loss);
  return false;
}

// Geodesic acceleration (Transtrum and Sethna, "Improvements to the Levenberg-Marquardt algorithm for
// nonlinear least-squares minimization", 2012): the step p + a / 2, with (G + damping) a = -J' r'', keeps the
// residuals on their predicted line to second order, and so follows a curved valley much further.
std::optional<Trial> HessianFree::follow_bend(const CgIterate& straight) {
  // A larger a would say that the expansion does not hold.
  constexpr double largest_share = 1.5;
  if (!recipe_.solves_exactly()) return std::nullopt;
  if (!own_step_) own_step_ = Buffer::like(backend_, parameters_);
  if (!objective_.pull_of_bend(straight.x, own_step_)) return std::nullopt;
  if (mask_) backend_.run(op::Multiply{own_step_, mask_, own_step_});
  preconditioner_->apply(own_step_, own_step_);
  if (mask_) backend_.run(op::Multiply{own_step_, mask_, own_step_});
  if (!(std::sqrt(squared_length(own_step_) / squared_length(straight.x)) < largest_share))
    return std::nullopt;
  backend_.run(op::Scale{own_step_, own_step_, 0.5});
  backend_.run(op::Scale{straight.x, op::add_to(own_step_)});
  return search_.attempt({straight.step, straight.phi, own_step_}, 1);
}

std::optional<StopReason> HessianFree::take_step(const CgResult& solution, const Cost& before,
                                                 Update& record) {
  const std::optional<Trial> bent = follow_bend(solution.last());
  Trial whole = search_.backtrack(solution.iterates, before);
  const Tensor step = whole.iterate.x;
  const double slope = -vectors_.dot(descent_, step);
  const double squared_step = squared_length(step);
  // phi is the damped model g'p + p'(G + damping (I + D))p / 2. The ratio judges the model without its
  // damping.
  const double damping_term =
      record.damping * (squared_step + (objective_.damps_length() ? objective_.own_damping_form(step) : 0)) /
      2;
  const double predicted_fall = damping_term - whole.iterate.phi;
  if (bent && bent->cost.total < std::min(whole.cost.total, before.total)) whole = *bent;
  const Trial taken = search_.line_search(whole, before, slope);

  const double rounding = 2 * epsilon(parameters_.dtype);
  // A loss made of small differences has far more rounding than that. If an exact solve promises next to
  // nothing and its step fails, that rounding is the cause.
  const double resolution =
      recipe_.solves_exactly() && taken.length == 0 ? std::pow(rounding, 2.0 / 3) : rounding;
  const bool is_negligible =
      whole.iterate.phi < 0 && (predicted_fall <= resolution * std::abs(before.total) ||
                                squared_step <= rounding * rounding * squared_length(parameters_));
  if (taken.length > 0) backend_.run(op::Scale{taken.iterate.x, op::add_to(parameters_), taken.length});
  record.loss = taken.cost.loss;
  record.reduction_ratio = predicted_fall > 0 ? (before.total - whole.cost.total) / predicted_fall : 0;
  record.chosen_cg_step = whole.iterate.step;
  record.step_length = taken.length;

  if (is_negligible || taken.length == 0) cg_->forget_solution();
  // phi - slope is the model's whole quadratic term, of which the damping's is a part.
  const double quadratic_term = whole.iterate.phi - slope;
  if (is_negligible) return after_negligible_step(2 * damping_term > quadratic_term);
  if (taken.length == 0) return after_rejected_step();
  last_measurable_step_failed_ = false;
  unjudged_ = {taken,
               {record.reduction_ratio, taken.length, damping_term / quadratic_term},
               before.total - taken.cost.total,
               2 * quadratic_term};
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
  if (preconditioner_) preconditioner_->forget();
  damping_->raise_sharply();
  return std::nullopt;
}

}  // namespace hf
