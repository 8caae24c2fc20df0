#include "hf/io/file/text_encoding.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <numeric>

#include "hf/core/base/require.hpp"

namespace hf {

Decoder::Decoder(const std::string& given, const char* marked)
    : encoding_(marked != nullptr ? marked : given),
      is_marked_(marked != nullptr),
      state_(iconv_open("UTF-8", encoding_.c_str())) {
  require(reinterpret_cast<std::intptr_t>(state_) != -1,
          "there is no encoding '{}'; `iconv --list` names them all, such as windows-1252, latin2 and cp932",
          encoding_);
}

bool Decoder::decode(std::string& bytes, std::string& text, bool are_last) {
  // ASCII is UTF-8 as it stands, and iconv would take over a third of the time that a table of numbers needs.
  const unsigned char bits = std::accumulate(bytes.begin(), bytes.end(), char{}, std::bit_or<char>());
  if (bits < 0x80 && encoding_ == "UTF-8") {
    text += bytes;
    bytes.clear();
    return true;
  }
  char* in = bytes.data();
  std::size_t in_left = bytes.size();
  const auto convert = [&](char** source) {
    std::array<char, 16384> block;
    char* out = block.data();
    std::size_t out_left = block.size();
    const int error = iconv(state_, source, &in_left, &out, &out_left) == SIZE_MAX ? errno : 0;
    text.append(block.data(), out);
    return error;
  };
  int error = E2BIG;
  while (error == E2BIG) error = convert(&in);
  // Without a source, iconv gives up a letter that was waiting for its accents.
  if (are_last) convert(nullptr);
  bytes.erase(0, in - bytes.data());
  return error == 0 || (error == EINVAL && !are_last);
}

std::string Decoder::decode(std::string bytes, const std::string& place) {
  std::string text;
  if (!decode(bytes, text, true)) reject_bytes_at(place);
  return text;
}

void Decoder::reject_bytes_at(const std::string& place) const {
  require(
      !is_marked_,
      "{} is not {} text, though the file's byte-order mark declares that encoding and overrules `encoding`; "
      "remove the mark, or save the file again",
      place, encoding_);
  reject("{} is not {} text; name the file's encoding{}", place, encoding_,
         is_default()
             ? ", which from a Western spreadsheet is often windows-1252 (`encoding = \"windows-1252\"`)"
             : " (`encoding`)");
}

const char* marked_encoding(InputFile& file) {
  using namespace std::string_view_literals;
  const std::string_view start = file.peek(4);
  if (start == "\xFF\xFE\0\0"sv || start == "\0\0\xFE\xFF"sv) return "UTF-32";
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) return "UTF-16";
  if (std::string mark; start.starts_with("\xEF\xBB\xBF") && file.read(mark, 3)) return "UTF-8";
  return nullptr;
}

}  // namespace hf
