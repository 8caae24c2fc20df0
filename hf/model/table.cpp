#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "hf/core/require.hpp"
#include "hf/core/transfer.hpp"
#include "hf/model/table_data.hpp"
#include "hf/model/text.hpp"

namespace hf {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

const Column& column_at(const Table& table, Index col) {
  require(col >= 0 && col < table.cols(), "there is no column {} (from 0) among {}", col, table.cols());
  return TableData::of(table).columns[col];
}

Index checked_row(const Table& table, Index row) {
  require(row >= 0 && row < table.rows(), "there is no row {} (from 0) among {}", row, table.rows());
  return row;
}

std::string describe_column(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  return fmt::format("column {}{}", col + 1, column.is_named ? " ('" + column.name + "')" : "");
}

}  // namespace

std::optional<double> parse_cell(std::string_view text) {
  if (text.empty()) return missing;
  const std::string_view digits = text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (!digits.empty() && end == digits.data() + digits.size()) {
    if (error == std::errc()) return number;
    const bool is_tiny = lower_case(digits).find("e-") != std::string::npos;
    return is_tiny ? 0 : (digits[0] == '-' ? -1 : 1) * std::numeric_limits<double>::infinity();
  }
  constexpr std::array<std::string_view, 5> marks{"na", "n/a", "#n/a", "null", "?"};
  if (text.size() <= 4 && std::ranges::count(marks, lower_case(text)) > 0) return missing;
  return std::nullopt;
}

// Adding 0 turns -0 into 0.
std::string number_as_text(double number) { return fmt::format("{}", number + 0.0); }

Column Column::named(std::string_view name, Index index) {
  return {name.empty() ? fmt::format("column{}", index + 1) : std::string(name), !name.empty()};
}

bool Column::is_empty() const {
  return !has_words() && std::ranges::all_of(numbers, [](double x) { return std::isnan(x); });
}

std::string Column::text(Index row) const {
  if (is_word(row)) return std::string(words[row]);
  if (is_missing(row)) return "";
  if (!spellings[row].empty()) return std::string(spellings[row]);
  // Below 10^24, a double has all of an integer's digits before the last 9.
  const double number = numbers[row];
  if (const std::uint32_t last = last_digits_of(row); last > 0 && std::abs(number) < 1e24)
    return fmt::format("{:.0f}{:09}", (number - std::copysign(last, number)) / 1e9, last);
  return text_of(number);
}

std::string Column::text_of(double number) const {
  const auto code = padded_codes.find(number);
  return code != padded_codes.end() ? code->second : number_as_text(number);
}

std::string Column::identity(Index row) const {
  return last_digits_of(row) > 0 ? fmt::format("{} {}", text(row), last_digits_of(row)) : text(row);
}

void Column::add_cell(std::string_view text) {
  const std::optional<double> number = parse_cell(text);
  number ? add_number(*number, text) : add_word(std::string(text));
}

void Column::add_word(const std::string& word) {
  words.add(std::ssize(numbers), word);
  numbers.push_back(missing);
}

void Column::keep_last_digits(std::string_view text) {
  if (text.size() < 9 || text.find_first_not_of("-0123456789") != std::string_view::npos) return;
  last_digits.resize(numbers.size() + 1);
  std::from_chars(text.data() + text.size() - 9, text.data() + text.size(), last_digits.back());
}

void Column::keep_padding(double number, std::string_view text) {
  constexpr std::size_t most_codes = 10'000;
  if (padded_codes.size() < most_codes && text.find_first_not_of("0123456789") == std::string_view::npos)
    padded_codes.try_emplace(number, text);
}

Index RowLines::operator[](Index row) const {
  const Start& start = *std::prev(std::ranges::upper_bound(starts, row, {}, &Start::row));
  return start.line + row - start.row;
}

std::string TableData::locate(Index row, Index col) const {
  const std::string place =
      lines.starts.empty() ? fmt::format("row {}", row + 1) : fmt::format("line {}", lines[row]);
  return fmt::format("{}, {}, {}", source, place, describe_column(*this, col));
}

std::string TableData::locate(Index col) const {
  return fmt::format("{}, {}", source, describe_column(*this, col));
}

Table::Table(ConstView numbers, const std::vector<std::string>& names) {
  require(numbers.memory == Memory::host && numbers.rows > 0 && numbers.cols > 0 && numbers.data != nullptr,
          "a table needs at least one number, in host memory");
  require(names.empty() || std::ssize(names) == numbers.cols, "a table of {} columns cannot have {} names",
          numbers.cols, names.size());
  TableData data;
  data.has_header = !names.empty();
  for (Index col = 0; col < numbers.cols; ++col) {
    Column& column = data.columns.emplace_back(Column::named(names.empty() ? "" : names[col], col));
    column.numbers.resize(numbers.rows);
    copy_on_host(transposed(slice_rows(transposed(numbers), col, 1)), column.numbers);
  }
  *this = std::move(data).share();
}

Table::Table(const std::vector<TableColumn>& columns) {
  TableData data;
  for (const auto& [name, numbers, text] : columns) {
    const Index col = std::ssize(data.columns), rows = std::max<Index>(numbers.rows, std::ssize(text));
    require(
        numbers.rows == 0 || (numbers.memory == Memory::host && numbers.cols == 1 && numbers.data != nullptr),
        "the numbers of column {} must be one column in host memory", col + 1);
    require(text.empty() || numbers.rows == 0 || numbers.rows == std::ssize(text),
            "column {} has {} numbers, but {} texts", col + 1, numbers.rows, text.size());
    require(col == 0 || rows == data.rows(), "column {} has {} rows, but column 1 has {}", col + 1, rows,
            data.rows());
    data.has_header = data.has_header || !name.empty();
    Column& column = data.columns.emplace_back(Column::named(name, col));
    column.numbers.assign(rows, missing);
    if (numbers.rows > 0) copy_on_host(numbers, column.numbers);
    for (Index row = 0; row < std::ssize(text); ++row) {
      if (text[row].empty()) continue;
      if (parse_cell(text[row]) == column.numbers[row]) {
        column.spellings.add(row, text[row]);
      } else {
        column.words.add(row, text[row]);
        column.numbers[row] = missing;
      }
    }
  }
  require(data.rows() > 0, "a table needs at least one row and one column");
  *this = std::move(data).share();
}

Index Table::rows() const { return data_->rows(); }
Index Table::cols() const { return std::ssize(data_->columns); }
const std::string& Table::name(Index col) const { return column_at(*this, col).name; }
double Table::number(Index row, Index col) const {
  return column_at(*this, col).numbers[checked_row(*this, row)];
}
std::string Table::text(Index row, Index col) const {
  return column_at(*this, col).text(checked_row(*this, row));
}

}  // namespace hf
