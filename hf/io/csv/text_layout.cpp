#include "hf/io/csv/text_layout.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "hf/core/base/require.hpp"
#include "hf/io/csv/sample.hpp"
#include "hf/table/table_data.hpp"

namespace hf {
namespace {

/// Takes the lines above the rows off the front of a sample, one kind after another.
class LayoutFinder {
 public:
  LayoutFinder(Records sample, const std::string& source, const ReadOptions& options, const TableHints& hints,
               char separator)
      : rest_(sample),
        source_(source),
        options_(options),
        hints_(hints),
        width_(usual_width(sample)),
        layout_{.separator = separator} {
    for (const Record& record : sample.subspan(sample.size() / 2)) {
      if (record.cells.size() == width_) used_width_ = std::max(used_width_, filled_width(record.cells));
    }
  }

  TextLayout find(const Opening& opening) && {
    const Record *first_record = rest_.data(), *last_title = skip_titles();
    layout_.has_header = options_.header
                             ? *options_.header
                             : starts_with_short_header() || starts_with_header(rest_, source_, hints_);
    bool names_are_in_comment = false;
    if (layout_.has_header) {
      if (!options_.header && rest_.front().count(CellKind::number) > 0)
        note(rest_.front(), "is taken as the header, though it holds numbers (`header = false`)");
      take_header();
    } else {
      if (last_title != nullptr) require_no_names_in(*last_title);
      measure(rest_.front(), rest_.front().cells.size());
      layout_.names.resize(layout_.fewest_cells);
      layout_.has_header = names_are_in_comment = !options_.header && take_names_from(opening.last_comment);
      if (!options_.header && !layout_.has_header)
        note(rest_.front(), "is taken as a row, so the columns have no names (`header = true`)");
    }
    if (const Index skipped = opening.comments - (names_are_in_comment ? 1 : 0); skipped > 0)
      layout_.notes.push_back(
          fmt::format("{} starts with {} line(s) of comment (#), which are skipped", source_, skipped));
    require(!rest_.empty(), "{} has a header but no rows", source_);
    layout_.records_before_rows = rest_.data() - first_record;
    layout_.skipped_lines = opening.skipped_lines;
    choose_marks();
    return std::move(layout_);
  }

 private:
  void note(const Record& record, std::string_view remark) {
    constexpr std::size_t most_notes = 6;
    if (layout_.notes.size() < most_notes)
      layout_.notes.push_back(fmt::format("{}, line {} {}", source_, record.line, remark));
  }

  void skip(std::string_view what) {
    const std::string& first = *std::ranges::find_if_not(rest_.front().cells, &std::string::empty);
    note(rest_.front(), fmt::format("is skipped as {}: '{}'", what, excerpt(first)));
    rest_ = rest_.subspan(1);
  }

  void measure(const Record& record, std::size_t fewest_cells) {
    layout_.measured_line = record.line;
    layout_.fewest_cells = fewest_cells;
  }

  /// Words between blanks are a title like any other, unless the first column could hold the names of the
  /// rows.
  bool starts_with_phrase() const {
    const auto is_fraction = [](std::string_view cell) {
      return std::abs(std::fmod(number_in(cell).value_or(0), 1)) > 0;
    };
    return layout_.separator == RecordReader::blanks && !options_.header &&
           !rest_.front().starts_with_quote && std::ranges::any_of(cells_below(rest_, 0), is_fraction);
  }

  /// A name for all columns but one. A single word is more likely a title, unless it is quoted.
  bool starts_with_short_header() const {
    const Record& record = rest_.front();
    return rest_.size() > 1 && options_.header != false && used_width_ == width_ &&
           record.cells.size() + 1 == width_ &&
           record.count(CellKind::word) + 1 == std::ssize(rest_[1].cells) &&
           rest_[1].count(CellKind::number) > 0 && (width_ > 2 || record.starts_with_quote) &&
           !starts_with_phrase();
  }

  /// R writes no name above its row names. Its header is quoted, and the rows start with a quote or count
  /// from 1. Any other header may lack any of its names.
  void take_short_header() {
    const Record& record = rest_.front();
    const auto is_row_name = [&](const Record& row) {
      return row.starts_with_quote || row.cells[0] == std::to_string(&row - &record);
    };
    require(
        options_.header || (record.starts_with_quote && std::ranges::all_of(rest_.subspan(1), is_row_name)),
        "{}, line {}: the header has {} names, but the rows have {} cells; add the missing name. If it is "
        "the first column that has none, as R writes it, say so (`header = true`). If the line is a title, "
        "skip it (`skipped_lines = {}`)",
        source_, record.line, record.cells.size(), width_, record.line);
    note(record, "has one name too few, so the first column is taken to have none");
    layout_.names.emplace_back();
  }

  bool fits(const Record& record) const {
    return record.cells.size() >= used_width_ && filled_width(record.cells) <= width_;
  }

  /// Such as a title, a date or a row of names for groups of columns, which a spreadsheet pads with
  /// separators.
  bool is_title() const {
    const Record& record = rest_.front();
    if (rest_.size() == 1 || width_ == 1 || record.count(CellKind::word) == 0 || starts_with_short_header())
      return false;
    if (!fits(record)) return true;
    const auto is_fuller_header = [&](const Record& later) {
      return fits(later) && later.filled() > record.filled() && later.count(CellKind::number) == 0 &&
             !resembles_rows(rest_.subspan(&later - rest_.data()));
    };
    const Records below = rest_.subspan(1, std::min<std::size_t>(rest_.size() - 1, 10));
    const bool is_sparse = 2 * record.filled() <= used_width_;
    return (record.filled() == 1 && !record.cells[0].empty() && used_width_ > 2 && !is_category(rest_, 0)) ||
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
    const bool is_plain_title =
        title.filled() == 1 ? width_ > 2 || layout_.separator != ','
                            : !has_separator && title.count(CellKind::number) < title.count(CellKind::word);
    require(is_plain_title,
            "{}, line {} has {} cells, but line {} has {}; mend it or, if it is a title, skip it "
            "(`skipped_lines = {}`)",
            source_, title.line, title.cells.size(), rest_.front().line, rest_.front().cells.size(),
            title.line);
  }

