#include "hf/solver/update/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace hf {

LineSearch::LineSearch(const Variables& variables, Objective& objective, const WeightDecay& decay)
    : objective_(objective),
      decay_(decay),
      backend_(variables.backend),
      parameters_(variables.values),
      vectors_(variables.backend),
      point_(variables.make_vector()),
      gradient_(variables.make_vector()) {}

Candidate LineSearch::attempt(const CgIterate& iterate, double length, bool looks_ahead) {
  vectors_.move(parameters_, length, iterate.x, point_);
  loss_with_gradient_ =
      looks_ahead ? std::optional(objective_.gradient(point_, gradient_, {})) : std::nullopt;
  const double loss = looks_ahead ? *loss_with_gradient_ : objective_.loss(Cases::gradient_batch, point_);
  return {iterate, length, cost_at(point_, loss)};
}

std::optional<double> LineSearch::take_gradient(const Tensor& gradient) {
  if (!loss_with_gradient_ || vectors_.distance(point_, parameters_) != 0) return std::nullopt;
  backend_.run(op::Copy{gradient_, gradient});
  return std::exchange(loss_with_gradient_, std::nullopt);
}

Candidate LineSearch::backtrack(const std::vector<CgIterate>& iterates, const Cost& before,
                                bool looks_ahead) {
  Candidate best = attempt(iterates.back(), first_length_, looks_ahead && iterates.size() == 1);
  // An iterate with phi >= 0 is a warm start that CG has not yet mended, and so are those before it.
  for (auto earlier = iterates.rbegin() + 1; earlier != iterates.rend() && earlier->phi < 0; ++earlier) {
    const Candidate step = attempt(*earlier, first_length_);
    if (step.cost.total < best.cost.total || std::isinf(best.cost.total)) {
      best = step;
    } else if (best.cost.total <= before.total) {
      break;
    }
  }
  return best;
}

Candidate LineSearch::shorten(Candidate step, const Cost& before, double slope) {
  constexpr double sufficient_share = 0.01, shrink = 0.8;
  constexpr int most_attempts = 60;
  const double resolution = epsilon(parameters_.dtype) * std::abs(before.total);
  for (int attempts = 1; slope < 0; ++attempts) {
    if (step.cost.total - before.total <= sufficient_share * step.length * slope) return step;
    if (attempts == most_attempts || -slope * step.length <= resolution) break;
    step = attempt(step.iterate, shrink * step.length);
  }
  return {step.iterate, 0, before};
}

// A step a little beyond the minimum loses next to nothing, and gains along the flat directions, as in
// successive over-relaxation. The geometric mean with the last length smooths the samples' noise.
void LineSearch::learn_length(const Parabola& parabola) {
  constexpr double over_relaxation = 1.2, least_length = 0.2;
  if (!(parabola.slope < 0)) return;
  const double wanted =
      parabola.curvature > 0 ? over_relaxation * -parabola.slope / parabola.curvature : INFINITY;
  first_length_ = std::clamp(std::sqrt(first_length_ * wanted), least_length, 1.0);
}

void LineSearch::archive(const Archive& state) {
  state("first_length", first_length_);
  state.require_sound("first_length", first_length_ > 0 && first_length_ <= 1);
}

}  // namespace hf
