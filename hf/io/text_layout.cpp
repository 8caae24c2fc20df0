#include "hf/io/text_layout.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "hf/core/require.hpp"
#include "hf/io/separator.hpp"
#include "hf/model/table_data.hpp"

namespace hf {
namespace {

struct Record {
  Index line = 0;
  std::vector<std::string> cells;

  std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
};

using Records = std::span<const Record>;

enum class CellKind { missing, number, word };

/// In either format.
CellKind kind_of(std::string_view cell) {
  std::optional<double> number = parse_cell(cell, DecimalMark::point);
  if (!number) number = parse_cell(cell, DecimalMark::comma);
  return !number ? CellKind::word : std::isnan(*number) ? CellKind::missing : CellKind::number;
}

Index count_of(CellKind kind, const Record& record) {
  return std::ranges::count(record.cells, kind, kind_of);
}

std::vector<Record> sample_records(RecordReader& reader, char separator, Index skipped_lines) {
  constexpr std::size_t fewest_records = 6, most_records = 1000, most_cells = 100'000;
  reader.restart(separator, skipped_lines);
  std::vector<Record> records;
  for (std::size_t cells = 0;
       (records.size() < fewest_records || (records.size() < most_records && cells < most_cells)) &&
       reader.next();) {
    records.push_back({reader.line(), {reader.cells().begin(), reader.cells().end()}});
    cells += reader.cells().size();
  }
  return records;
}

/// The commonest number of cells. The later half, where there are no titles, counts twice, and a tie goes to
/// the wider.
std::size_t usual_width(Records records) {
  std::map<std::size_t, int, std::greater<>> counts;
  for (std::size_t k = 0; k < records.size(); ++k)
    counts[records[k].cells.size()] += k < records.size() / 2 ? 1 : 2;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

/// Takes the lines above the rows off the front of a sample, one kind after another.
class LayoutFinder {
 public:
  LayoutFinder(Records sample, const std::string& source, const ReadOptions& options, char separator)
      : rest_(sample),
        source_(source),
        options_(options),
        width_(usual_width(sample)),
        layout_{.separator = separator} {
    for (const Record& record : sample.subspan(sample.size() / 2)) {
      if (record.cells.size() == width_) used_width_ = std::max(used_width_, filled_width(record.cells));
    }
  }

  TextLayout find(std::string_view last_comment) && {
    const Record* last_title = skip_titles();
    layout_.has_header = options_.header ? *options_.header : is_header();
    if (layout_.has_header) {
      take_header();
    } else {
      if (last_title != nullptr) require_no_names_in(*last_title);
      measure(rest_.front(), rest_.front().cells.size());
      layout_.names.resize(layout_.fewest_cells);
      if (!options_.header) take_names_from(last_comment);
    }
    require(!rest_.empty(), "{} has a header but no rows", source_);
    layout_.lines_before_rows = rest_.front().line - 1;
    choose_marks();
    return std::move(layout_);
  }

 private:
  void skip(std::string_view what) {
    const Record& record = rest_.front();
    if (layout_.notes.size() < 5) {
      layout_.notes.push_back(
          fmt::format("{}, line {} is skipped as {}: '{}'", source_, record.line, what,
                      excerpt(as_utf8(*std::ranges::find_if_not(record.cells, &std::string::empty)))));
    }
    rest_ = rest_.subspan(1);
  }

  void measure(const Record& record, std::size_t fewest_cells) {
    layout_.measured_line = record.line;
    layout_.fewest_cells = fewest_cells;
  }

  /// R writes no name above its row numbers.
  bool lacks_name_of_row_numbers() const {
    const auto is_numbered = [&](std::size_t row) {
      return row >= rest_.size() || rest_[row].cells[0] == std::to_string(row);
    };
    return rest_.size() > 1 && rest_[0].cells.size() + 1 == width_ && used_width_ == width_ &&
           is_numbered(1) && is_numbered(2) && is_numbered(3) && count_of(CellKind::number, rest_[0]) == 0 &&
           rest_[0].filled() + 1 == width_ && rest_.size() > 3;
  }

  bool fits(const Record& record) const {
    return record.cells.size() >= used_width_ && filled_width(record.cells) <= width_;
  }

  /// Such as a title, a date or a row of names for groups of columns, which a spreadsheet pads with
  /// separators.
  bool is_title() const {
    const Record& record = rest_.front();
    if (rest_.size() == 1 || width_ == 1 || count_of(CellKind::word, record) == 0 ||
        lacks_name_of_row_numbers())
      return false;
    if (!fits(record)) return true;
    const auto is_fuller_header = [&](const Record& later) {
      return fits(later) && later.filled() > record.filled() && count_of(CellKind::number, later) == 0 &&
             !resembles_rows(later);
    };
    const Records below = rest_.subspan(1, std::min<std::size_t>(rest_.size() - 1, 10));
    const bool is_sparse = 2 * record.filled() <= used_width_;
    return (record.filled() == 1 && !record.cells[0].empty() && used_width_ > 2 && !is_category(record, 0)) ||
           (is_sparse && std::ranges::any_of(below, is_fuller_header));
  }

  const Record* skip_titles() {
    const Record* last = nullptr;
    for (; is_title(); skip("a title")) last = &rest_.front();
    return last;
  }

  // With a separator, a line of several cells above rows without names is their header, or a row, gone wrong.
  void require_no_names_in(const Record& title) const {
    const bool has_separator = layout_.separator != RecordReader::blanks;
    // One name above two columns may be above one with decimal commas.
    const bool is_plain_title = title.filled() == 1 ? width_ > 2 || layout_.separator != ','
                                                    : !has_separator && count_of(CellKind::number, title) <
                                                                            count_of(CellKind::word, title);
    require(is_plain_title,
            "{}, line {} has {} cells, but line {} has {}; mend it or, if it is a title, skip it (--skip {})",
            source_, title.line, title.cells.size(), rest_.front().line, rest_.front().cells.size(),
            title.line);
  }

  /// Whether the rows below the record have a cell of that kind in the column.
  bool has_below(CellKind kind, const Record& record, std::size_t col) const {
    return any_below(record, col, [&](const std::string& cell) { return kind_of(cell) == kind; });
  }

  bool is_category(const Record& record, std::size_t col) const {
    return kind_of(record.cells[col]) == CellKind::word &&
           any_below(record, col, [&](const std::string& cell) { return cell == record.cells[col]; });
  }

  template <class Test>
  bool any_below(const Record& record, std::size_t col, const Test& test) const {
    return std::any_of(&record + 1, rest_.data() + rest_.size(),
                       [&](const Record& row) { return col < row.cells.size() && test(row.cells[col]); });
  }

  std::vector<std::size_t> words_above_numbers(const Record& record) const {
    std::vector<std::size_t> cols;
    for (std::size_t col = 0; col < record.cells.size(); ++col) {
      if (kind_of(record.cells[col]) == CellKind::word && has_below(CellKind::number, record, col))
        cols.push_back(col);
    }
    return cols;
  }

  /// For a record without numbers: whether its words are those of the rows, and none stands for a number.
  bool resembles_rows(const Record& record) const {
    if (!words_above_numbers(record).empty()) return false;
    for (std::size_t col = 0; col < record.cells.size(); ++col) {
      if (kind_of(record.cells[col]) == CellKind::word && !is_category(record, col)) return false;
    }
    return true;
  }

  /// pandas calls unnamed columns 0, 1, 2, ... That row is not data if the data is not whole numbers.
  bool is_default_numbering(const Record& record) const {
    const std::vector<std::string>& cells = record.cells;
    const std::size_t first = cells[0].empty() ? 1 : 0;
    std::size_t fractional_columns = 0;
    for (std::size_t col = first; col < cells.size(); ++col) {
      if (cells[col] != std::to_string(col - first)) return false;
      const auto is_fraction = [](const std::string& cell) {
        const double x = parse_cell(cell, DecimalMark::point).value_or(0.5);
        return kind_of(cell) == CellKind::number && x != std::floor(x);
      };
      fractional_columns += any_below(record, col, is_fraction) ? 1 : 0;
    }
    return cells.size() - first >= 3 && 2 * fractional_columns > cells.size() - first;
  }

  bool is_header() const {
    const Record& record = rest_.front();
    const Index numbers = count_of(CellKind::number, record);
    if (numbers == 0) return !resembles_rows(record);
    const std::vector<std::size_t> words = words_above_numbers(record);
    if (words.empty()) return is_default_numbering(record);
    require(std::ssize(words) > numbers,
            "{}, line {}, column {}: '{}' is not a number, but other cells of this first row are; correct it "
            "or, if "
            "the row holds names, say so (--header yes)",
            source_, record.line, words[0] + 1, excerpt(as_utf8(record.cells[words[0]])));
    return true;
  }

  /// Units or explanations. One word alone above numbers is more likely a slip, unless it is in brackets.
  bool is_further_header(const Record& record) const {
    if (!fits(record) || count_of(CellKind::number, record) > 0) return false;
    const std::vector<std::size_t> words = words_above_numbers(record);
    const auto is_bracketed = [&](std::size_t col) { return record.cells[col].find_first_of("([") == 0; };
    return words.size() >= 2 || (words.size() == 1 && is_bracketed(words[0]));
  }

  static std::size_t different_names(const Record& record) {
    std::set<std::string_view> names(record.cells.begin(), record.cells.end());
    names.erase("");
    return names.size();
  }

  // Of several such rows, the first that tells the columns apart best has the names.
  void take_header() {
    const bool names_lack_first = lacks_name_of_row_numbers();
    std::size_t count = 1;
    while (count < std::min<std::size_t>(rest_.size(), 4) && is_further_header(rest_[count])) ++count;
    const Record& names = *std::ranges::max_element(rest_.first(count), {}, different_names);
    if (names_lack_first) layout_.names.emplace_back();
    std::ranges::transform(names.cells, std::back_inserter(layout_.names), as_utf8);
    measure(names, filled_width(layout_.names));
    for (; count > 0; --count) {
      if (&rest_.front() != &names) {
        skip("part of the header");
      } else {
        rest_ = rest_.subspan(1);
      }
    }
  }

  /// NumPy writes its header as a comment.
  void take_names_from(std::string_view comment) {
    if (layout_.separator == RecordReader::blanks || width_ < 2 ||
        std::ranges::count(comment, layout_.separator) + 1 != std::ssize(layout_.names))
      return;
    std::vector<std::string> names;
    for (std::size_t first = 0, end = 0; first <= comment.size(); first = end + 1) {
      end = std::min(comment.find(layout_.separator, first), comment.size());
      std::string_view name = comment.substr(first, end - first);
      name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
      if (name.find(' ') != std::string_view::npos || kind_of(name) != CellKind::word) return;
      names.push_back(as_utf8(name));
    }
    layout_.names = std::move(names);
    layout_.has_header = true;
  }

  void choose_marks() {
    std::vector<MarkVotes> votes(layout_.names.size());
    for (const Record& record : rest_) {
      for (std::size_t col = 0; col < std::min(votes.size(), record.cells.size()); ++col)
        votes[col].add(record.cells[col]);
    }
    const bool any_point = std::ranges::any_of(votes, &MarkVotes::point),
               any_comma = std::ranges::any_of(votes, &MarkVotes::comma);
    // Spreadsheets write commas between cells where they write decimal points, and semicolons where they do
    // not.
    const DecimalMark usual = any_point != any_comma ? (any_point ? DecimalMark::point : DecimalMark::comma)
                              : any_comma || layout_.separator == ';' ? DecimalMark::unknown
                              : layout_.separator == ','              ? DecimalMark::point
                                                                      : DecimalMark::likely_point;
    for (const auto [point, comma] : votes) {
      if (options_.decimal_mark) {
        layout_.marks.push_back(*options_.decimal_mark == ',' ? DecimalMark::comma : DecimalMark::point);
      } else {
        layout_.marks.push_back(point + comma == 0 ? usual
                                : comma > point    ? DecimalMark::comma
                                                   : DecimalMark::point);
      }
    }
    if (any_comma && !options_.decimal_mark) layout_.notes.push_back(source_ + " has decimal commas");
  }

  Records rest_;
  const std::string& source_;
  const ReadOptions& options_;
  std::size_t width_;
  std::size_t used_width_ = 1;  ///< Without the columns at the end that are always empty.
  TextLayout layout_;
};

}  // namespace

TextLayout find_layout(RecordReader& reader, const ReadOptions& options) {
  const Opening opening = read_opening(reader.opening(), options.skipped_lines);
  const std::string last_comment(opening.last_comment);
  char separator = options.separator.value_or(opening.separator);
  std::vector<Record> sample = sample_records(reader, separator, opening.skipped_lines);
  require(!sample.empty(), "{} is empty", reader.source());
  // The name of a single column may have spaces.
  if (separator == RecordReader::blanks && usual_width(sample) == 1 && sample.front().cells.size() > 1 &&
      count_of(CellKind::word, sample.front()) > 0)
    sample = sample_records(reader, separator = RecordReader::none, opening.skipped_lines);
  return LayoutFinder(sample, reader.source(), options, separator).find(last_comment);
}

}  // namespace hf
