#pragma once

#include "hf/solver/update/optimizer.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {

/// SGD with momentum if that is the method, and otherwise Adam (Kingma and Ba, "Adam: a method for stochastic
/// optimization", ICLR 2015), on the same cost that Hessian-free training lowers.
class FirstOrder final : public Optimizer {
 public:
  /// The learning rate falls to 0 over that many updates. The objective and the options must outlive it.
  FirstOrder(Objective& objective, const Variables& variables, const TrainOptions& options, Index updates);

  /// Its loss is the mean over its batches, each before its step. An update that overflows is taken back.
  UpdateOutcome update(Index number) override;

  void archive(const Archive& state) override {
    state("steps", steps_taken_);
    state.tensor("sum", sum_);
    state.tensor("sum_of_squares", sum_of_squares_);
  }

 private:
  double step();
  Tensor adam_direction();

  Backend& backend_;
  Objective& objective_;
  Variables variables_;
  const TrainOptions& options_;
  Index steps_in_update_, updates_;
  Index steps_taken_ = 0;
  Vectors vectors_;
  Buffer gradient_;
  Buffer sum_, sum_of_squares_;  ///< Of past gradients, with falling weights.
  Buffer start_;
};

}  // namespace hf
