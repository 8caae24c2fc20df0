#pragma once

#include <string>
#include <string_view>

namespace hf {

/// Text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252, as UTF-8 without a mark.
/// Throws InputError, naming `source`, if the bytes are not text.
std::string to_utf8(std::string bytes, std::string_view source);

}  // namespace hf
