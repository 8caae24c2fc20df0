#pragma once

#include <cmath>
#include <limits>

#include "hf/core/buffer.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// The parameters with the lowest validation loss so far, the starting ones included.
class BestOnValidation {
 public:
  BestOnValidation(Backend& backend, Objective& objective, const Tensor& parameters)
      : backend_(backend),
        objective_(objective),
        parameters_(parameters),
        best_(Buffer::like(backend, parameters)) {
    observe(0);
  }

  /// Returns the validation loss of the present parameters.
  double observe(Index update) {
    const double loss = objective_.loss(Cases::validation, parameters_);
    if (loss < loss_ || !std::isfinite(loss_)) {
      loss_ = loss;
      update_ = update;
      backend_.run(op::Copy{parameters_, best_});
    }
    return loss;
  }

  void restore() { backend_.run(op::Copy{best_, parameters_}); }
  void archive(const Archive& state) {
    state.tensor("parameters", best_);
    state("loss", loss_);
    state("update", update_);
  }

  const Tensor& parameters() const { return best_; }
  double loss() const { return loss_; }
  Index update() const { return update_; }

 private:
  Backend& backend_;
  Objective& objective_;
  Tensor parameters_;
  Buffer best_;
  double loss_ = std::numeric_limits<double>::infinity();
  Index update_ = 0;
};

}  // namespace hf
