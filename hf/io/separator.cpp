#include "hf/io/separator.hpp"

#include <algorithm>
#include <array>

#include "hf/io/records.hpp"

namespace hf {
namespace {

/// A comma comes last, because it may also be part of a number or a name in a file with another separator.
constexpr std::string_view separator_candidates = "\t;|,";

/// "#," and "#;" start a header whose first column is called #.
bool is_comment(std::string_view line) {
  return line.starts_with('#') &&
         (line.size() == 1 || separator_candidates.find(line[1]) == std::string_view::npos);
}

char guess_separator(std::string_view text) {
  constexpr int sample_lines = 200;
  std::array<int, separator_candidates.size()> lines_with{};
  int lines = 0;
  std::string unquoted;
  for (std::size_t k = 0; k <= text.size() && lines < sample_lines; ++k) {
    const char c = k < text.size() ? text[k] : '\n';
    // Within a word a quote is a letter, as in 5" disks.
    const bool opens_quote =
        c == '"' &&
        (unquoted.empty() || std::string_view("\t;|, \"").find(unquoted.back()) != std::string_view::npos);
    if (opens_quote) k = std::min(text.find('"', k + 1), text.size() - 1);
    if (c != '\n' && c != '\r') {
      unquoted += c;
    } else if (!unquoted.empty()) {
      ++lines;
      for (std::size_t i = 0; i < lines_with.size(); ++i)
        lines_with[i] += unquoted.find(separator_candidates[i]) != std::string::npos ? 1 : 0;
      unquoted.clear();
    }
  }
  // A title may have a comma, or lack the separator, so a candidate that is nearly as common as the most
  // wins.
  const int most = std::ranges::max(lines_with);
  const auto* first = std::ranges::find_if(lines_with, [&](int count) { return 3 * count > 2 * most; });
  return most > 0 && 2 * most >= lines ? separator_candidates[first - lines_with.data()]
                                       : RecordReader::blanks;
}

}  // namespace

Opening read_opening(std::string_view text, Index lines_to_skip) {
  Opening opening;
  std::optional<char> declared;
  for (; !text.empty(); ++opening.skipped_lines) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (opening.skipped_lines >= lines_to_skip) {
      if (line.size() == 5 && line.starts_with("sep=")) {
        declared = line.back();
      } else if (is_comment(line)) {
        opening.last_comment = line.substr(1);
      } else if (!line.empty()) {
        break;
      }
    }
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  opening.skipped_lines = std::max(opening.skipped_lines, lines_to_skip);
  opening.separator = declared ? *declared : guess_separator(text);
  return opening;
}

}  // namespace hf
