#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hf/api/view.hpp"

namespace hf {

struct TableData;

/// A cell is its text or, where that is empty, its number. Either may be left out. NaN marks a missing cell.
/// A text that spells its cell's number leaves it a number, and tells the categories 1.1 and 1.10 apart.
struct TableColumn {
  std::string name{};
  ConstView numbers{};  ///< One column, in host memory.
  std::vector<std::string> text{};
};

/// Columns of numbers or text, with or without names. It never changes, unless it is of a mapped file that
/// does, and copies share their contents.
class Table {
 public:
  /// A copy of numbers on the host, in which NaN marks a missing cell. `names` is empty, or one a column.
  explicit Table(ConstView numbers, const std::vector<std::string>& names = {});
  /// A copy of columns of one length.
  explicit Table(const std::vector<TableColumn>& columns);

  Index rows() const;
  Index cols() const;
  /// A column without a name is called "column1", "column2", ... after its position.
  const std::string& name(Index col) const;
  /// NaN if the cell is missing or holds text.
  double number(Index row, Index col) const;
  /// Any cell as text. Empty if it is missing.
  std::string text(Index row, Index col) const;
  /// A file's rows of only empty cells are not rows of its table. For each, this has the row that follows it.
  /// Those at the end are left out. A model's answers keep them, so that they can be laid beside the file.
  const std::vector<Index>& empty_rows() const;

 private:
  friend struct TableData;
  explicit Table(std::shared_ptr<const TableData> data) : data_(std::move(data)) {}

  std::shared_ptr<const TableData> data_;
};

}  // namespace hf
