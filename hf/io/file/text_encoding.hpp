#pragma once

#include <iconv.h>

#include "hf/api/types.hpp"
#include "hf/io/file/input_file.hpp"

namespace hf {

/// Turns bytes of one encoding into UTF-8.
class Decoder : Immovable {
 public:
  /// The encoding of a byte-order mark overrules the given one. Throws InputError if iconv does not know it.
  explicit Decoder(const std::string& given, const char* marked = nullptr);
  ~Decoder() { iconv_close(state_); }

  /// Moves what it can from the front of `bytes` to the end of `text`. False at a sequence that is not valid.
  /// One that is cut off may stay behind, unless these are the last bytes.
  bool decode(std::string& bytes, std::string& text, bool are_last);
  /// All of the bytes. Throws an InputError that starts with `place`.
  std::string decode(std::string bytes, const std::string& place);
  [[noreturn]] void reject_bytes_at(const std::string& place) const;
  /// Whether neither the user nor a mark has named an encoding other than the default.
  bool is_default() const { return encoding_ == "UTF-8" && !is_marked_; }

 private:
  std::string encoding_;
  bool is_marked_;
  iconv_t state_;
};

/// The encoding that the file's byte-order mark declares, or null. It reads past a mark that
/// iconv would take for text.
const char* marked_encoding(InputFile& file);

}  // namespace hf
