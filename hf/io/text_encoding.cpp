#include "hf/io/text_encoding.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "hf/core/require.hpp"

namespace hf {

Converter::Converter(const char* from, const char* to) : state_(iconv_open(to, from)) {
  if (reinterpret_cast<std::intptr_t>(state_) == -1)
    throw Error(fmt::format("this system cannot read text in {}", from));
}

Converter::~Converter() { iconv_close(state_); }

bool Converter::convert(std::string& bytes, std::string& text) {
  // No character grows by more than four times.
  std::size_t in_left = bytes.size(), out_left = 4 * bytes.size();
  text.resize(text.size() + out_left);
  char *in = bytes.data(), *out = text.data() + text.size() - out_left;
  const bool is_valid =
      iconv(state_, &in, &in_left, &out, &out_left) != static_cast<std::size_t>(-1) || errno == EINVAL;
  text.resize(text.size() - out_left);
  bytes.erase(0, bytes.size() - in_left);
  return is_valid;
}

TextStream::TextStream(InputFile& file) : file_(file) {
  const std::string_view start = file.peek(3);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    from_utf16_.emplace("UTF-16");
  } else if (std::string mark; start == "\xEF\xBB\xBF") {
    file.read(mark, 3);
  }
}

bool TextStream::read(std::string& text, std::size_t count) {
  const std::size_t size = text.size();
  const bool has_more = file_.read(from_utf16_ ? unconverted_ : text, count);
  const bool is_valid =
      !from_utf16_ || (from_utf16_->convert(unconverted_, text) && (has_more || unconverted_.empty()));
  require(is_valid && text.find('\0', size) == std::string::npos,
          "{} is not a text file, nor NumPy's or IDX; save the table as CSV", name());
  return has_more;
}

std::string as_utf8(std::string_view word) {
  std::string bytes(word), text;
  if (std::ranges::all_of(word, [](unsigned char c) { return c < 128; })) return bytes;
  // On the way to UTF-16, iconv also refuses what lies beyond Unicode.
  thread_local Converter from_utf8("UTF-8", "UTF-16LE");
  if (from_utf8.convert(bytes, text) && bytes.empty()) return std::string(word);
  thread_local Converter from_windows("WINDOWS-1252");
  bytes = word;
  text.clear();
  while (!from_windows.convert(bytes, text)) bytes.front() = '?';
  return text;
}

}  // namespace hf
