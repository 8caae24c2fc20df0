#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hf/model/table.hpp"
#include "hf/model/text.hpp"
#include "hf/model/words.hpp"

namespace hf {

/// The number that a cell holds, NaN if it is marked as missing, or nothing if it is a word.
/// The locale plays no part.
std::optional<double> parse_cell(std::string_view text);

/// From here on, a double may not keep all of an integer's digits.
inline constexpr double smallest_long_number = 1e15;

/// The shortest text that reads back as the same number.
std::string number_as_text(double number);

struct Column {
  std::string name;
  bool is_named = false;
  std::vector<double> numbers{};  ///< NaN where a cell is missing or text.
  Words words{};
  /// By row, up to the last such: the last 9 digits of integers with more digits than a double keeps.
  std::vector<std::uint32_t> last_digits{};
  std::string group{};  ///< The array or the file of labels that it comes from, if the table has several.
  /// How codes such as 007 were first written.
  std::map<double, std::string> padded_codes{};
  Words spellings{};  ///< Of numbers, as a TableColumn gives them.

  /// An empty name is replaced by one made from the position.
  static Column named(std::string_view name, Index index);

  bool has_words() const { return !words.empty(); }
  bool is_word(Index row) const { return !words[row].empty(); }
  bool is_missing(Index row) const { return std::isnan(numbers[row]) && !is_word(row); }
  bool is_empty() const;
  std::string text(Index row) const;
  std::string text_of(double number) const;
  /// Whether rows with the same number always have the same text.
  bool has_one_text_for_each_number() const { return spellings.empty() && last_digits.empty(); }
  /// As `text`, but not the same even for two identifiers that are too long to be written out.
  std::string identity(Index row) const;

  /// Appends a cell, which is a number, a word or missing as `parse_cell` says.
  void add_cell(std::string_view text);
  void add_word(const std::string& word);
  void add_number(double number, std::string_view text) {
    if (std::abs(number) >= smallest_long_number) keep_last_digits(text);
    if (text.size() > 1 && text[0] == '0' && text[1] != '.') keep_padding(number, text);
    numbers.push_back(number);
  }

 private:
  std::uint32_t last_digits_of(Index row) const {
    return row < std::ssize(last_digits) ? last_digits[row] : 0;
  }
  void keep_last_digits(std::string_view text);
  void keep_padding(double number, std::string_view text);
};

/// Each row's line in a file. It notes only the rows that are not on the line after the row before.
struct RowLines {
  struct Start {
    Index row, line;
  };
  std::vector<Start> starts;

  void add(Index row, Index line) {
    if (starts.empty() || line - starts.back().line != row - starts.back().row) starts.push_back({row, line});
  }
  Index operator[](Index row) const;
};

struct TableData {
  std::string source = "the table";
  bool has_header = false;
  std::vector<Column> columns{};
  RowLines lines{};                  ///< Empty unless it was text.
  std::vector<std::string> notes{};  ///< What the reader skipped or decided.
  bool has_decimal_commas = false;

  static const TableData& of(const Table& table) { return *table.data_; }
  Table share() && { return Table(std::make_shared<const TableData>(std::move(*this))); }

  Index rows() const { return columns.empty() ? 0 : std::ssize(columns.front().numbers); }

  /// Such as "data.csv, line 7, column 3 ('age')".
  std::string locate(Index row, Index col) const;
  std::string locate(Index col) const;
};

}  // namespace hf
