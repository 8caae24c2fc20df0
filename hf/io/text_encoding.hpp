#pragma once

#include <iconv.h>

#include "hf/io/input_file.hpp"

namespace hf {

/// Between two encodings that iconv knows.
class Converter {
 public:
  Converter(const char* from, const char* to = "UTF-8");
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter();

  /// Moves what it can from the front of `bytes` to the end of `text`. False at a sequence that is not valid,
  /// and not merely cut off.
  bool convert(std::string& bytes, std::string& text);

 private:
  iconv_t state_;
};

/// A file's text without its byte-order mark, with one byte for each ASCII character: UTF-16 becomes UTF-8,
/// and anything else stays as it is.
class TextStream {
 public:
  explicit TextStream(InputFile& file);

  const std::string& name() const { return file_.name(); }
  /// Appends about `count` bytes. False at the end. Throws InputError if the file is not text.
  bool read(std::string& text, std::size_t count);

 private:
  InputFile& file_;
  std::optional<Converter> from_utf16_;
  std::string unconverted_;
};

/// What is not valid UTF-8 is taken for Windows-1252, whose five unused bytes become question marks.
std::string as_utf8(std::string_view word);

}  // namespace hf
