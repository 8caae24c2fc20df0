#pragma once

#include <vector>

#include "hf/solver/conjugate_gradient.hpp"
#include "hf/solver/objective.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

/// The loss at a point, alone and with weight decay. The second is what training lowers.
struct Cost {
  double loss = 0;
  double total = 0;
};

/// A multiple of a CG iterate, and the cost of taking it.
struct Trial {
  CgIterate iterate;
  double length = 0;
  Cost cost;
};

/// Turns CG's iterates into a step, by trying them on the gradient batch. It never changes the parameters.
class StepSearch {
 public:
  StepSearch(Backend& backend, Objective& objective, const Tensor& parameters, double weight_decay);

  double weight_decay() const { return weight_decay_; }
  void set_weight_decay(double weight_decay) { weight_decay_ = weight_decay; }

  /// Adds the weight decay at `point` to its loss. A cost that is not finite becomes infinite.
  Cost cost_at(const Tensor& point, double loss) const;

  /// Goes back from the last iterate for as long as the cost falls, or is no better than `before`: late
  /// iterates fit the model best, but may have left the region where it holds (Martens 2010, section 4.6).
  Trial backtrack(const std::vector<CgIterate>& iterates, const Cost& before);

  /// Shortens the trial until it meets Armijo's condition. If no length does, the result has length 0 and the
  /// cost `before`. `slope` is the derivative of the cost along the iterate.
  Trial line_search(Trial trial, const Cost& before, double slope);

  Trial attempt(const CgIterate& iterate, double length);

 private:
  Objective& objective_;
  Tensor parameters_;
  double weight_decay_;
  Vectors vectors_;
  Buffer point_;
};

}  // namespace hf
