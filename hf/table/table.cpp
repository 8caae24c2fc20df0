#include "hf/api/table.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/table/table_data.hpp"

namespace hf {
namespace {

const Column& column_at(const Table& table, Index col) {
  require(col >= 0 && col < table.cols(), "there is no column {} (from 0) among {}", col, table.cols());
  return TableData::of(table).columns[col];
}

Index checked_row(const Table& table, Index row) {
  require(row >= 0 && row < table.rows(), "there is no row {} (from 0) among {}", row, table.rows());
  return row;
}

}  // namespace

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
    column.numbers.assign(rows, NAN);
    if (numbers.rows > 0) copy_on_host(numbers, column.numbers);
    for (Index row = 0; row < std::ssize(text); ++row) {
      if (text[row].empty()) continue;
      if (parse_cell(text[row]) == column.numbers[row]) {
        column.spellings.add(row, text[row]);
      } else {
        column.words.add(row, text[row]);
        column.numbers[row] = NAN;
      }
    }
  }
  require(data.rows() > 0, "a table needs at least one row and one column");
  *this = std::move(data).share();
}

Index Table::rows() const { return data_->rows(); }
const std::vector<Index>& Table::empty_rows() const { return data_->empty_rows; }
Index Table::cols() const { return std::ssize(data_->columns); }
const std::string& Table::name(Index col) const { return column_at(*this, col).name; }
double Table::number(Index row, Index col) const {
  return column_at(*this, col).number(checked_row(*this, row));
}
std::string Table::text(Index row, Index col) const {
  return column_at(*this, col).text(checked_row(*this, row));
}

}  // namespace hf
