#pragma once

#include <string_view>

#include <nlohmann/json.hpp>

namespace hf {

/// Parses JSON from a file. nlohmann::json copies and compares by recursion, so text that nests far deeper
/// than any of our formats would overflow the stack. Such text gets the exception that any other damage gets.
template <class Json>
Json parse_shallow_json(std::string_view text) {
  constexpr int deepest = 64;
  std::size_t end = 0;
  bool is_in_string = false;
  for (int depth = 0; end < text.size() && depth <= deepest; ++end) {
    const char c = text[end];
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string && c == '\\') ++end;
    if (!is_in_string) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
  }
  return Json::parse(text.substr(0, end));
}

}  // namespace hf
