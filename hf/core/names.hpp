#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "hf/core/require.hpp"

namespace hf {

/// The enumerator at the position of `name`. Throws an InputError that lists the names if it is not there.
template <class Enum, std::size_t count>
Enum enumerator_named(std::string_view what, std::string_view name,
                      const std::array<std::string_view, count>& names) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string list;
  for (const std::string_view known : names) list.append(list.empty() ? "" : ", ").append(known);
  reject("there is no {} '{}'; choose from: {}", what, name, list);
}

}  // namespace hf
