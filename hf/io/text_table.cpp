#include "hf/io/text_table.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"
#include "hf/io/text_layout.hpp"

namespace hf {
namespace {

std::string_view without_apostrophe(std::string_view word) {
  return word.starts_with('\'') && looks_like_formula(word.substr(1)) ? word.substr(1) : word;
}

void add_text_cell(Column& column, std::string_view cell, DecimalMark mark) {
  // A row of a wide table writes to more places than the processor follows by itself.
  __builtin_prefetch(column.numbers.data() + std::min(column.numbers.size() + 8, column.numbers.capacity()),
                     1);
  if (const std::optional<double> usual = parse_short_number(cell, mark))
    return column.numbers.push_back(*usual);
  const std::optional<double> number = parse_cell(cell, mark);
  number ? column.add_number(*number, cell) : column.add_word(as_utf8(without_apostrophe(cell)));
}

/// A file's size tells how many rows are to come, so that the columns seldom move. Pages that are never
/// written take no memory.
void make_room(TableData& table, const InputFile& file) {
  const auto rows = static_cast<double>(table.rows());
  const double row_bytes = static_cast<double>(table.columns.size()) * sizeof(double);
  require_host_memory(1.25 * rows * row_bytes, "reading " + file.name(), "use a part of it");
  const double expected = std::min(1.02 * rows / file.share_read().value_or(1), host_memory() / row_bytes);
  for (Column& column : table.columns)
    column.numbers.reserve(static_cast<std::size_t>(std::max(1.25 * rows + 4, expected)));
}

/// Lines that do not become one row each, which matters most when answers are laid beside the file.
class UnevenLines {
 public:
  void add_empty(Index count, Index line) { empty_.add(count, line); }
  void add_comment(Index line) { comments_.add(1, line); }
  void add_long_row(Index line) { long_rows_.add(1, line); }

  void report(TableData& table) const {
    for (const auto& [tally, what] : {std::pair{empty_, "row(s) of only empty cells are skipped"},
                                      {comments_, "comment(s) among the rows are skipped"},
                                      {long_rows_, "row(s) go on over several lines, within quotes"}}) {
      if (tally.count > 0)
        table.notes.push_back(fmt::format("{}: {} {}; the first is at line {}", table.source, tally.count,
                                          what, tally.first_line));
    }
  }

 private:
  struct Tally {
    Index count = 0, first_line = 0;

    void add(Index more, Index line) {
      if (count == 0) first_line = line;
      count += more;
    }
  };
  Tally empty_, comments_, long_rows_;
};

void note_row_of_totals(TableData& table) {
  constexpr std::array<std::string_view, 6> names{"total", "totals", "grand total", "sum", "mean", "average"};
  const Index last = table.rows() - 1;
  const Words& words = table.columns[0].words;
  if (std::ranges::count(names, lower_case(words[last])) == 0) return;
  for (Index row = 0; row < last; ++row) {
    if (words[row] == words[last]) return;
  }
  table.notes.push_back(fmt::format("{}: '{}' is read as a row like the others; delete it if it sums them up",
                                    table.locate(last, 0), words[last]));
}

}  // namespace

TableData read_text_table(InputFile& file, const ReadOptions& options, const Preprocessing* model) {
  TextStream stream(file);
  RecordReader reader(stream);
  TextLayout layout = find_layout(reader, options, model);
  TableData table{.source = file.name(),
                  .has_header = layout.has_header,
                  .notes = std::move(layout.notes),
                  .has_decimal_commas = std::ranges::count(layout.marks, DecimalMark::comma) > 0};
  for (const std::string& name : layout.names)
    table.columns.push_back(Column::named(without_apostrophe(name), std::ssize(table.columns)));

  const std::size_t width = table.columns.size();
  reader.restart(layout.separator, layout.lines_before_rows);
  reader.stop_holding();
  UnevenLines uneven;
  while (reader.next()) {
    // In a table of one column, a blank line is an empty cell.
    uneven.add_empty(reader.empty_before() - (width > 1 ? reader.blank_before() : 0),
                     reader.line() - reader.empty_before());
    if (reader.spans_lines()) uneven.add_long_row(reader.line());
    const std::vector<std::string_view>& cells = reader.cells();
    if (cells.size() < layout.fewest_cells || filled_width(cells) > width) {
      if (reader.starts_with_hash()) {
        uneven.add_comment(reader.line());
        continue;
      }
      reject(
          "{}, line {} has {} cells, but line {} has {}; mend or delete it, and quote any cell that holds "
          "the separator",
          table.source, reader.line(), cells.size(), layout.measured_line, width);
    }
    if (table.columns[0].numbers.size() == table.columns[0].numbers.capacity()) make_room(table, file);
    table.lines.add(table.rows(), reader.line());
    for (std::size_t col = 0; col < width; ++col)
      add_text_cell(table.columns[col], col < cells.size() ? cells[col] : std::string_view(),
                    layout.marks[col]);
  }
  require(table.rows() > 0, "{} has a header but no rows", table.source);
  while (table.columns.size() > 1 && !table.columns.back().is_named && table.columns.back().is_empty())
    table.columns.pop_back();
  uneven.report(table);
  note_row_of_totals(table);
  return table;
}

}  // namespace hf
