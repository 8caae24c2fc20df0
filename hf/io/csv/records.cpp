#include "hf/io/csv/records.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "hf/core/base/require.hpp"

namespace hf {
namespace {

constexpr std::size_t text_block = std::size_t{1} << 18, longest_record = std::size_t{1} << 26;

}  // namespace

RecordReader::RecordReader(InputFile& file, const std::string& encoding)
    : file_(file), decoder_(encoding, marked_encoding(file)) {
  read_more();
}

// The text doubles while a record goes on, so that starting that record again takes linear time in all.
bool RecordReader::read_more() {
  require(text_.size() - position_ <= longest_record,
          "{}, line {} goes on for more than {} MiB; is a quote never closed?", source(), line_,
          longest_record >> 20);
  if (!is_holding_) text_.erase(0, std::exchange(position_, 0));
  const std::size_t size = text_.size();
  is_at_end_ = is_at_end_ || !file_.read(bytes_, std::max(text_block, size - position_));
  const bool is_valid = decoder_.decode(bytes_, text_, is_at_end_);
  require(text_.find('\0', size) == std::string::npos && (is_valid || bytes_.find('\0') == std::string::npos),
          "{} is not a text file, nor NumPy's or IDX; save the table as CSV{}", source(),
          decoder_.is_default()
              ? " or, if it is UTF-16 without a byte-order mark, say so (`encoding = \"utf-16le\"`)"
              : "");
  if (is_valid) return !is_at_end_ || text_.size() > size;
  const std::string_view unread = std::string_view(text_).substr(position_);
  const Index lines = std::max(std::ranges::count(unread, '\n'), std::ranges::count(unread, '\r'));
  decoder_.reject_bytes_at(fmt::format("{}, line {}", source(), line_ + lines));
}

void RecordReader::restart(char separator, Index skipped_lines) {
  separator_ = separator;
  ends_cell_ = {};
  // The text holds no 0 but the one after its end.
  for (const char c : {'\0', '\n', '\r', separator, separator == blanks ? '\t' : separator})
    ends_cell_[static_cast<unsigned char>(c)] = true;
  position_ = 0;
  line_ = 1;
  while (line_ <= skipped_lines && (position_ < text_.size() || !is_at_end_)) {
    if (!end_line(text_.data() + std::min(text_.find_first_of("\r\n", position_), text_.size()))) read_more();
  }
}

bool RecordReader::next() {
  empty_before_ = blank_before_ = passed_lines_ = passed_bytes_ = 0;
  return find_record();
}

bool RecordReader::skip() {
  pass_over_record();
  return find_record();
}

// Rows end at the limit on memory, but without this a small gzip file could be passed over for hours. A
// spreadsheet may export all of its 2^20 rows, however few are filled.
void RecordReader::pass_over_record() {
  constexpr Index most_lines = Index{1} << 22, most_bytes = Index{1} << 28;
  passed_bytes_ += static_cast<Index>(position_ - record_start_);
  require(++passed_lines_ <= most_lines && passed_bytes_ <= most_bytes,
          "{}, line {}: the limit on empty lines and comments in a row is {} lines or {} MiB", source(),
          record_line_, most_lines, most_bytes >> 20);
}

bool RecordReader::find_record() {
  while (position_ < text_.size() || read_more()) {
    record_start_ = position_;
    record_line_ = line_;
    if (!read_record()) {
      line_ = record_line_;
      read_more();
    } else if (!std::ranges::all_of(cells_, &std::string_view::empty)) {
      return true;
    } else {
      pass_over_record();
      ++empty_before_;
      blank_before_ += cells_.size() == 1 && first_character() != '"' ? 1 : 0;
    }
  }
  return false;
}

bool RecordReader::end_line(const char* at) {
  const char* end = text_.data() + text_.size();
  if (end - at <= (*at == '\r' ? 1 : 0) && !is_at_end_) return false;
  position_ = at - text_.data() + (at == end ? 0 : at[0] == '\r' && at[1] == '\n' ? 2 : 1);
  ++line_;
  return true;
}

bool RecordReader::read_record() {
  cells_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  const char* at = text_.data() + position_;
  while (true) {
    while (is_padding(*at)) ++at;
    if (*at == '"') {
      if (!read_quoted(at)) return false;
    } else {
      const char* first = at;
      while (!ends_cell_[static_cast<unsigned char>(*at)]) ++at;
      const char* last = at;
      while (last != first && is_padding(last[-1])) --last;
      cells_.emplace_back(first, last - first);
    }
    while (is_padding(*at)) ++at;
    if (*at == '\0' || *at == '\n' || *at == '\r') return end_line(at);
    if (cells_.size() == most_columns)
      reject("{}, line {} has more than the limit of {} cells", source(), line_, most_columns);
    if (separator_ == blanks) continue;
    if (*at++ != separator_)
      reject(
          "{}, line {}, column {}: there is more text after the closing quote; inside quotes, write a quote "
          "twice",
          source(), line_, cells_.size());
  }
}

bool RecordReader::read_quoted(const char*& at) {
  const char* closing = std::strchr(at + 1, '"');
  bool has_pairs = false;
  for (; closing != nullptr && closing[1] == '"'; closing = std::strchr(closing + 2, '"')) has_pairs = true;
  if (closing == nullptr) {
    require(!is_at_end_, "{}, line {}, column {}: a quote is never closed", source(), line_,
            cells_.size() + 1);
    return false;
  }
  std::string_view cell(at + 1, closing);
  at = closing + 1;
  line_ += std::ranges::count(cell, '\n');
  if (has_pairs) {
    std::string& plain = unescaped_.emplace_back();
    for (std::size_t k = 0; k < cell.size(); k += cell[k] == '"' ? 2 : 1) plain += cell[k];
    cell = plain;
  }
  cell.remove_prefix(std::min(cell.find_first_not_of(" \t"), cell.size()));
  cells_.push_back(cell.substr(0, cell.find_last_not_of(" \t") + 1));
  return true;
}

}  // namespace hf
