#include "hf/core/base/text.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include <fmt/core.h>
#include <utf8proc.h>

#include "hf/api/error.hpp"

namespace hf {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool steers_terminal(utf8proc_int32_t code) {
  const bool sets_direction = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return sets_direction || (utf8proc_category(code) == UTF8PROC_CATEGORY_CC && code != '\n' && code != '\t');
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const auto size =
        std::max<utf8proc_ssize_t>(utf8proc_iterate(bytes_of(text), std::ssize(text), &code), 1);
    if (code >= 0 && !steers_terminal(code)) {
      shown += text.substr(0, size);
    } else {
      shown += size == 1 ? fmt::format("\\x{:02x}", *bytes_of(text)) : fmt::format("\\u{:04x}", code);
    }
    text.remove_prefix(size);
  }
  return shown;
}

// A program may give any bytes as a name. What is not UTF-8 is only equal to itself.
std::string case_folded(std::string_view text) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(bytes_of(text), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return size < 0 ? std::string(text) : std::string(mapped, mapped + size);
}

std::string excerpt(std::string_view word) {
  std::size_t size = std::min<std::size_t>(word.size(), 60);
  while (size > 0 && size < word.size() && (word[size] & 0xC0) == 0x80) --size;
  std::string start(word.substr(0, size));
  std::ranges::replace(start, '\n', ' ');
  return printable(start) + (size < word.size() ? "..." : "");
}

std::string short_list(const std::vector<std::string>& items) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t k = 0; k < items.size(); ++k) {
    if (items.size() > most && k == most - 2) return list + ", ..., " + excerpt(items.back());
    list.append(k == 0 ? "" : ", ").append(excerpt(items[k]));
  }
  return list;
}

}  // namespace hf
