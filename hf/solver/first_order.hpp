#pragma once

#include <memory>

#include "hf/solver/objective.hpp"
#include "hf/solver/options.hpp"
#include "hf/solver/outcome.hpp"
#include "hf/solver/vectors.hpp"

namespace hf {

/// SGD with momentum if that is the method, and otherwise Adam (Kingma and Ba, 2015), on the loss and weight
/// decay that Hessian-free training lowers.
class FirstOrder {
 public:
  /// The learning rate falls to 0 over that many updates. The mask is as HessianFree's.
  FirstOrder(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
             const TrainOptions& options, Index updates);

  /// Its loss is the mean over its batches, each before its step. An update that overflows is taken back.
  UpdateOutcome update(Index number);

  void archive(const Archive& state) {
    state("steps", steps_taken_);
    state.tensor("sum", sum_);
    state.tensor("sum_of_squares", sum_of_squares_);
  }

 private:
  double step();
  Tensor adam_direction();

  Backend& backend_;
  std::unique_ptr<Objective> minibatches_;
  Objective& objective_;
  Tensor parameters_, mask_;
  const TrainOptions& options_;
  Index steps_in_update_, updates_;
  Index steps_taken_ = 0;
  Vectors vectors_;
  Buffer gradient_;
  Buffer sum_, sum_of_squares_;  ///< Of past gradients, with falling weights.
  Buffer start_;
};

}  // namespace hf
