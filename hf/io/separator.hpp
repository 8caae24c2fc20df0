#pragma once

#include <string>
#include <string_view>

#include "hf/core/types.hpp"

namespace hf {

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

}  // namespace hf
