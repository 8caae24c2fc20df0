#include "hf/table/table_data.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

#include "hf/core/base/machine.hpp"
#include "hf/core/base/selection.hpp"
#include "hf/core/base/tensor.hpp"

namespace hf {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

std::string describe_column(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  return fmt::format("column {}{}", col + 1, column.is_named ? " ('" + excerpt(column.name) + "')" : "");
}

/// A style adds up to 255 characters on either side of a double's 309 whole digits.
using NumberBuffer = std::array<char, 1024>;

std::string_view write_in(NumberBuffer& buffer, NumberStyle style, double number) {
  char* first = buffer.data() + 256;
  const bool is_fixed = style.is_fixed(number);
  const auto convert = [&](auto... decimals) {
    const std::chars_format format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(first, buffer.data() + buffer.size(), std::abs(number), format, decimals...).ptr;
  };
  char* last = convert();
  char *exponent = is_fixed ? last : std::find(first, last, 'e'), *point = std::find(first, exponent, '.');
  if (style.decimals > 0 && exponent - point <= style.decimals) {
    last = convert(int{style.decimals});
    exponent = point + 1 + style.decimals;
  }
  if (style.notation == 'E') *exponent = 'E';
  if (style.omits_zero && *first == '0' && point < last) ++first;
  const char sign = number < 0 ? '-' : style.sign;
  while (point - first + (sign != 0 ? 1 : 0) < style.width) *--first = '0';
  if (sign != 0) *--first = sign;
  return {first, last};
}

/// Such as 1.5e-03, or a fraction with more digits than a double is sure to keep. Programs write those, and
/// nobody names categories so. To write each again and compare would take longer than all the rest of the
/// reading.
bool is_machine_written(std::string_view text) {
  const auto first = std::ranges::find_if(text, [](char c) { return c >= '1' && c <= '9'; }),
             point = std::ranges::find(text, '.');
  return point != text.end() && (text.end() - first - (point > first ? 1 : 0) > 15 ||
                                 std::any_of(point, text.end(), [](char c) { return c == 'e' || c == 'E'; }));
}

/// The only style that can have written the number's text, apart from those with less padding.
NumberStyle style_of(std::string_view text, double number) {
  const std::size_t first = text[0] == '+' || text[0] == '-' ? 1 : 0,
                    exponent = std::min(text.find_first_of("eE"), text.size()),
                    point = std::min(text.find('.'), exponent);
  return {.notation = exponent < text.size() ? text[exponent] : 'f',
          .sign = first > 0 && number >= 0 ? text[0] : '\0',
          .omits_zero = point == first,
          .width = static_cast<std::uint8_t>(text[first] == '0' && point > first + 1 ? point : 0),
          .decimals = static_cast<std::uint8_t>(exponent - std::min(point + 1, exponent))};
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

std::string number_as_text(double number) { return NumberStyle().write(number); }

std::string NumberStyle::write(double number) const {
  NumberBuffer buffer;
  return std::string(write_in(buffer, *this, number));
}

Column Column::named(std::string_view name, Index index) {
  return {name.empty() ? fmt::format("column{}", index + 1) : std::string(name), !name.empty()};
}

double Column::number(Index row) const {
  if (!mapped) return numbers[row];
  double read = 0;
  mapped->file->read({&row, 1}, {&mapped->col, 1}, &read);
  return read;
}

void Column::scan(const std::function<bool(Index, std::span<const double>)>& visit) const {
  constexpr Index block_rows = 4096;
  std::vector<double> read(mapped ? block_rows : 0);
  for (Index first = 0; first < rows(); first += block_rows) {
    const Interval block{first, std::min(block_rows, rows() - first)};
    if (mapped) mapped->file->read(block.numbers(), {&mapped->col, 1}, read.data());
    if (!visit(first, std::span(mapped ? read.data() : &numbers[first], block.count))) return;
  }
}

ColumnFacts Column::facts() const {
  if (mapped) return mapped->facts;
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
  return spellings[row].empty() ? styles[row].write(number) : std::string(spellings[row]);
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
  const Index row = std::ssize(numbers);
  numbers.push_back(number);
  if (std::isnan(number)) return missing_marks.set_from(row, text);
  if (is_machine_written(text)) return styles.set_from(row, NumberStyle());
  NumberBuffer buffer;
  if (write_in(buffer, styles.last(), number) == text) return;
  // A style that adds no decimals comes first, since it is likely to suit more of the rows to come.
  NumberStyle style = style_of(text, number);
  style.is_plain = style.notation == 'f' && style.sign == 0 && !style.omits_zero && style.width == 0;
  for (const std::uint8_t decimals : {std::uint8_t{0}, style.decimals}) {
    style.decimals = decimals;
    if (write_in(buffer, style, number) == text) return styles.set_from(row, style);
  }
  spellings.add(row, std::string(text));
}

Matrix TableData::numbers_in(std::span<const Index> rows, std::span<const Index> cols) const {
  Matrix numbers(std::ssize(cols), std::ssize(rows));
  for (std::size_t k = 0; k < cols.size();) {
    double* next = numbers.data() + k * rows.size();
    const Column& column = columns[cols[k]];
    if (!column.mapped) {
      for (const Index row : rows) *next++ = column.numbers[row];
      ++k;
      continue;
    }
    std::vector<Index> of_file;
    for (; k < cols.size(); ++k) {
      const std::optional<MappedColumn>& mapped = columns[cols[k]].mapped;
      if (!mapped || mapped->file != column.mapped->file) break;
      of_file.push_back(mapped->col);
    }
    column.mapped->file->read(rows, of_file, next);
  }
  return numbers;
}

bool TableData::has_filed_columns() const {
  return std::ranges::any_of(columns, [](const Column& column) { return column.mapped.has_value(); });
}

TableData TableData::loaded(std::string_view purpose) const {
  const Index cols = std::ssize(columns);
  require_host_memory(static_cast<double>(rows()) * static_cast<double>(cols) * sizeof(double),
                      fmt::format("reading all of {} {}", source, purpose), "use a part of it");
  TableData copy = *this;
  for (Column& column : copy.columns) {
    column.mapped.reset();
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