  /// Units or explanations. One word alone above numbers is more likely a slip, unless it is in brackets.
  bool starts_with_further_header(Records records) const {
    const Record& record = records.front();
    if (!fits(record) || record.count(CellKind::number) > 0) return false;
    for (std::size_t col = 0; col < record.cells.size(); ++col) {
      if (is_category(records, col)) return false;
    }
    const std::vector<std::size_t> words = words_above_numbers(records);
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
    if (starts_with_short_header()) take_short_header();
    std::size_t count = 1;
    while (count < std::min<std::size_t>(rest_.size(), 4) && starts_with_further_header(rest_.subspan(count)))
      ++count;
    const Record& names = *std::ranges::max_element(rest_.first(count), {}, different_names);
    layout_.names.insert(layout_.names.end(), names.cells.begin(), names.cells.end());
    measure(names, filled_width(layout_.names));
    for (; count > 0; --count) {
      if (&rest_.front() != &names) {
        skip("part of the header");
      } else {
        rest_ = rest_.subspan(1);
      }
    }
  }

  /// NumPy writes its header as a comment, and a name may start with #. Two phrases are more likely a remark.
  bool take_names_from(std::string_view comment) {
    const bool by_blanks = layout_.separator == RecordReader::blanks;
    std::vector<std::string> names;
    for (std::size_t first = 0, end = 0; first <= comment.size(); first = end + 1) {
      end = std::min(comment.find(layout_.separator, first), comment.size());
      std::string_view name = comment.substr(first, end - first);
      name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
      if (by_blanks && name.empty()) continue;
      if (kind_of(name) != CellKind::word || (width_ == 2 && name.find(' ') != std::string_view::npos))
        return false;
      names.emplace_back(name);
    }
    if (width_ < 2 || names.size() != layout_.names.size()) return false;
    if (comment.starts_with(" of ")) names[0].insert(0, "# ");
    layout_.names = std::move(names);
    return true;
  }

  /// For a file whose numbers do not tell. Spreadsheets write commas between cells where they write decimal
  /// points, and semicolons where they do not.
  DecimalMark customary_mark() const {
    const bool had_commas = hints_.has_decimal_commas;
    if (layout_.separator == ',') return had_commas ? DecimalMark::likely_point : DecimalMark::point;
    if (had_commas) return DecimalMark::comma;
    return layout_.separator == ';' ? DecimalMark::unknown : DecimalMark::likely_point;
  }

  void choose_marks() {
    std::vector<MarkVotes> votes(layout_.names.size());
    bool has_spaced_number = false;
    for (const Record& record : rest_) {
      for (std::size_t col = 0; col < std::min(votes.size(), record.cells.size()); ++col) {
        const std::string& cell = record.cells[col];
        votes[col].add(cell);
        if (has_spaced_number || cell.find(' ') == std::string::npos || kind_of(cell) != CellKind::number)
          continue;
        has_spaced_number = true;
        note(record, fmt::format("has '{}', which is read as one number", cell));
      }
    }
    const bool any_point = std::ranges::any_of(votes, &MarkVotes::point),
               any_comma = std::ranges::any_of(votes, &MarkVotes::comma);
    const DecimalMark usual = any_point != any_comma ? (any_point ? DecimalMark::point : DecimalMark::comma)
                              : any_comma            ? DecimalMark::unknown
                                                     : customary_mark();
    for (const auto [point, comma] : votes) {
      if (options_.decimal_mark) {
        layout_.marks.push_back(*options_.decimal_mark == ',' ? DecimalMark::comma : DecimalMark::point);
      } else {
        layout_.marks.push_back(point + comma == 0 ? usual
                                : comma > point    ? DecimalMark::comma
                                                   : DecimalMark::point);
      }
    }
    if (std::ranges::count(layout_.marks, DecimalMark::comma) > 0 && !options_.decimal_mark)
      layout_.notes.push_back(source_ + " is read with decimal commas");
  }

  Records rest_;
  const std::string& source_;
  const ReadOptions& options_;
  const TableHints& hints_;
  std::size_t width_;
  std::size_t used_width_ = 1;  ///< Without the columns at the end that are always empty.
  TextLayout layout_;
};

}  // namespace

TextLayout find_layout(RecordReader& reader, const ReadOptions& options, const TableHints& hints) {
  const Opening opening = read_opening(reader.opening(), options.skipped_lines, reader.source());
  char separator = options.separator.value_or(opening.separator);
  std::vector<Record> sample = sample_records(reader, separator, opening.skipped_lines);
  require(!sample.empty(), "{} is empty", reader.source());
  // The name of a single column may have spaces.
  if (separator == RecordReader::blanks && usual_width(sample) == 1 && sample.front().cells.size() > 1 &&
      sample.front().count(CellKind::word) > 0)
    sample = sample_records(reader, separator = RecordReader::none, opening.skipped_lines);
  return LayoutFinder(sample, reader.source(), options, hints, separator).find(opening);
}

}  // namespace hf
