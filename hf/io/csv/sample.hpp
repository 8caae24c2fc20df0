#pragma once

// The first records of a text, from which its layout is told.

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hf/api/types.hpp"
#include "hf/io/csv/records.hpp"

namespace hf {

enum class CellKind { missing, number, word };

/// With either decimal mark.
std::optional<double> number_in(std::string_view cell);
CellKind kind_of(std::string_view cell);

struct Record {
  Index line = 0;
  std::vector<std::string> cells;
  bool starts_with_quote = false;

  std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
  Index count(CellKind kind) const { return std::ranges::count(cells, kind, kind_of); }
};

using Records = std::span<const Record>;

std::vector<Record> sample_records(RecordReader& reader, char separator, Index skipped_lines);

/// The commonest number of cells. The later half, where there are no titles, counts twice, and a tie goes to
/// the wider.
std::size_t usual_width(Records records);

// These compare the first of the records with those below it.

std::vector<std::string_view> cells_below(Records records, std::size_t col);
/// Whether its cell is a word that comes again.
bool is_category(Records records, std::size_t col);
std::vector<std::size_t> words_above_numbers(Records records);
/// For a record without numbers: whether its words are those of the rows, and none stands for a number.
bool resembles_rows(Records records);

/// What can be told before the text is cut into cells.
struct Opening {
  char separator = ',';
  /// Blank lines, comments and a spreadsheet's "sep=;" at the start, and those that the user asked to skip.
  Index skipped_lines = 0;
  Index comments = 0;
  std::string last_comment{};
};

/// The separator is a tab, a semicolon, a bar or a comma if most of the first lines have one, and otherwise
/// RecordReader::blanks. Throws InputError for an ARFF file, whose rows only follow its declarations.
Opening read_opening(std::string_view text, Index lines_to_skip, const std::string& source);

/// What is known of a table before it is read. It decides where a few rows leave the layout in doubt.
struct TableHints {
  std::multiset<std::string> names{};  ///< Of columns, case-folded.
  std::size_t needed_names = 1;        ///< A row with this many of them is the header.
  std::set<std::string> categories{};  ///< Case-folded. A row of these and numbers is no header.
  bool has_decimal_commas = false;
};

/// Whether the first of the records holds names.
bool starts_with_header(Records records, const std::string& source, const TableHints& hints);

}  // namespace hf
