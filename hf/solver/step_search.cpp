#include "hf/solver/step_search.hpp"

#include <cmath>
#include <limits>

namespace hf {

StepSearch::StepSearch(Backend& backend, Objective& objective, const Tensor& parameters, double weight_decay)
    : objective_(objective),
      parameters_(parameters),
      weight_decay_(weight_decay),
      vectors_(backend),
      point_(Buffer::like(backend, parameters)) {}

// The norm is needed even without weight decay: saturated units can hide an infinite weight from the loss.
Cost StepSearch::cost_at(const Tensor& point, double loss) const {
  const double total = loss + weight_decay_ / 2 * vectors_.squared_norm(point);
  return {loss, std::isfinite(total) ? total : std::numeric_limits<double>::infinity()};
}

Trial StepSearch::attempt(const CgIterate& iterate, double length) {
  vectors_.move(parameters_, length, iterate.x, point_);
  return {iterate, length, cost_at(point_, objective_.loss(Cases::gradient_batch, point_))};
}

Trial StepSearch::backtrack(const std::vector<CgIterate>& iterates, const Cost& before) {
  Trial best = attempt(iterates.back(), 1);
  // An iterate with phi >= 0 is a warm start that CG has not yet mended, and so are those before it.
  for (auto earlier = iterates.rbegin() + 1; earlier != iterates.rend() && earlier->phi < 0; ++earlier) {
    const Trial trial = attempt(*earlier, 1);
    if (trial.cost.total < best.cost.total || std::isinf(best.cost.total)) {
      best = trial;
    } else if (best.cost.total <= before.total) {
      break;
    }
  }
  return best;
}

Trial StepSearch::line_search(Trial trial, const Cost& before, double slope) {
  constexpr double sufficient_share = 0.01, shrink = 0.8;
  constexpr int most_attempts = 60;
  const double resolution = epsilon(parameters_.dtype) * std::abs(before.total);
  for (int attempts = 1; slope < 0; ++attempts) {
    if (trial.cost.total - before.total <= sufficient_share * trial.length * slope) return trial;
    if (attempts == most_attempts || -slope * trial.length <= resolution) break;
    trial = attempt(trial.iterate, shrink * trial.length);
  }
  return {trial.iterate, 0, before};
}

}  // namespace hf
