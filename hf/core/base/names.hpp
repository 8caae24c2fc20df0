#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "hf/core/base/require.hpp"

namespace hf {

/// The enumerator at the position of `name`. Throws an InputError that lists the names if it is not there.
template <class Enum>
Enum enumerator_named(std::string_view what, std::string_view name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string list;
  for (const std::string_view known : names) list.append(list.empty() ? "" : ", ").append(known);
  reject("there is no {} '{}'; choose from: {}", what, name, list);
}

/// Whether a name can stand in messages and files as it is.
inline bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
}

inline void require_named_function(std::string_view what, std::string_view name, bool has_function) {
  require(is_plain_name(name), "a custom {} needs a name in printable ASCII, not '{}'", what, name);
  require(has_function, "the custom {} '{}' has no function", what, name);
}

}  // namespace hf
