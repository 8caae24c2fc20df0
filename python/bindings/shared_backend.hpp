#pragma once

// A backend serves one thread at a time. Without the interpreter's lock, it needs its own.

#include <mutex>

#include <nanobind/nanobind.h>

#include "hf/hf.hpp"
#include "python/bindings/interpreter_lock.hpp"

namespace hf::python {

namespace nb = nanobind;

struct SharedBackend {
  BackendHandle handle;
  std::recursive_mutex mutex{};  ///< A callback may use the net that called it.
  bool is_training = false;

  explicit SharedBackend(BackendHandle backend) : handle(std::move(backend)) {}

  /// No thread waits for the mutex while it has the interpreter's lock, so the work may take that again.
  template <class Work>
  auto run(const Work& work) {
    return without_interpreter([&] {
      const std::lock_guard lock(mutex);
      return work();
    });
  }
};

/// An object that is made, used and destroyed under its backend's lock.
template <class T>
class OnBackend {
 public:
  template <class Make>
  OnBackend(const std::shared_ptr<SharedBackend>& backend, const Make& make)
      : backend_(backend),
        object_(backend->run([&] { return new T(make(backend->handle)); }), [backend](T* object) {
          // While the interpreter closes, a daemon thread may keep the backend's lock for good.
          if (Py_IsInitialized() != 0) backend->run([&] { delete object; });
        }) {}

  /// Takes `make(source)`, which must not refer to the source.
  template <class Source, class Make>
  OnBackend(const OnBackend<Source>& source, const Make& make)
      : OnBackend(source.backend_, [&](const BackendHandle&) { return make(*source.object_); }) {}

  /// What `find(whole)` points at, which keeps the whole alive.
  template <class Whole, class Find>
  static OnBackend part_of(const OnBackend<Whole>& whole, const Find& find) {
    OnBackend part;
    part.backend_ = whole.backend_;
    part.object_ = {whole.object_, find(*whole.object_)};
    return part;
  }

  const std::shared_ptr<SharedBackend>& backend() const { return backend_; }

  /// Returns `work(object)`.
  template <class Work>
  auto use(const Work& work) const {
    return backend_->run([&] { return std::invoke(work, *object_); });
  }

 private:
  template <class>
  friend class OnBackend;
  OnBackend() = default;

  std::shared_ptr<SharedBackend> backend_;
  std::shared_ptr<T> object_;
};

}  // namespace hf::python
