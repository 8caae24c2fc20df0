#include "hf/solver/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "hf/solver/reorthogonalizer.hpp"

namespace hf {

// For a random b whose covariance is G, that trace is the mean of b'(G + shift I)^-1 b, which is -2 phi. One
// b is good to about sqrt(2 / trace). It is the same b each time, so that the decay can come to rest.
double effective_parameters(Backend& backend, Objective& objective, const Tensor& parameters,
                            CgProblem system, double shift, std::uint64_t seed, Index& products) {
  const Buffer b = Buffer::like(backend, parameters);
  objective.draw_with_curvature(parameters, seed, b);
  if (system.mask) backend.run(op::Multiply{b, system.mask, b});
  system.b = b;
  // Otherwise the decay, and so the whole fit, would follow how the sums over chunks and ranks are rounded.
  Reorthogonalizer steadied(backend, system.preconditioner, b, most_review_steps);
  system.preconditioner = &steadied;
  ConjugateGradient cg(backend, system,
                       {.max_steps = most_review_steps, .backtracking = false, .gain_tolerance = 0.02});
  const CgResult result = cg.solve(shift);
  products += result.products;
  return -2 * result.last().phi;
}

Evidence::Evidence(const Objective& objective, double first_decay)
    : cases_(static_cast<double>(objective.training_cases())),
      targets_(static_cast<double>(objective.shape().targets)),
      mean_weight_(objective.shape().mean_weight),
      has_noise_(objective.shape().likelihood == Likelihood::of_errors),
      knows_cost_(!objective.samples_gradient()),
      decay_(first_decay) {}

bool Evidence::review_and_settle(const Fit& fit) {
  // MacKay's own rule has the factor 1. It treats the net as linear in its weights, and so overfits when they
  // outnumber the cases. docs/tuning.md names the tables that 3 was chosen on.
  constexpr double caution = 3;
  constexpr double steady_change = 0.25, largest_change = 4;
  constexpr double least_gain = 5;  // In the logarithm of the posterior, between reviews.

  updates_to_review_ = period - 1;
  const double used = std::max(fit.effective_parameters, 0.5);
  const double spare_targets = std::max({targets_ - used, targets_ / 50, 1.0});
  const double noise = has_noise_ ? 2 * cases_ * fit.squared_loss / spare_targets : mean_weight_;
  const double wanted = caution * used * noise / (cases_ * fit.squared_norm);
  if (!std::isfinite(wanted)) return false;
  is_steady_ = std::abs(wanted - decay_) <= steady_change * decay_;
  if (is_steady_ && knows_cost_ && cases_ * (reviewed_cost_ - fit.cost.total) < least_gain * noise)
    return true;
  const double change =
      decay_ > 0 ? std::clamp(wanted, decay_ / largest_change, decay_ * largest_change) - decay_ : wanted;
  decay_ += change;
  reviewed_cost_ = fit.cost.total + change / 2 * (fit.squared_norm + fit.frozen_squared_norm);
  return false;
}

bool Evidence::accepts_stop() {
  constexpr int most_refusals = 10;
  if (is_steady_ || ++refused_stops_ > most_refusals) return true;
  updates_to_review_ = 0;
  return false;
}

void Evidence::archive(const Archive& state) {
  state("decay", decay_);
  state("reviewed_cost", reviewed_cost_);
  state("updates_to_review", updates_to_review_);
  state("refused_stops", refused_stops_);
  state("is_steady", is_steady_);
}

}  // namespace hf
