#include "hf/io/csv/text_table.hpp"

#include <algorithm>
#include <utility>

#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/io/csv/sample.hpp"
#include "hf/io/csv/text_layout.hpp"

namespace hf {
namespace {

/// In '-1' the apostrophes are a pair of quotes, and part of the text.
std::string_view without_apostrophe(std::string_view word) {
  const bool is_escaped =
      word.starts_with('\'') && !word.ends_with('\'') && looks_like_formula(word.substr(1));
  return word.substr(is_escaped ? 1 : 0);
}

[[gnu::noinline]] void add_unusual_cell(Column& column, std::string_view cell, DecimalMark mark) {
  std::string plain;
  const std::optional<double> number = parse_cell(cell, mark, &plain);
  if (!number) return column.add_word(std::string(without_apostrophe(cell)));
  column.add_spelled(*number, plain.empty() ? cell : plain);
}

// Inlined into its large caller, this loop would keep its digits on the stack and be a fifth slower.
[[gnu::noinline]] void add_row(std::span<Column> columns, std::span<const std::string_view> cells,
                               std::span<const DecimalMark> marks) {
  for (std::size_t col = 0; col < columns.size(); ++col) {
    Column& column = columns[col];
    const std::string_view cell = col < cells.size() ? cells[col] : std::string_view();
    // A row of a wide table writes to more places than the processor follows by itself.
    __builtin_prefetch(column.numbers.data() + std::min(column.numbers.size() + 8, column.numbers.capacity()),
                       1);
    const std::optional<double> usual = parse_short_number(cell, marks[col], column.styles.last());
    usual ? column.numbers.push_back(double{*usual}) : add_unusual_cell(column, cell, marks[col]);
  }
}

bool has_number(const RecordReader& reader) {
  return std::ranges::count(reader.cells(), CellKind::number, kind_of) > 0;
}

/// For a line that does not fit the table. One like "%,0.3" or "#N/A,2" is a row that has gone wrong.
bool is_comment(const RecordReader& reader, char separator) {
  return (reader.first_character() == '#' || reader.first_character() == '%') &&
         (separator == RecordReader::blanks || reader.cells()[0].find(' ') == 1 || !has_number(reader));
}

/// The lines above may be a preamble if the rest agree with one another, and either outnumber them or have a
/// header of their own.
[[noreturn]] void reject_width(RecordReader& reader, std::size_t width, Index measured_line) {
  const Index fewest_rows = 3, enough_rows = reader.line() + 1000;
  const std::string fault = fmt::format("{}, line {} has {} cells, but line {} has {}", reader.source(),
                                        reader.line(), reader.cells().size(), measured_line, width);
  std::size_t later_width = 0;
  Index first_line = 0, rows = 0, seen = 0;
  bool starts_with_words = false, has_header = false;
  do {
    if (std::exchange(later_width, reader.cells().size()) != reader.cells().size()) {
      first_line = reader.line();
      rows = 0;
      starts_with_words = !has_number(reader);
    }
    if (++rows == fewest_rows) has_header = starts_with_words && has_number(reader);
  } while (++seen < enough_rows && reader.next());
  require(later_width == width || rows < fewest_rows || (rows < first_line && !has_header),
          "{}; if the table begins at line {}, skip the lines above it (`skipped_lines = {}`)", fault,
          first_line, first_line - 1);
  reject("{}; mend or delete it, and quote any cell that holds the separator", fault);
}

/// A file's size tells how many rows are to come, so that the columns seldom move. Pages that are never
/// written take no memory.
void reserve_rows(TableData& table, const InputFile& file) {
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
    for (const auto& [tally, what] :
         {std::pair{empty_, "row(s) of only empty cells count for nothing, and are predicted as NaN"},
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

TableData read_text_table(InputFile& file, const ReadOptions& options, const TableHints& hints) {
  RecordReader reader(file, options.encoding);
  TextLayout layout = find_layout(reader, options, hints);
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
      if (!is_comment(reader, layout.separator)) reject_width(reader, width, layout.measured_line);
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
    if (table.columns[0].numbers.size() == table.columns[0].numbers.capacity()) reserve_rows(table, file);
    table.lines_ahead.set_from(table.rows(), reader.line() - table.rows());
    add_row(table.columns, cells, layout.marks);
  }
  require(table.rows() > 0, "{} has a header but no rows", table.source);
  while (table.columns.size() > 1 && !table.columns.back().is_named && table.columns.back().is_empty())
    table.columns.pop_back();
  uneven.report(table);
  note_row_of_totals(table);
  return table;
}

}  // namespace hf
