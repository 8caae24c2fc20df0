#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "hf/api/types.hpp"
#include "hf/io/file/text_encoding.hpp"

namespace hf {

inline constexpr std::size_t most_columns = std::size_t{1} << 20;

/// Cuts delimited text into records of cells, and holds little more of it than one record. Quoting follows
/// RFC 4180. Spaces around a cell are dropped, and so are records with only empty cells.
class RecordReader {
 public:
  /// As a separator: any run of spaces and tabs.
  static constexpr char blanks = ' ';
  /// As a separator: a line is one cell.
  static constexpr char none = '\n';

  /// The file's byte-order mark, if it has one, overrules the encoding.
  RecordReader(InputFile& file, const std::string& encoding);

  const std::string& source() const { return file_.name(); }
  /// The start of the text, or all of it.
  std::string_view opening() const { return text_; }

  /// Goes back to the start, and on past that many lines. It can, until `stop_holding` is called.
  void restart(char separator, Index skipped_lines);
  void stop_holding() { is_holding_ = false; }

  /// Moves to the next record. False at the end.
  bool next();
  /// The same, for a record that is no row, such as a comment.
  bool skip();
  /// Valid until the next call.
  const std::vector<std::string_view>& cells() const { return cells_; }
  /// Where the record starts, from 1.
  Index line() const { return record_line_; }
  bool spans_lines() const { return line_ > record_line_ + 1; }
  /// How many records of empty cells came just before it. A blank line only counts in a table of one column,
  /// where it is an empty cell.
  Index empty_before(std::size_t columns) const { return empty_before_ - (columns > 1 ? blank_before_ : 0); }
  /// Its first character in the file, which may be a quote.
  char first_character() const { return text_[record_start_]; }

 private:
  bool is_padding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  bool read_more();
  void pass_over_record();
  bool find_record();
  // These return false if they need more text.
  bool read_record();
  bool read_quoted(const char*& at);
  bool end_line(const char* at);

  InputFile& file_;
  Decoder decoder_;
  std::string bytes_, text_;  ///< Before and after decoding.
  std::size_t position_ = 0, record_start_ = 0;
  bool is_holding_ = true, is_at_end_ = false;
  char separator_ = ',';
  std::array<bool, 256> ends_cell_{};
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
  Index line_ = 1, record_line_ = 0, empty_before_ = 0, blank_before_ = 0;
  Index passed_lines_ = 0, passed_bytes_ = 0;  ///< Since the last row.
};

}  // namespace hf
