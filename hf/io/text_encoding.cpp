#include "hf/io/text_encoding.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

#include <iconv.h>

#include "hf/core/require.hpp"

namespace hf {
namespace {

/// Nothing if the bytes are not valid in that encoding.
std::optional<std::string> convert(std::string& bytes, const char* encoding) {
  // No character of these encodings grows by more than three times.
  std::string converted(3 * bytes.size(), '\0');
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  char *in = bytes.data(), *out = converted.data();
  std::size_t in_left = bytes.size(), out_left = converted.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return std::nullopt;
  converted.resize(converted.size() - out_left);
  return converted;
}

std::optional<std::string> decode(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return convert(bytes, "UTF-16");
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 128; })) return bytes;
  std::optional<std::string> text = convert(bytes, "UTF-8");
  return text ? text : convert(bytes, "WINDOWS-1252");
}

}  // namespace

std::string to_utf8(std::string bytes, std::string_view source) {
  std::optional<std::string> text = decode(std::move(bytes));
  if (!text || text->find('\0') != std::string::npos) {
    reject("{} is not a text file; save the table as CSV", source);
  }
  return std::move(*text);
}

}  // namespace hf
