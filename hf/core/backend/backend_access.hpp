#pragma once

#include "hf/api/backend_handle.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf {

/// What a call may use.
struct Allowance {
  std::optional<double> given_memory;  ///< The user's budget, in bytes.
  double usual_memory = 0;
  int host_threads = 1;

  double memory() const { return given_memory.value_or(usual_memory); }
};

/// The library's way through the opaque handle.
struct BackendAccess {
  static Backend& backend(const BackendHandle& handle);
  static Allowance& allowance(const BackendHandle& handle);

  /// A handle to any backend, with the cross-check and the log that `options` asks for.
  static BackendHandle wrap(std::shared_ptr<Backend> backend, const BackendOptions& options);

  static void log(const BackendHandle& handle, std::string_view message);
};

}  // namespace hf
