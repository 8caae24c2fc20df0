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

/// Turns the solver's iterates into a step, by trying them on the gradient batch. It never changes the
/// parameters.
class LineSearch {
 public:
  /// The objective and the decay must outlive it.
  LineSearch(const Variables& variables, Objective& objective, const WeightDecay& decay);

  /// Adds the weight decay at `point` to its loss.
  Cost cost_at(const Tensor& point, double loss) const {
    return decay_.cost(loss, vectors_.squared_norm(point));
  }

  Candidate attempt(const CgIterate& iterate, double length);

  /// Goes back from the last iterate for as long as the cost falls, or is no better than `before`. Late
  /// iterates fit the model best, but may have left the region where it holds (Martens 2010, section 4.6).
  Candidate backtrack(const std::vector<CgIterate>& iterates, const Cost& before);

  /// Shortens the step p until it meets Armijo's condition, cost(t p) <= cost(0) + 0.01 t g'p. `slope` is
  /// g'p. If no length t does, the result has length 0 and the cost `before`.
  Candidate shorten(Candidate step, const Cost& before, double slope);

 private:
  Objective& objective_;
  const WeightDecay& decay_;
  Tensor parameters_;
  Vectors vectors_;
  Buffer point_;
};

}  // namespace hf
