#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hf/core/types.hpp"

namespace hf {

/// Cuts delimited text into records of cells. Quoting follows RFC 4180. The separator is a tab, a semicolon
/// or a comma if most of the first lines have one, and otherwise any run of spaces and tabs.
/// Spaces around a cell, records with only empty cells, and comment lines (#) before the first record are
/// skipped.
class RecordReader {
 public:
  /// The text must outlive the reader. `source` names it in messages.
  RecordReader(std::string_view text, std::string source);

  /// Moves to the next record. False at the end.
  bool next();

  const std::vector<std::string>& cells() const { return cells_; }
  /// Where the record starts, from 1.
  Index line() const { return record_line_; }

 private:
  static constexpr char blanks = ' ';

  void skip_comments();
  char guess_separator() const;
  bool at_line_end() const { return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r'; }
  bool is_padding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  bool ends_cell(char c) const {
    return c == '\n' || c == '\r' || c == separator_ || (separator_ == blanks && c == '\t');
  }
  void skip_padding();
  void skip_line_end();
  void read_record();
  std::string_view read_plain();
  std::string read_quoted();

  std::string_view rest_;
  std::string source_;
  char separator_ = ',';
  std::vector<std::string> cells_;
  Index line_ = 1;
  Index record_line_ = 0;
};

}  // namespace hf
