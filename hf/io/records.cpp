#include "hf/io/records.hpp"

#include <algorithm>
#include <array>

#include "hf/core/require.hpp"

namespace hf {

RecordReader::RecordReader(std::string_view text, std::string source)
    : rest_(text), source_(std::move(source)) {
  skip_comments();
  separator_ = guess_separator();
}

// "#," and "#;" start a header whose first column is called #.
void RecordReader::skip_comments() {
  const auto at_comment = [&] {
    return rest_.starts_with('#') &&
           !(rest_.size() > 1 && std::string_view(",;\t").find(rest_[1]) != std::string_view::npos);
  };
  while (!rest_.empty() && (at_line_end() || at_comment())) {
    while (!at_line_end()) rest_.remove_prefix(1);
    skip_line_end();
  }
}

// A comma comes last, because it may also be part of a number or a name in a file with another separator.
char RecordReader::guess_separator() const {
  constexpr std::string_view candidates = "\t;,";
  constexpr int sample_lines = 20;
  std::array<int, candidates.size()> lines_with{};
  int lines = 0;
  std::string unquoted;
  bool in_quotes = false;
  for (std::size_t k = 0; k <= rest_.size() && lines < sample_lines; ++k) {
    const char c = k < rest_.size() ? rest_[k] : '\n';
    if (c == '"') in_quotes = !in_quotes;
    if (in_quotes) continue;
    if (c != '\n' && c != '\r') {
      unquoted += c;
    } else if (!unquoted.empty()) {
      ++lines;
      for (std::size_t i = 0; i < candidates.size(); ++i)
        lines_with[i] += unquoted.find(candidates[i]) != std::string::npos ? 1 : 0;
      unquoted.clear();
    }
  }
  const auto* most = std::ranges::max_element(lines_with);
  return *most > 0 && 2 * *most >= lines ? candidates[most - lines_with.data()] : blanks;
}

bool RecordReader::next() {
  while (!rest_.empty()) {
    read_record();
    if (!std::ranges::all_of(cells_, &std::string::empty)) return true;
  }
  return false;
}

void RecordReader::skip_padding() {
  while (!rest_.empty() && is_padding(rest_[0])) rest_.remove_prefix(1);
}

void RecordReader::skip_line_end() {
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
  ++line_;
}

void RecordReader::read_record() {
  cells_.clear();
  record_line_ = line_;
  while (true) {
    skip_padding();
    if (rest_.starts_with('"')) {
      cells_.push_back(read_quoted());
    } else {
      cells_.emplace_back(read_plain());
    }
    skip_padding();
    if (at_line_end()) return skip_line_end();
    if (separator_ == blanks) continue;
    require(rest_[0] == separator_, "{}, line {}, column {}: there is more text after the closing quote",
            source_, line_, cells_.size());
    rest_.remove_prefix(1);
  }
}

std::string_view RecordReader::read_plain() {
  std::string_view cell(rest_.begin(), std::ranges::find_if(rest_, [&](char c) { return ends_cell(c); }));
  rest_.remove_prefix(cell.size());
  while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
  return cell;
}

std::string RecordReader::read_quoted() {
  std::string cell;
  // Each turn starts at a quote: the opening one, or the second of a pair that stands for one.
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const std::size_t closing = rest_.find('"', 1);
    require(closing != std::string_view::npos, "{}, line {}, column {}: a quote is never closed", source_,
            line_, cells_.size() + 1);
    cell.append(rest_.begin() + (first ? 1 : 0), rest_.begin() + closing);
    rest_.remove_prefix(closing + 1);
  }
  line_ += std::ranges::count(cell, '\n');
  cell.erase(cell.find_last_not_of(" \t") + 1);
  return cell.erase(0, cell.find_first_not_of(" \t"));
}

}  // namespace hf
