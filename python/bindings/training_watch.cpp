#include "python/bindings/training_watch.hpp"

#include "python/bindings/convert.hpp"

namespace hf::python {
namespace {

// Beside a busy Python thread, each turn at the interpreter's lock costs 5 ms, which is many small updates.
constexpr std::chrono::milliseconds between_looks(100);

}  // namespace

std::function<void()> signal_check() {
  return [last_look = std::chrono::steady_clock::now()]() mutable {
    const auto now = std::chrono::steady_clock::now();
    if (now < last_look + between_looks) return;
    last_look = now;
    with_interpreter([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  };
}

TrainingWatch::TrainingWatch(TrainOptions& options, nb::handle callback) : callback_(callback) {
  options.callback = [this](const Update& update) { return after(update); };
}

Next TrainingWatch::after(const Update& update) {
  const auto now = std::chrono::steady_clock::now();
  if (callback_.is_none() && now < next_look_) return Next::proceed;
  next_look_ = now + between_looks;

  return with_interpreter([&] {
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return !callback_.is_none() && nb::cast<bool>(callback_(to_python(update))) ? Next::stop
                                                                                  : Next::proceed;
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
      return Next::stop;
    }
  });
}

}  // namespace hf::python
