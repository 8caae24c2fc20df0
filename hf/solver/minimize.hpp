#pragma once

#include <chrono>

#include "hf/solver/best_on_validation.hpp"
#include "hf/solver/first_order.hpp"
#include "hf/solver/hessian_free.hpp"

namespace hf {

/// Runs updates on `parameters`, in place, until there is a reason to stop. With validation
/// cases it leaves the best parameters there. The options must be valid; those about batches and frozen
/// parameters are for the caller to turn into the objective and the optional mask.
Summary minimize(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
                 const TrainOptions& options);

/// The same, in parts, between which its state can be saved.
class Run {
 public:
  Run(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
      const TrainOptions& options);

  void update_to_the_end();
  /// Leaves the parameters that it keeps.
  Summary finish();

  /// Between updates, or in the callback. Only a new run can read.
  void archive(const Archive& state);
  /// The ones that it would keep if it ended now.
  const Tensor& best_parameters() const {
    return best_ && options_.keeps_best ? best_->parameters() : parameters_;
  }
  Index updates() const { return summary_.updates; }
  double seconds() const {
    return earlier_seconds_ + std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<StopReason> update();
  std::optional<StopReason> reached_goal(const Update& record) const;
  std::optional<StopReason> spent_budget() const;

  Clock::time_point start_ = Clock::now();
  double earlier_seconds_ = 0;
  Objective& objective_;
  Tensor parameters_;
  const TrainOptions& options_;
  Index first_order_updates_ = 0;
  std::optional<FirstOrder> first_order_;
  std::optional<HessianFree> hessian_free_;
  std::optional<BestOnValidation> best_;
  std::optional<StopReason> own_stop_;  ///< One that higher limits would not lift.
  Summary summary_;
};

void archive(const Archive& state, Summary& summary);

}  // namespace hf
