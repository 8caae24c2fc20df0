#pragma once

#include "hf/api/stepper.hpp"
#include "hf/solver/update/hessian_free.hpp"

namespace hf {

/// What a solver was built for.
struct StepForm {
  enum class Kind { net, residuals, jacobian, products, sampled_products };

  Kind kind = Kind::net;
  DType dtype = DType::f64;
  Index size = 0;                 ///< Of the solver's vectors.
  std::vector<double> details{};  ///< All else that must stay the same.
  Index capacity = 0;             ///< The rows or cases of a batch, which may have fewer.

  bool serves(const StepForm& batch) const {
    return kind == batch.kind && dtype == batch.dtype && size == batch.size && details == batch.details &&
           capacity >= batch.capacity;
  }
};

class StepperState : Immovable {
 public:
  using MakeObjective = std::function<std::unique_ptr<Objective>(Index capacity)>;

  StepperState(const BackendHandle& backend_handle, const StepperOptions& given);

  /// Returns the user's parameters as a row. Throws InputError if they are no vector of reals.
  View checked(const View& parameters) const;
  /// The objective of the last step, if it serves that form. Otherwise it makes a new one.
  Objective& objective_for(const StepForm& form, const MakeObjective& make);
  /// Updates the `values` on that objective, whose batch has that many cases, or 0 if that is not known.
  Update update(Index cases);

  SavedState save();
  void restore(SavedState saved);

  BackendHandle handle;  ///< First, so that it outlives the buffers.
  Backend& backend;
  TrainOptions options;
  Buffer values;

 private:
  void archive(const Archive& state);

  StepForm form_;
  Index updates_ = 0, products_ = 0;
  Index cases_ = 0;                ///< Of the last batch.
  std::optional<double> damping_;  ///< Of the last update.
  double seconds_ = 0;
  SavedState restored_;  ///< It waits here for the next step, which builds the solver.
  std::unique_ptr<Objective> objective_;
  std::optional<HessianFree> solver_;
};

}  // namespace hf
