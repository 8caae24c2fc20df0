#pragma once

#include <iconv.h>

#include "hf/io/input_file.hpp"

namespace hf {

/// Turns bytes of one encoding into UTF-8.
class Decoder {
 public:
  /// Throws InputError if iconv does not know the encoding.
  explicit Decoder(std::string encoding);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { iconv_close(state_); }

  /// Moves what it can from the front of `bytes` to the end of `text`. False at a sequence that is not valid.
  /// One that is cut off may stay behind, unless these are the last bytes.
  bool decode(std::string& bytes, std::string& text, bool are_last);
  /// All of the bytes. Throws an InputError that starts with `place`.
  std::string decode(std::string bytes, const std::string& place);
  [[noreturn]] void reject_bytes_at(const std::string& place) const;

 private:
  std::string encoding_;
  iconv_t state_;
};

/// The encoding that the file's byte-order mark declares, or else the given one. It reads past a mark that
/// iconv would take for text.
std::string declared_encoding(InputFile& file, const std::string& given);

}  // namespace hf
