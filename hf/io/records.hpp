#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "hf/core/types.hpp"
#include "hf/io/text_encoding.hpp"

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

  explicit RecordReader(TextStream& stream);

  const std::string& source() const { return stream_.name(); }
  /// The start of the text, or all of it.
  std::string_view opening() const { return text_; }

  /// Goes back to the start, and on past that many lines. It can, until `stop_holding` is called.
  void restart(char separator, Index skipped_lines);
  void stop_holding() { is_holding_ = false; }

  /// Moves to the next record. False at the end.
  bool next();
  /// Valid until the next call.
  const std::vector<std::string_view>& cells() const { return cells_; }
  /// Where the record starts, from 1.
  Index line() const { return record_line_; }
  bool spans_lines() const { return line_ > record_line_ + 1; }
  /// How many records of empty cells came just before it, and how many of those were blank lines.
  Index empty_before() const { return empty_before_; }
  Index blank_before() const { return blank_before_; }
  /// Whether it starts with # outside quotes.
  bool starts_with_hash() const { return text_[record_start_] == '#'; }

 private:
  bool is_padding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  bool read_more();
  // These return false if they need more text.
  bool read_record();
  bool read_quoted(const char*& at);
  bool end_line(const char* at);

  TextStream& stream_;
  std::string text_;
  std::size_t position_ = 0, record_start_ = 0;
  bool is_holding_ = true, is_at_end_ = false;
  char separator_ = ',';
  std::array<bool, 256> ends_cell_{};
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
  Index line_ = 1, record_line_ = 0, empty_before_ = 0, blank_before_ = 0;
};

}  // namespace hf
