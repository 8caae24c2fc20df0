#include "hf/model/table_data.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

#include "hf/core/memory_limit.hpp"
#include "hf/core/selection.hpp"
#include "hf/core/tensor.hpp"

namespace hf {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

std::string describe_column(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  return fmt::format("column {}{}", col + 1, column.is_named ? " ('" + excerpt(column.name) + "')" : "");
}

}  // namespace

std::optional<double> parse_cell(std::string_view text) {
  if (text.empty()) return missing;
  const std::string_view digits = text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (!digits.empty() && end == digits.data() + digits.size()) {
    if (error == std::errc()) return number;
    const bool is_tiny = digits.find('-', 1) != std::string_view::npos;
    return is_tiny ? 0 : (digits[0] == '-' ? -1 : 1) * std::numeric_limits<double>::infinity();
  }
  constexpr std::array<std::string_view, 5> marks{"na", "n/a", "#n/a", "null", "?"};
  const auto is_mark = [&](std::string_view mark) {
    return std::ranges::equal(text, mark, {},
                              [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  };
  if (std::ranges::any_of(marks, is_mark)) return missing;
  return std::nullopt;
}

// Adding 0 turns -0 into 0.
std::string number_as_text(double number) { return fmt::format("{}", number + 0.0); }

Column Column::named(std::string_view name, Index index) {
  return {name.empty() ? fmt::format("column{}", index + 1) : std::string(name), !name.empty()};
}

double Column::number(Index row) const {
  if (!filed) return numbers[row];
  double read = 0;
  filed->file->read({&row, 1}, {&filed->col, 1}, &read);
  return read;
}

void Column::scan(const std::function<bool(Index, std::span<const double>)>& visit) const {
  constexpr Index block_rows = 4096;
  std::vector<double> read(filed ? block_rows : 0);
  for (Index first = 0; first < rows(); first += block_rows) {
    const Interval block{first, std::min(block_rows, rows() - first)};
    if (filed) filed->file->read(block.numbers(), {&filed->col, 1}, read.data());
    if (!visit(first, std::span(filed ? read.data() : &numbers[first], block.count))) return;
  }
}

ColumnFacts Column::facts() const {
  if (filed) return filed->facts;
  ColumnFacts facts;
  scan([&](Index /*first*/, std::span<const double> block) {
    facts.add(block);
    return true;
  });
  return facts;
}

std::optional<Index> Column::find(const std::function<bool(double)>& test) const {
  std::optional<Index> row;
  scan([&](Index first, std::span<const double> block) {
    if (const auto found = std::ranges::find_if(block, test); found != block.end())
      row = first + (found - block.begin());
    return !row;
  });
  return row;
}

std::string Column::text(Index row, double number) const {
  if (is_word(row)) return std::string(words[row]);
  if (std::isnan(number)) return "";
  if (!spellings[row].empty()) return std::string(spellings[row]);
  std::string shortest = number_as_text(number);
  const int decimals = fewest_decimals[row];
  if (decimals == 0) return shortest;
  const std::string padded = fmt::format("{:.{}f}", number, decimals);
  return parse_cell(padded) == number ? padded : shortest;
}

void Column::add_cell(std::string_view text) {
  const std::optional<double> number = parse_cell(text);
  number ? add_spelled(*number, text) : add_word(std::string(text));
}

void Column::add_word(const std::string& word) {
  words.add(std::ssize(numbers), word);
  numbers.push_back(missing);
}

void Column::add_spelled(double number, std::string_view text) {
  if (std::isnan(number)) {
    missing_marks.set_from(std::ssize(numbers), text);
    return numbers.push_back(number);
  }
  if (text != number_as_text(number)) spellings.add(std::ssize(numbers), std::string(text));
  add_number(number);
}

Matrix TableData::numbers_in(std::span<const Index> rows, std::span<const Index> cols) const {
  Matrix numbers(std::ssize(cols), std::ssize(rows));
  for (std::size_t k = 0; k < cols.size();) {
    double* next = numbers.data() + k * rows.size();
    const Column& column = columns[cols[k]];
    if (!column.filed) {
      for (const Index row : rows) *next++ = column.numbers[row];
      ++k;
      continue;
    }
    std::vector<Index> of_file;
    for (; k < cols.size(); ++k) {
      const std::optional<FiledColumn>& filed = columns[cols[k]].filed;
      if (!filed || filed->file != column.filed->file) break;
      of_file.push_back(filed->col);
    }
    column.filed->file->read(rows, of_file, next);
  }
  return numbers;
}

bool TableData::has_filed_columns() const {
  return std::ranges::any_of(columns, [](const Column& column) { return column.filed.has_value(); });
}

TableData TableData::loaded(std::string_view purpose) const {
  const Index cols = std::ssize(columns);
  require_host_memory(static_cast<double>(rows()) * static_cast<double>(cols) * sizeof(double),
                      fmt::format("reading all of {} {}", source, purpose), "use a part of it");
  TableData copy = *this;
  for (Column& column : copy.columns) {
    column.filed.reset();
    column.numbers.resize(rows());
  }
  for (const Interval block : cut({0, rows()}, ceil_div(Index{1} << 18, cols))) {
    const Matrix numbers = numbers_in(block.numbers(), Interval{0, cols}.numbers());
    for (Index col = 0; col < cols; ++col)
      std::copy_n(numbers.data() + col * block.count, block.count, &copy.columns[col].numbers[block.first]);
  }
  return copy;
}

std::string TableData::locate(Index row, Index col) const {
  const std::string place =
      lines_ahead.empty() ? fmt::format("row {}", row + 1) : fmt::format("line {}", line_of(row));
  return fmt::format("{}, {}, {}", source, place, describe_column(*this, col));
}

std::string TableData::locate(Index col) const {
  return fmt::format("{}, {}", source, describe_column(*this, col));
}

}  // namespace hf
