#pragma once

#include <vector>

#include "hf/solver/update/weight_decay.hpp"

namespace hf {

/// A multiple of one of the step solver's iterates, and the cost after taking it.
struct Candidate {
  CgIterate iterate;
  double length = 0;
  Cost cost;
};

/// The change in the cost along a step p, as the parabola slope t + curvature t^2 / 2 in its length t.
struct Parabola {
  double slope, curvature;

  /// The one with the slope g'p that passes through a candidate.
  static Parabola through(const Candidate& step, const Cost& before, double slope) {
    return {slope, 2 * ((step.cost.total - before.total) / step.length - slope) / step.length};
  }
  double fall_of_whole_step() const { return -slope - curvature / 2; }
};

/// Turns the solver's iterates into a step, by trying them on the gradient batch. It never changes the
/// parameters.
class LineSearch {
 public:
  /// The objective and the decay must outlive it.
  LineSearch(const Variables& variables, Objective& objective, const WeightDecay& decay);

  /// Adds the weight decay at `point` to its loss.
  Cost cost_at(const Tensor& point, double loss) const {
    return decay_.cost(loss, decay_.value() > 0 ? vectors_.squared_norm(point) : 0);
  }

  /// If the step is likely to be taken, and the next update has the same gradient batch, it pays to look
  /// ahead: the forward sweep that gives the loss then serves the next gradient too.
  Candidate attempt(const CgIterate& iterate, double length, bool looks_ahead = false);
  /// As Objective::gradient at the parameters, if the last attempt looked ahead to just those.
  std::optional<double> take_gradient(const Tensor& gradient);

  /// Goes back from the last iterate for as long as the cost falls, or is no better than `before`. Late
  /// iterates fit the model best, but may have left the region where it holds (Martens 2010, section 4.6).
  Candidate backtrack(const std::vector<CgIterate>& iterates, const Cost& before, bool looks_ahead);

  /// Shortens the step p until it meets Armijo's condition, cost(t p) <= cost(0) + 0.01 t g'p. `slope` is
  /// g'p. If no length t does, the result has length 0 and the cost `before`.
  Candidate shorten(Candidate step, const Cost& before, double slope);

  /// Moves the length that `backtrack` tries toward the parabola's minimum. The inverse of a sample's
  /// curvature is too large on average, so its steps overshoot by a factor that changes slowly.
  void learn_length(const Parabola& parabola);
  void forget_length() { first_length_ = 1; }
  void archive(const Archive& state);

 private:
  Objective& objective_;
  const WeightDecay& decay_;
  Backend& backend_;
  Tensor parameters_;
  Vectors vectors_;
  Buffer point_, gradient_;
  std::optional<double> loss_with_gradient_;
  double first_length_ = 1;
};

}  // namespace hf
