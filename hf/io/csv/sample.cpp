#include "hf/io/csv/sample.hpp"

#include <cmath>
#include <map>

#include "hf/io/csv/number_format.hpp"

namespace hf {

std::optional<double> number_in(std::string_view cell) {
  const std::optional<double> number = parse_cell(cell, DecimalMark::point);
  return number ? number : parse_cell(cell, DecimalMark::comma);
}

CellKind kind_of(std::string_view cell) {
  const std::optional<double> number = number_in(cell);
  return !number ? CellKind::word : std::isnan(*number) ? CellKind::missing : CellKind::number;
}

std::vector<Record> sample_records(RecordReader& reader, char separator, Index skipped_lines) {
  constexpr std::size_t fewest_records = 6, most_records = 1000, most_cells = 100'000;
  reader.restart(separator, skipped_lines);
  std::vector<Record> records;
  for (std::size_t cells = 0;
       (records.size() < fewest_records || (records.size() < most_records && cells < most_cells)) &&
       reader.next();) {
    records.push_back(
        {reader.line(), {reader.cells().begin(), reader.cells().end()}, reader.first_character() == '"'});
    cells += reader.cells().size();
  }
  return records;
}

std::size_t usual_width(Records records) {
  std::map<std::size_t, int, std::greater<>> counts;
  for (std::size_t k = 0; k < records.size(); ++k)
    counts[records[k].cells.size()] += k < records.size() / 2 ? 1 : 2;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

std::vector<std::string_view> cells_below(Records records, std::size_t col) {
  std::vector<std::string_view> cells;
  for (const Record& row : records.subspan(1)) {
    if (col < row.cells.size()) cells.emplace_back(row.cells[col]);
  }
  return cells;
}

bool is_category(Records records, std::size_t col) {
  const std::string& cell = records.front().cells[col];
  return kind_of(cell) == CellKind::word && std::ranges::count(cells_below(records, col), cell) > 0;
}

std::vector<std::size_t> words_above_numbers(Records records) {
  std::vector<std::size_t> cols;
  for (std::size_t col = 0; col < records.front().cells.size(); ++col) {
    if (kind_of(records.front().cells[col]) == CellKind::word &&
        std::ranges::count(cells_below(records, col), CellKind::number, kind_of) > 0)
      cols.push_back(col);
  }
  return cols;
}

bool resembles_rows(Records records) {
  if (!words_above_numbers(records).empty()) return false;
  for (std::size_t col = 0; col < records.front().cells.size(); ++col) {
    if (kind_of(records.front().cells[col]) == CellKind::word && !is_category(records, col)) return false;
  }
  return true;
}

}  // namespace hf
