#include "hf/io/table_file.hpp"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "hf/core/require.hpp"
#include "hf/io/files.hpp"
#include "hf/io/records.hpp"
#include "hf/io/text_encoding.hpp"
#include "hf/model/table_data.hpp"

namespace hf {
namespace {

using Cells = std::vector<std::string>;

/// How many cells there are before the empty ones that trailing separators leave.
std::size_t filled_width(const Cells& cells) {
  const auto last =
      std::find_if(cells.rbegin(), cells.rend(), [](const std::string& cell) { return !cell.empty(); });
  return cells.rend() - last;
}

/// The first rows after the first, from which to judge what the first is. `reader` is a copy.
std::vector<Column> sample_columns(RecordReader reader) {
  constexpr int sample_rows = 100;
  std::vector<Column> columns(reader.cells().size());
  for (int row = 0; row < sample_rows && reader.next(); ++row) {
    for (std::size_t col = 0; col < std::min(columns.size(), reader.cells().size()); ++col)
      columns[col].add_cell(reader.cells()[col]);
  }
  return columns;
}

/// pandas calls unnamed columns 0, 1, 2, ... That row is not data if the data is not whole numbers.
bool is_default_numbering(const Cells& cells, const std::vector<Column>& below) {
  const std::size_t first = cells[0].empty() ? 1 : 0;
  std::size_t fractional_columns = 0;
  for (std::size_t col = first; col < cells.size(); ++col) {
    if (cells[col] != std::to_string(col - first)) return false;
    fractional_columns +=
        std::ranges::any_of(below[col].numbers, [](double x) { return x - std::floor(x) > 0; }) ? 1 : 0;
  }
  return cells.size() - first >= 3 && 2 * fractional_columns > cells.size() - first;
}

bool starts_with_header(const RecordReader& reader, const std::string& source) {
  const Cells& cells = reader.cells();
  const std::vector<Column> below = sample_columns(reader);
  std::size_t numbers = 0;
  std::vector<std::size_t> words_above_numbers;
  for (std::size_t col = 0; col < cells.size(); ++col) {
    const std::optional<double> number = parse_cell(cells[col]);
    numbers += number && !std::isnan(*number) ? 1 : 0;
    const auto numbers_below =
        std::ranges::count_if(below[col].numbers, [](double x) { return !std::isnan(x); });
    if (!number && numbers_below > 0) words_above_numbers.push_back(col);
  }
  if (numbers == 0)
    return !std::ranges::all_of(cells, [](const std::string& cell) { return parse_cell(cell).has_value(); });
  if (words_above_numbers.empty()) return is_default_numbering(cells, below);
  require(words_above_numbers.size() > numbers,
          "{}, line {}, column {}: '{}' is not a number, but other cells of this first row are; correct it "
          "or, if "
          "the row holds names, say so (--header yes)",
          source, reader.line(), words_above_numbers[0] + 1, cells[words_above_numbers[0]].substr(0, 60));
  return true;
}

std::string as_csv_cell(std::string text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  for (std::size_t at = text.find('"'); at != std::string::npos; at = text.find('"', at + 2))
    text.insert(at, 1, '"');
  return '"' + text + '"';
}

}  // namespace

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  TableData table;
  table.source = path.string();
  const std::string text = to_utf8(read_file(path), table.source);
  RecordReader reader(text, table.source);
  require(reader.next(), "{} is empty", table.source);

  table.has_header = options.header ? *options.header : starts_with_header(reader, table.source);
  const Index first_line = reader.line();
  const std::size_t most_cells = reader.cells().size();
  const std::size_t fewest_cells = table.has_header ? filled_width(reader.cells()) : most_cells;
  for (const std::string& cell : reader.cells()) {
    table.columns.push_back(Column::named(table.has_header ? cell : "", std::ssize(table.columns)));
  }

  for (bool more = !table.has_header || reader.next(); more; more = reader.next()) {
    const Cells& cells = reader.cells();
    require(cells.size() >= fewest_cells && filled_width(cells) <= most_cells,
            "{}, line {} has {} cells, but line {} has {}", table.source, reader.line(), cells.size(),
            first_line, most_cells);
    for (std::size_t col = 0; col < most_cells; ++col)
      table.columns[col].add_cell(col < cells.size() ? cells[col] : std::string_view());
    table.lines.push_back(reader.line());
  }
  require(table.rows() > 0, "{} has a header but no rows", table.source);
  while (table.columns.size() > 1 && !table.columns.back().is_named && table.columns.back().is_empty())
    table.columns.pop_back();
  return std::move(table).share();
}

void write_table(const Table& table, std::ostream& out) {
  const auto write_row = [&](auto cell_of) {
    std::string line;
    for (Index col = 0; col < table.cols(); ++col)
      line.append(col == 0 ? "" : ",").append(as_csv_cell(cell_of(col)));
    // A line with nothing on it would be read as no row at all.
    out << (line.empty() ? "NaN" : line) << '\n';
  };
  write_row([&](Index col) { return table.name(col); });
  for (Index row = 0; row < table.rows(); ++row) write_row([&](Index col) { return table.text(row, col); });
  if (!out.flush()) throw Error("writing the table failed");
}

}  // namespace hf
