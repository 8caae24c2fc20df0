#include "hf/io/text_table.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"
#include "hf/io/text_layout.hpp"

namespace hf {
namespace {

/// In '-1' the apostrophes are a pair of quotes, and part of the text.
std::string_view without_apostrophe(std::string_view word) {
  const bool is_escaped =
      word.starts_with('\'') && !word.ends_with('\'') && looks_like_formula(word.substr(1));
  return word.substr(is_escaped ? 1 : 0);
}

/// Such as 007, +1, 12E3 or a long identifier, whose digits may matter more than its value.
bool may_be_code(std::string_view cell) {
  return cell.find_first_not_of("0123456789eE", 1) == std::string_view::npos ||
         (cell[0] == '0' && cell[1] >= '0' && cell[1] <= '9' && cell.find(',') == std::string_view::npos);
}

void add_text_cell(Column& column, std::string_view cell, DecimalMark mark) {
  // A row of a wide table writes to more places than the processor follows by itself.
  __builtin_prefetch(column.numbers.data() + std::min(column.numbers.size() + 8, column.numbers.capacity()),
                     1);
  if (const std::optional<ShortNumber> usual = parse_short_number(cell, mark))
    return column.add_number(usual->value, usual->decimals, cell.back() == '0');
  const std::optional<double> number = parse_cell(cell, mark);
  if (!number) return column.add_word(std::string(without_apostrophe(cell)));
  std::isnan(*number) || may_be_code(cell) ? column.add_spelled(*number, cell) : column.add_number(*number);
}

/// If the rest of the lines agree with one another, those above them may be a preamble.
[[noreturn]] void reject_width(RecordReader& reader, std::size_t width, Index measured_line) {
  constexpr Index fewest_rows = 3, enough_rows = 1000;
  const std::string fault = fmt::format("{}, line {} has {} cells, but line {} has {}", reader.source(),
                                        reader.line(), reader.cells().size(), measured_line, width);
  std::size_t later_width = 0;
  Index first_line = 0, rows = 0, seen = 0;
  do {
    if (std::exchange(later_width, reader.cells().size()) != reader.cells().size()) {
      first_line = reader.line();
      rows = 0;
    }
    ++rows;
  } while (++seen < enough_rows && reader.next());
  require(later_width == width || rows < fewest_rows,
          "{}; if the table begins at line {}, skip the lines above it (--skip {})", fault, first_line,
          first_line - 1);
  reject("{}; mend or delete it, and quote any cell that holds the separator", fault);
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
  if (std::ranges::count(names, case_folded(words[last])) == 0) return;
  for (Index row = 0; row < last; ++row) {
    if (words[row] == words[last]) return;
  }
  table.notes.push_back(fmt::format("{}: '{}' is read as a row like the others; delete it if it sums them up",
                                    table.locate(last, 0), words[last]));
}

}  // namespace

TableData read_text_table(InputFile& file, const ReadOptions& options, const Preprocessing* model) {
  RecordReader reader(file, options.encoding);
  TextLayout layout = find_layout(reader, options, model);
  TableData table{.source = file.name(),
                  .has_header = layout.has_header,
                  .notes = std::move(layout.notes),
                  .has_decimal_commas = std::ranges::count(layout.marks, DecimalMark::comma) > 0};
  for (const std::string& name : layout.names)
    table.columns.push_back(Column::named(without_apostrophe(name), std::ssize(table.columns)));

  const std::size_t width = table.columns.size();
  reader.restart(layout.separator, layout.skipped_lines);
  reader.stop_holding();
  for (Index above = 0; above < layout.records_before_rows; ++above) reader.next();
  UnevenLines uneven;
  for (bool is_row = true; is_row ? reader.next() : reader.skip();) {
    const std::vector<std::string_view>& cells = reader.cells();
    is_row = cells.size() >= layout.fewest_cells && filled_width(cells) <= width;
    if (!is_row) {
      if (reader.first_character() != '#' && reader.first_character() != '%')
        reject_width(reader, width, layout.measured_line);
      uneven.add_comment(reader.line());
      continue;
    }
    if (const Index empty = reader.empty_before(width); empty > 0) {
      uneven.add_empty(empty, reader.line() - reader.empty_before(1));
      require_host_memory(2.0 * sizeof(Index) * static_cast<double>(std::ssize(table.empty_rows) + empty),
                          "reading " + file.name(), "use a part of it");
      table.empty_rows.insert(table.empty_rows.end(), empty, table.rows());
    }
    if (reader.spans_lines()) uneven.add_long_row(reader.line());
    if (table.columns[0].numbers.size() == table.columns[0].numbers.capacity()) make_room(table, file);
    table.lines_ahead.set_from(table.rows(), reader.line() - table.rows());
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
