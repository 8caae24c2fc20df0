#pragma once

#include "hf/api/table_file.hpp"
#include "hf/io/csv/number_format.hpp"
#include "hf/io/csv/records.hpp"
#include "hf/io/csv/sample.hpp"

namespace hf {

/// What the first lines of a text tell of its table.
struct TextLayout {
  char separator = ',';
  Index skipped_lines = 0;
  Index records_before_rows = 0;  ///< After those lines: titles and the header.
  bool has_header = false;
  std::vector<std::string> names{};  ///< One for each column, and empty for one without a name.
  std::vector<DecimalMark> marks{};  ///< For each column.
  /// A row may lack the cells beyond this many, which only trailing separators make.
  std::size_t fewest_cells = 0;
  Index measured_line = 0;  ///< The one that gave the number of columns.
  std::vector<std::string> notes{};
};

/// Throws InputError if there is no table, or if it could be read in two ways.
TextLayout find_layout(RecordReader& reader, const ReadOptions& options, const TableHints& hints);

/// How many cells there are before the empty ones that trailing separators leave.
template <class Cells>
std::size_t filled_width(const Cells& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace hf
