#include "hf/solver/update/weight_decay.hpp"

#include <algorithm>
#include <cmath>

namespace hf {

// The norm is needed even without weight decay, since saturated units can hide an infinite weight from the
// loss.
Cost WeightDecay::cost(double loss, double squared_norm) const {
  const double total = loss + value_ / 2 * squared_norm;
  return {loss, std::isfinite(total) ? total : std::numeric_limits<double>::infinity()};
}

// With N cases, T targets and gamma effective parameters, MacKay's estimates are
//
//     noise variance = 2 N loss / (T - gamma),        decay = gamma * noise variance / (N |w|^2).
//
// A loss that is a log-likelihood as it stands has a noise variance of 1, times the cases' mean weight.
WeightDecay::Verdict WeightDecay::review(const Fit& fit) {
  // Those estimates treat the net as linear in its weights, and so overfit when these outnumber the cases. A
  // factor of 3 did best, or nearly so, on twenty small regressions and classifications: samples and variants
  // of California housing, red wine, scikit-learn's bundled sets, Friedman's function, smooth and oscillating
  // functions, and pure noise. With 2, noisy sets overfit. With 4, an oscillating function is sometimes
  // missed. A net of one layer is linear, and the factor would only erase the slopes that few cases show.
  const double caution = shape_.matrices.size() == 1 ? 1 : 3;
  constexpr double steady_change = 0.25, largest_change = 4;

  updates_to_review_ = updates_between_reviews - 1;
  const auto cases = static_cast<double>(shape_.cases), targets = static_cast<double>(shape_.targets);
  // The log-likelihood of T targets has a standard deviation of sqrt(T / 2) from one sample to another. A
  // gain of less than half of that between two reviews is lost in it.
  const double least_gain = std::max(std::sqrt(targets / 8), 5.0);
  const double gamma = std::max(fit.effective_parameters, 0.5);
  const double spare_targets = std::max({targets - gamma, targets / 50, 1.0});
  const double noise = shape_.likelihood == Likelihood::up_to_noise
                           ? 2 * cases * fit.squared_loss / spare_targets
                           : shape_.mean_weight;
  const double wanted = caution * gamma * noise / (cases * fit.squared_norm);
  if (!std::isfinite(wanted) || wanted < 0) return Verdict::goes_on;
  is_steady_ = std::abs(wanted - value_) <= steady_change * value_;
  if (is_steady_ && !fit.is_of_sample && cases * (reviewed_cost_ - fit.cost.total) < least_gain * noise)
    return Verdict::has_settled;
  const double change =
      value_ > 0 ? std::clamp(wanted, value_ / largest_change, value_ * largest_change) - value_ : wanted;
  value_ += change;
  reviewed_cost_ = fit.cost.total + change / 2 * (fit.squared_norm + fit.frozen_squared_norm);
  return Verdict::goes_on;
}

void WeightDecay::postpone_stop() {
  ++postponed_stops_;
  updates_to_review_ = 0;
}

void WeightDecay::archive_start(const Archive& state, double decay) {
  const ProblemShape shape;
  const SolverSettings settings{.weight_decay = decay, .tunes_weight_decay = true};
  WeightDecay(shape, settings).archive(state);
}

void WeightDecay::archive(const Archive& state) {
  if (!settings_.tunes_weight_decay) return;
  state("decay", value_);
  state("reviewed_cost", reviewed_cost_);
  state("updates_to_review", updates_to_review_);
  state("refused_stops", postponed_stops_);
  state("is_steady", is_steady_);
}

}  // namespace hf
