#include "hf/solver/minimize.hpp"

#include <chrono>
#include <cmath>

#include "hf/solver/first_order.hpp"
#include "hf/solver/hessian_free.hpp"

namespace hf {
namespace {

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

class Run {
 public:
  Run(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
      const TrainOptions& options)
      : objective_(objective), parameters_(parameters), options_(options) {
    const bool is_first_order = options.method == Method::adam || options.method == Method::sgd;
    first_order_updates_ = is_first_order ? options.max_updates : options.first_order.pretraining;
    if (first_order_updates_ > 0)
      first_order_.emplace(backend, objective, parameters, mask, options, first_order_updates_);
    if (!is_first_order)
      summary_.preconditioner =
          hessian_free_.emplace(backend, objective, parameters, mask, options).preconditioner();
    if (objective.has_validation()) best_.emplace(backend, objective, parameters);
  }

  Summary to_the_end() {
    std::optional<StopReason> stop = spent_budget();
    while (!stop) stop = update();
    summary_.stop = *stop;
    const bool goes_back = best_ && options_.keeps_best;
    summary_.kept_update = goes_back ? best_->update() : summary_.updates;
    if (goes_back) best_->restore();
    summary_.weight_decay = summary_.kept_update > 0 ? summary_.history[summary_.kept_update - 1].weight_decay
                                                     : options_.weight_decay.value_or(0);
    if (best_)
      summary_.validation_loss = goes_back ? best_->loss() : objective_.loss(Cases::validation, parameters_);
    summary_.loss = objective_.loss(Cases::training, parameters_);
    summary_.seconds = seconds();
    return summary_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  std::optional<StopReason> update() {
    const Index number = ++summary_.updates;
    auto [record, stop] =
        number <= first_order_updates_ ? first_order_->update(number) : hessian_free_->update(number);
    if (best_) record.validation_loss = best_->observe(record.number);
    record.seconds = seconds();
    summary_.products = record.products;
    summary_.history.push_back(record);

    const Next next = options_.callback ? options_.callback(record) : Next::proceed;
    if (next == Next::stop && stop != StopReason::not_finite) return StopReason::callback;
    if (stop) return stop;
    if (options_.target_loss && record.loss <= *options_.target_loss) return StopReason::target_loss;

    if (best_ && options_.patience > 0 && record.number - best_->update() >= options_.patience) {
      return StopReason::early_stopping;
    }
    return spent_budget();
  }

  std::optional<StopReason> spent_budget() const {
    if (summary_.updates >= options_.max_updates) return StopReason::max_updates;
    if (options_.max_seconds && seconds() >= *options_.max_seconds) return StopReason::max_seconds;
    return std::nullopt;
  }

  Clock::time_point start_ = Clock::now();
  Objective& objective_;
  Tensor parameters_;
  const TrainOptions& options_;
  Index first_order_updates_ = 0;
  std::optional<FirstOrder> first_order_;
  std::optional<HessianFree> hessian_free_;
  std::optional<BestOnValidation> best_;
  Summary summary_;
};

}  // namespace

Summary minimize(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
                 const TrainOptions& options) {
  return Run(backend, objective, parameters, mask, options).to_the_end();
}

}  // namespace hf
