#pragma once

#include "hf/core/backend.hpp"
#include "hf/core/backend_handle.hpp"

namespace hf {

/// The library's way through the opaque handle.
struct BackendAccess {
  static Backend& backend(const BackendHandle& handle);

  /// A handle to any backend, with the cross-check and the log that `options` asks for.
  static BackendHandle wrap(std::shared_ptr<Backend> backend, const BackendOptions& options);

  static void log(const BackendHandle& handle, std::string_view message);
};

}  // namespace hf
