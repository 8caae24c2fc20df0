#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hf {

/// For ASCII letters, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

/// The items with commas between them, and the middle left out if they are many.
inline std::string short_list(const std::vector<std::string>& items) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t k = 0; k < items.size(); ++k) {
    if (items.size() > most && k == most - 2) return list + ", ..., " + items.back();
    list.append(k == 0 ? "" : ", ").append(items[k]);
  }
  return list;
}

}  // namespace hf
