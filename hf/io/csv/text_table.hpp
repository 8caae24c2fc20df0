#pragma once

#include "hf/api/table_file.hpp"
#include "hf/io/csv/sample.hpp"
#include "hf/io/file/input_file.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

/// Reads delimited text in one pass, straight into the columns.
TableData read_text_table(InputFile& file, const ReadOptions& options, const TableHints& hints);

/// Whether a spreadsheet would take the word for a formula. Such a word is written after an apostrophe, which
/// reading takes off again.
inline bool looks_like_formula(std::string_view word) {
  return word.size() > 1 && std::string_view("=+-@\t\r").find(word[0]) != std::string_view::npos;
}

}  // namespace hf
