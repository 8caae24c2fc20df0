#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/io/csv/sample.hpp"

namespace hf {
namespace {

/// A comma comes last, because it may also be part of a number or a name in a file with another separator.
constexpr std::string_view separator_candidates = "\t;|,";

/// The first lines that are not empty, without what is in quotes.
std::vector<std::string> unquoted_lines(std::string_view text) {
  constexpr std::size_t most_lines = 200;
  std::vector<std::string> lines;
  std::string line;
  for (std::size_t k = 0; k <= text.size() && lines.size() < most_lines; ++k) {
    const char c = k < text.size() ? text[k] : '\n';
    // Within a word a quote is a letter, as in 5" disks.
    const bool opens_quote = c == '"' && (line.empty() || std::string_view("\t;|, \"").find(line.back()) !=
                                                              std::string_view::npos);
    if (opens_quote) k = std::min(text.find('"', k + 1), text.size() - 1);
    if (c != '\n' && c != '\r') {
      line += c == '\t' && line.ends_with(',') ? ' ' : c;
    } else if (!line.empty()) {
      lines.push_back(std::exchange(line, {}));
    }
  }
  return lines;
}

std::vector<std::string_view> parts_of(std::string_view line, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t first = 0, end = 0; first < line.size(); first = end + 1) {
    end = std::min(line.find(separator, first), line.size());
    if (end > first) parts.push_back(line.substr(first, end - first));
  }
  return parts;
}

/// Such as "1,5 2,5".
bool has_decimal_commas_between_blanks(std::string_view line) {
  const std::vector<std::string_view> parts = parts_of(line, ' ');
  return parts.size() > 1 && std::ranges::all_of(parts, [](std::string_view part) {
           return !part.starts_with(',') && !part.ends_with(',') && kind_of(part) == CellKind::number;
         });
}

/// Such as "5.1    2.1".
bool is_aligned_numbers(std::string_view cell) {
  const std::vector<std::string_view> parts = parts_of(cell, ' ');
  return cell.find("  ", cell.find_first_not_of(' ')) < cell.find_last_not_of(' ') &&
         std::ranges::count(parts, CellKind::word, kind_of) == 0;
}

/// Numbers that are aligned with spaces are separate cells if every line, and so any header, then has as
/// many. A tab is only more blank space there.
bool spaces_separate_too(const std::vector<std::string>& lines) {
  std::set<std::size_t> widths;
  bool has_aligned_numbers = false;
  for (std::string line : lines) {
    if (line.find('\t') == std::string::npos) continue;
    has_aligned_numbers =
        has_aligned_numbers || std::ranges::any_of(parts_of(line, '\t'), is_aligned_numbers);
    std::ranges::replace(line, '\t', ' ');
    widths.insert(parts_of(line, ' ').size());
  }
  return has_aligned_numbers && widths.size() == 1;
}

struct Usage {
  int lines = 0;       ///< That have the separator.
  int even_lines = 0;  ///< That have it the commonest number of times.
};

Usage usage_of(char separator, const std::vector<std::string>& lines) {
  Usage usage;
  std::map<Index, int> lines_by_count;
  for (const std::string& line : lines) {
    const Index count = std::ranges::count(line, separator);
    if (count == 0 || (separator == ',' && has_decimal_commas_between_blanks(line))) continue;
    ++usage.lines;
    usage.even_lines = std::max(usage.even_lines, ++lines_by_count[count]);
  }
  return usage;
}

char guess_separator(const std::vector<std::string>& lines) {
  std::array<Usage, separator_candidates.size()> usages{};
  std::ranges::transform(separator_candidates, usages.begin(), [&](char c) { return usage_of(c, lines); });
  const int most = std::ranges::max(usages, {}, &Usage::lines).lines;
  if (most == 0 || 2 * most < std::ssize(lines)) return RecordReader::blanks;
  // A title may have a comma, or lack the separator, so a candidate that is nearly as common as the most
  // wins.
  const auto* first =
      std::ranges::find_if(usages, [&](const Usage& usage) { return 3 * usage.lines > 2 * most; });
  if (first == usages.begin() && spaces_separate_too(lines)) return RecordReader::blanks;
  // But lists such as "a|b" in a column leave the commas more regular.
  const bool commas_win = first != usages.begin() && usages.back().even_lines > first->even_lines &&
                          usages.back().even_lines == std::ssize(lines);
  return commas_win ? ',' : separator_candidates[first - usages.data()];
}

/// "#," and "#;" start a header whose first column is called #. A line like "#N/A,2" or "#00ff00,2" is a row.
bool is_comment(std::string_view line, const std::vector<std::string>& lines, char separator) {
  if (!line.starts_with('#')) return false;
  if (line.size() == 1 || line[1] == ' ') return true;
  if (separator_candidates.find(line[1]) != std::string_view::npos) return false;
  const auto separators = [&](std::string_view text) { return std::ranges::count(text, separator); };
  if (separator == RecordReader::blanks || separators(line) != separators(lines.back())) return true;
  return std::ranges::count(parts_of(line, separator), CellKind::number, kind_of) == 0 &&
         !lines.back().starts_with('#');
}

void require_no_arff(std::string_view text, Index lines_to_skip, const std::string& source) {
  if (!text.starts_with('%') && !text.starts_with('@') && !text.starts_with('\n') && !text.starts_with('\r'))
    return;
  const std::string folded = fmt::format("\n{}", case_folded(text));
  const std::size_t data = folded.find("\n@data", folded.find("\n@relation"));
  if (data == std::string::npos) return;
  const Index line = std::ranges::count(std::string_view(folded).substr(0, data + 1), '\n');
  require(lines_to_skip >= line,
          "{} is an ARFF file; save it as CSV, or read its rows without their names (`skipped_lines = {}`)",
          source, line);
}

}  // namespace

Opening read_opening(std::string_view text, Index lines_to_skip, const std::string& source) {
  require_no_arff(text, lines_to_skip, source);
  Opening opening;
  std::optional<char> declared;
  const std::vector<std::string> first_lines = unquoted_lines(text);
  const char likely_separator = guess_separator(first_lines);
  for (; !text.empty(); ++opening.skipped_lines) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (opening.skipped_lines >= lines_to_skip) {
      if (line.size() == 5 && line.starts_with("sep=")) {
        declared = line.back();
      } else if (is_comment(line, first_lines, likely_separator)) {
        ++opening.comments;
        opening.last_comment = line.substr(1);
      } else if (!line.empty()) {
        break;
      }
    }
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  opening.skipped_lines = std::max(opening.skipped_lines, lines_to_skip);
  opening.separator = declared ? *declared : guess_separator(unquoted_lines(text));
  return opening;
}

}  // namespace hf
