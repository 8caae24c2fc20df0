#pragma once

#include <algorithm>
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

/// The start of a word from a file, fit for a message: in one line, and cut between characters of UTF-8.
inline std::string excerpt(std::string_view word) {
  std::size_t size = std::min<std::size_t>(word.size(), 60);
  while (size > 0 && size < word.size() && (word[size] & 0xC0) == 0x80) --size;
  std::string start(word.substr(0, size));
  std::ranges::replace_if(
      start, [](unsigned char c) { return c < ' '; }, ' ');
  return size < word.size() ? start + "..." : start;
}

/// The items with commas between them, and the middle left out if they are many.
inline std::string short_list(const std::vector<std::string>& items) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t k = 0; k < items.size(); ++k) {
    if (items.size() > most && k == most - 2) return list + ", ..., " + excerpt(items.back());
    list.append(k == 0 ? "" : ", ").append(excerpt(items[k]));
  }
  return list;
}

}  // namespace hf
