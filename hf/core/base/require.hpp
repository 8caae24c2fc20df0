#pragma once

#include <utility>

#include <fmt/core.h>

#include "hf/api/error.hpp"

namespace hf {

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws InputError unless `holds`. The arguments are evaluated either way, so keep them cheap.
template <class... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) reject(message, std::forward<Args>(args)...);
}

}  // namespace hf
