#include "hf/solver/update/first_order.hpp"

#include <cmath>

namespace hf {

FirstOrder::FirstOrder(Objective& objective, const Variables& variables, const TrainOptions& options,
                       Index updates)
    : backend_(variables.backend),
      objective_(objective),
      variables_(variables),
      options_(options),
      steps_in_update_(1 + std::max<Index>(objective.shape().cases - 1, 0) / options.first_order.batch),
      updates_(updates),
      vectors_(backend_),
      gradient_(variables.make_vector()),
      sum_(variables.make_vector()),
      sum_of_squares_(options.method == Method::sgd ? Buffer() : variables.make_vector()),
      start_(variables.make_vector()) {
  objective.set_batch_sizes({.gradient = options.first_order.batch});
}

UpdateOutcome FirstOrder::update(Index number) {
  backend_.run(op::Copy{variables_.values, start_});
  Update record{.number = number, .step_length = 1, .weight_decay = options_.weight_decay.value_or(0)};
  for (Index k = 0; k < steps_in_update_ && std::isfinite(record.loss); ++k)
    record.loss += step() / static_cast<double>(steps_in_update_);
  const double last_loss = objective_.loss(Cases::gradient_batch, variables_.values);
  if (std::isfinite(record.loss + last_loss + vectors_.squared_norm(variables_.values)))
    return {record, std::nullopt};
  backend_.run(op::Copy{start_, variables_.values});
  record.step_length = 0;
  return {record, StopReason::not_finite};
}

double FirstOrder::step() {
  const FirstOrderOptions& options = options_.first_order;
  const double done = static_cast<double>(steps_taken_) / static_cast<double>(steps_in_update_) /
                      static_cast<double>(updates_);
  const double rate = (1 - done) * options.learning_rate.value_or(sum_of_squares_ ? 0.003 : 0.03);
  objective_.choose_batches(options_.seed, ++steps_taken_);
  const double loss = objective_.gradient(variables_.values, gradient_, {});
  backend_.run(op::Scale{variables_.values, op::add_to(gradient_), options_.weight_decay.value_or(0)});
  variables_.zero_frozen(gradient_);
  backend_.run(op::Scale{sum_, sum_, options.momentum});
  backend_.run(op::Scale{gradient_, op::add_to(sum_)});
  backend_.run(op::Scale{sum_of_squares_ ? adam_direction() : sum_, op::add_to(variables_.values), -rate});
  return loss;
}

// The direction is mean(g) / sqrt(mean(g^2) + tiny). Both running sums are turned into means by the sums of
// their weights, which is Adam's bias correction.
Tensor FirstOrder::adam_direction() {
  constexpr double memory_of_squares = 0.999, smallest_square = 1e-16;
  const auto weight = [&](double memory) { return (1 - std::pow(memory, steps_taken_)) / (1 - memory); };
  const double of_squares = weight(memory_of_squares);
  backend_.run(op::Scale{sum_of_squares_, sum_of_squares_, memory_of_squares});
  backend_.run(op::Multiply{gradient_, gradient_, op::add_to(sum_of_squares_)});
  backend_.run(op::Power{sum_of_squares_, gradient_, smallest_square * of_squares, -0.5});
  backend_.run(op::Multiply{gradient_, sum_, gradient_});
  backend_.run(
      op::Scale{gradient_, gradient_, std::sqrt(of_squares) / weight(options_.first_order.momentum)});
  return gradient_;
}

}  // namespace hf
