#include <chrono>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/solver/problem/stepper_state.hpp"

namespace hf {

StepperState::StepperState(const BackendHandle& backend_handle, const StepperOptions& given)
    : handle(backend_handle),
      backend(BackendAccess::backend(handle)),
      options{.weight_decay = given.weight_decay,
              .gradient_batch = std::numeric_limits<Index>::max(),
              .damping = given.damping,
              .cg = given.cg} {
  validate(options);
}

View StepperState::checked(const View& parameters) const {
  validate_output_view(backend, parameters, "the parameters");
  const View row = as_row(parameters);
  require(row.rows == 1 && row.cols > 0 && is_real(row.dtype),
          "the parameters must be a vector of f32 or f64, not {} x {} of {}", parameters.rows,
          parameters.cols, to_string(row.dtype));
  return row;
}

Objective& StepperState::objective_for(const StepForm& form, const MakeObjective& make) {
  if (objective_ && form_.serves(form)) return *objective_;
  solver_.reset();
  objective_.reset();
  values = Buffer();
  if (!form_.serves(form)) {
    form_ = form;
    restored_.clear();
  }
  objective_ = make(form_.capacity);
  values = Buffer(backend, form_.dtype, 1, form_.size);
  return *objective_;
}

Update StepperState::update(Index cases) {
  const auto start = std::chrono::steady_clock::now();
  if (!solver_) {
    TrainOptions carried = options;
    if (damping_) carried.damping.initial = damping_;
    solver_.emplace(*objective_, Variables{backend, values}, resolve(objective_->shape(), carried));
    SavedState saved = std::exchange(restored_, {});
    if (saved.contains("solver.products"))
      solver_->archive(Archive(backend, saved, Archive::Mode::read, "solver."));
  }
  // The damping holds on to what the earlier batches taught. In mere proportion to their sizes, a few cases
  // would still decide the stiff directions.
  if (const Index before = std::exchange(cases_, cases); before > 0 && cases > 0 && before != cases)
    solver_->multiply_damping(std::pow(static_cast<double>(before) / static_cast<double>(cases), 2));
  const Index products_before = solver_->products();
  auto [record, stop] = solver_->update(updates_ + 1);
  require(stop != StopReason::not_finite, "the loss or its gradient is not finite at the present parameters");
  ++updates_;
  if (record.damping > 0) damping_ = record.damping;
  // The damping has gone to an extreme on this batch, which would not suit the next one.
  if (stop) {
    solver_.reset();
    damping_.reset();
  }
  record.products = products_ += record.products - products_before;
  record.seconds = seconds_ +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return record;
}

void StepperState::archive(const Archive& state) {
  state("kind", form_.kind);
  state("dtype", form_.dtype);
  state("size", form_.size);
  state.numbers("details", form_.details);
  state("capacity", form_.capacity);
  state("updates", updates_);
  state("products", products_);
  state("cases", cases_);
  state("damping", damping_);
  state("seconds", seconds_);
  state.require_sound("damping", damping_.value_or(1) > 0 && std::isfinite(damping_.value_or(1)));
}

SavedState StepperState::save() {
  SavedState saved = restored_;
  const Archive state(backend, saved, Archive::Mode::write);
  archive(state);
  if (solver_) solver_->archive(state.within("solver"));
  return saved;
}

void StepperState::restore(SavedState saved) {
  for (const auto& [name, array] : saved)
    require(is_real(array.dtype) && array.bytes.size() == checked_bytes(array.rows, array.cols, array.dtype),
            "the saved run is damaged: '{}' does not fit its shape", name);
  solver_.reset();
  objective_.reset();
  archive(Archive(backend, saved, Archive::Mode::read));
  restored_ = std::move(saved);
}

Stepper::Stepper(const BackendHandle& backend, const StepperOptions& options)
    : state_(std::make_unique<StepperState>(backend, options)) {}
Stepper::Stepper(Stepper&& other) noexcept = default;
Stepper& Stepper::operator=(Stepper&& other) noexcept = default;
Stepper::~Stepper() = default;

StepperState& Stepper::state() const {
  require(state_ != nullptr, "this stepper has been moved from");
  return *state_;
}

SavedState Stepper::save() const { return state().save(); }
void Stepper::restore(SavedState saved) { state().restore(std::move(saved)); }

}  // namespace hf
