#pragma once

// Before 3.14, an interpreter that is closing ends any daemon thread that asks for its lock. That unwinds the
// thread's stack, which aborts the program at the first destructor that asks again, as nanobind's guards do.
// Here such a thread sleeps until the process ends, as it does from 3.14 on.

#include <memory>

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace hf::python {

[[noreturn]] inline void sleep_for_good() {
  while (true) pause();
}

template <class Work>
auto sleep_if_ended(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    sleep_for_good();
  }
}

/// Returns `work()`, during which other Python threads run.
template <class Work>
auto without_interpreter(const Work& work) {
  const auto retake = [](PyThreadState* state) { sleep_if_ended([&] { PyEval_RestoreThread(state); }); };
  const std::unique_ptr<PyThreadState, decltype(retake)> released(PyEval_SaveThread());
  return work();
}

/// Returns `work()`, which may call Python.
template <class Work>
auto with_interpreter(const Work& work) {
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) sleep_for_good();
  PyGILState_STATE state = sleep_if_ended(PyGILState_Ensure);
  const auto release = [](const PyGILState_STATE* taken) { PyGILState_Release(*taken); };
  const std::unique_ptr<PyGILState_STATE, decltype(release)> held(&state);
  return sleep_if_ended(work);
}

}  // namespace hf::python
