#pragma once

#include <chrono>
#include <exception>

#include "python/bindings/shared_backend.hpp"

namespace hf::python {

/// A function for long work to call often. It throws what a signal's handler raises, as Ctrl-C's does.
std::function<void()> signal_check();

/// Lets a Python callback and Ctrl-C stop a run between updates. What either raises waits until the run has
/// ended in its usual way, so that the net keeps its best weights.
class TrainingWatch {
 public:
  /// `callback` is None, or takes an update's dict and returns whether to stop.
  TrainingWatch(TrainOptions& options, nb::handle callback);

  /// Returns `train()`. Call it under the backend's lock.
  template <class Train>
  auto over(SharedBackend& backend, const Train& train) {
    if (backend.is_training)
      throw InputError("a callback cannot start a second training on the same backend");
    backend.is_training = true;
    const auto end = [](SharedBackend* used) { used->is_training = false; };
    const std::unique_ptr<SharedBackend, decltype(end)> ending(&backend, end);
    auto outcome = train();
    if (raised_) std::rethrow_exception(raised_);
    return outcome;
  }

 private:
  Next after(const Update& update);

  nb::handle callback_;
  std::chrono::steady_clock::time_point next_look_{};
  std::exception_ptr raised_;
};

}  // namespace hf::python
