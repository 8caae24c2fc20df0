#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hf/model/table.hpp"

namespace hf {

/// The number that a cell holds, NaN if it is marked as missing, or nothing if it is a word.
/// The locale plays no part.
std::optional<double> parse_cell(std::string_view text);

/// The shortest text that reads back as the same number.
std::string number_as_text(double number);

struct Column {
  std::string name;
  bool is_named = false;
  std::vector<double> numbers;     ///< NaN where a cell is missing or text.
  std::vector<std::string> words;  ///< The cells that are text, by row. It ends at the last of them.
  std::map<Index, std::string>
      long_integers{};  ///< By row: identifiers with more digits than a double keeps.

  /// An empty name is replaced by one made from the position.
  static Column named(std::string_view name, Index index);

  bool has_words() const { return !words.empty(); }
  bool is_word(Index row) const { return row < std::ssize(words) && !words[row].empty(); }
  bool is_missing(Index row) const;
  bool is_empty() const;
  std::string text(Index row) const;
  /// As `text`, but never the same for two different whole numbers.
  std::string identity(Index row) const {
    return long_integers.contains(row) ? long_integers.at(row) : text(row);
  }

  /// Appends a cell, which is a number, a word or missing as `parse_cell` says.
  void add_cell(std::string_view text);
};

struct TableData {
  std::string source = "the table";
  bool has_header = false;
  std::vector<Column> columns;
  std::vector<Index> lines;  ///< Each row's line in the file, if there was a file.

  static const TableData& of(const Table& table) { return *table.data_; }
  Table share() && { return Table(std::make_shared<const TableData>(std::move(*this))); }

  Index rows() const { return columns.empty() ? 0 : std::ssize(columns.front().numbers); }

  /// Such as "data.csv, line 7, column 3 ('age')".
  std::string locate(Index row, Index col) const;
  std::string locate(Index col) const;
};

}  // namespace hf
