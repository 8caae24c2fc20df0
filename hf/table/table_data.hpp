#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hf/api/matrix.hpp"
#include "hf/api/table.hpp"
#include "hf/core/base/text.hpp"
#include "hf/table/cell_texts.hpp"
#include "hf/table/column_facts.hpp"

namespace hf {

/// The number that a cell holds, NaN if it is marked as missing, or nothing if it is a word.
/// The locale plays no part.
std::optional<double> parse_cell(std::string_view text);

/// From here on, a double may not keep all of an integer's digits.
inline constexpr double smallest_long_number = 1e15;

/// The shortest text that reads back as the same number.
std::string number_as_text(double number);

/// How a run of cells writes its numbers, much as a format of printf does. The default is number_as_text's.
struct NumberStyle {
  char notation = 0;  ///< 'f', 'e' or 'E', or 0 for an exponent only in very large and very small numbers.
  char sign = 0;      ///< Of the numbers that are not below 0: '+', or '-' as in -0.
  bool omits_zero = false;    ///< As in .5.
  std::uint8_t width = 0;     ///< Zeros are added up to this many characters before the point: 3 for 007.
  std::uint8_t decimals = 0;  ///< Zeros, or further digits, are added up to this many: 2 for 1.10.
  bool is_plain = true;       ///< Whether it has no sign, padding or exponent of its own, as most have not.

  bool operator==(const NumberStyle&) const = default;
  bool is_fixed(double number) const {
    const double size = std::abs(number);
    return notation == 'f' || (notation == 0 && size < 1e16 && (size >= 1e-4 || size == 0));
  }
  std::string write(double number) const;
};

/// Columns of numbers that stay in their file. Any thread may read them.
class MappedNumbers : Immovable {
 public:
  virtual ~MappedNumbers() = default;

  virtual Index rows() const = 0;
  /// Writes one column's numbers in those rows after another's. Rising rows are the quickest.
  virtual void read(std::span<const Index> rows, std::span<const Index> cols, double* numbers) const = 0;
};

struct MappedColumn {
  std::shared_ptr<const MappedNumbers> file;
  Index col = 0;
  ColumnFacts facts{};
};

struct Column {
  std::string name;
  bool is_named = false;
  std::vector<double> numbers{};  ///< NaN where a cell is missing or text.
  Runs<NumberStyle> styles{};     ///< Reading a cell touches this and `numbers`, so they share a cache line.
  Words words{};
  std::string group{};  ///< The array or the file of labels that it comes from, if the table has several.
  std::optional<MappedColumn> mapped{};  ///< In place of `numbers`.

  // A category is its text, so a column keeps how its cells were written. For measurements that must cost
  // next to no memory.

  Words spellings{};                  ///< Of numbers that no style writes as they were written, such as 12E3.
  Runs<std::string> missing_marks{};  ///< Such as NA. They only count in rows that are missing.

  /// An empty name is replaced by one made from the position.
  static Column named(std::string_view name, Index index);

  bool has_words() const { return !words.empty(); }
  bool is_word(Index row) const { return !words[row].empty(); }
  Index rows() const { return mapped ? mapped->file->rows() : std::ssize(numbers); }
  double number(Index row) const;
  /// Calls `visit(first row, numbers)` down the column, while that returns true.
  void scan(const std::function<bool(Index, std::span<const double>)>& visit) const;
  ColumnFacts facts() const;
  /// The first row whose number passes the test.
  std::optional<Index> find(const std::function<bool(double)>& test) const;

  bool is_missing(Index row) const { return std::isnan(number(row)) && !is_word(row); }
  bool is_empty() const {
    return !has_words() &&
           (mapped ? mapped->facts.present == 0 : !find([](double x) { return !std::isnan(x); }));
  }
  std::string text(Index row) const { return text(row, number(row)); }
  /// For a row whose number is at hand.
  std::string text(Index row, double number) const;
  /// Whether rows with the same number always have the same text.
  bool has_one_text_for_each_number() const {
    return spellings.empty() && (styles.empty() || styles.runs().back().first_row == 0);
  }

  /// Appends a cell, which is a number, a word or missing as `parse_cell` says.
  void add_cell(std::string_view text);
  void add_word(const std::string& word);
  /// For a number, or a mark of a missing one, that keeps this text.
  void add_spelled(double number, std::string_view text);
};

struct TableData {
  std::string source = "the table";
  bool has_header = false;
  std::vector<Column> columns{};
  Runs<Index> lines_ahead{};         ///< A row's line in its file, less the row. Empty unless it was text.
  std::vector<Index> empty_rows{};   ///< As in Table.
  std::vector<std::string> notes{};  ///< What the reader skipped or decided.
  bool has_decimal_commas = false;

  static const TableData& of(const Table& table) { return *table.data_; }
  Table share() && { return Table(std::make_shared<const TableData>(std::move(*this))); }

  Index line_of(Index row) const { return row + lines_ahead[row]; }
  Index rows() const { return columns.empty() ? 0 : columns.front().rows(); }
  /// A row for each of those columns, with its numbers in those rows.
  Matrix numbers_in(std::span<const Index> rows, std::span<const Index> cols) const;

  bool has_filed_columns() const;
  /// The same table with none. Throws InputError if that does not fit in memory.
  TableData loaded(std::string_view purpose) const;

  /// Such as "data.csv, line 7, column 3 ('age')".
  std::string locate(Index row, Index col) const;
  std::string locate(Index col) const;
};

}  // namespace hf
