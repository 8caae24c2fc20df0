// An .npy file is six bytes of magic, two of version, the length of a header as 2 little-endian bytes (from
// version 2 on: 4), that header, and the elements. The header is a Python dictionary.

#include <algorithm>
#include <charconv>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/io/array/stored_array.hpp"
#include "hf/io/file/json.hpp"
#include "hf/io/file/text_encoding.hpp"

namespace hf {
namespace {

/// Appends the Python string that starts at `k` as JSON has it, and moves `k` to its closing quote. Python's
/// repr writes no other escapes than these and those that JSON shares.
void append_python_string(std::string_view literal, std::size_t& k, std::string& json) {
  const char quote = literal[k];
  json += '"';
  for (++k; k < literal.size() && literal[k] != quote; ++k) {
    const std::string_view rest = literal.substr(k);
    if (rest.starts_with("\\x")) {
      json += "\\u00";
    } else if (rest.starts_with("\\U") && rest.size() > 10) {
      // JSON writes such a character as UTF-16 does, as a pair of surrogates.
      std::uint32_t code = 0;
      std::from_chars(&rest[2], &rest[10], code, 16);
      json += fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
      k += 8;
    } else {
      json += rest.starts_with("\\'") ? "'"
              : rest[0] == '"'        ? "\\\""
                                      : rest.substr(0, rest[0] == '\\' ? 2 : 1);
    }
    if (rest[0] == '\\') ++k;
  }
  json += '"';
}

/// Python's strings, tuples, True, False, long integers and trailing commas, as JSON has them.
std::string python_as_json(std::string_view literal) {
  std::string json;
  for (std::size_t k = 0; k < literal.size(); ++k) {
    const char c = literal[k];
    if (c == '\'' || c == '"') {
      append_python_string(literal, k, json);
    } else if (c == ')' || c == ']' || c == '}') {
      if (json.ends_with(',')) json.pop_back();
      json += c == ')' ? ']' : c;
    } else if (c != ' ' && c != 'L') {
      json += c == '(' ? '[' : c == 'T' ? 't' : c == 'F' ? 'f' : c;
    }
  }
  return json;
}

class NpyElement {
 public:
  NpyElement(const nlohmann::json& description, const std::string& source) : source_(source) {
    if (description.is_string()) {
      add("", description);
      return;
    }
    for (const nlohmann::json& entry : description) {
      require(entry.size() == 2 && entry.at(1).is_string(),
              "{} has records within records; save them as separate arrays", source);
      add(entry.at(0), entry.at(1));
    }
  }

  std::vector<ArrayField> fields;
  std::size_t size = 0;

 private:
  /// The type is a byte order, a kind and a size, such as "<f8".
  void add(const std::string& name, const std::string& type) {
    const char kind = type.size() > 1 ? type[1] : '?';
    require(kind != 'O',
            "{} holds Python objects; save it with a type of number or text, as in array.astype(float)",
            source_);
    std::uint32_t count = 0;
    const bool has_size =
        type.size() > 2 &&
        std::from_chars(&type[2], type.data() + type.size(), count).ptr == type.data() + type.size();
    const auto is_among = [&](std::initializer_list<std::size_t> sizes) {
      return std::ranges::count(sizes, kind == 'c' ? count / 2 : count) > 0;
    };
    const bool is_known = kind == 'f' || kind == 'c'
                              ? count % 2 == 0 && is_among({2, 4, 8, sizeof(long double)})
                          : kind == 'i' || kind == 'u' || kind == 'b'
                              ? is_among({1, 2, 4, 8})
                              : (kind == 'S' || kind == 'U' || kind == 'V') && count > 0;
    require(has_size && is_known,
            "{} has the type '{}', which is neither a number nor text; convert it with astype", source_,
            excerpt(type));
    const std::size_t bytes = std::size_t{count} * (kind == 'U' ? 4 : 1);
    const bool is_big_endian = type[0] == '>';
    if (kind == 'c') {
      fields.push_back({name.empty() ? "" : name + "_real", 'f', bytes / 2, is_big_endian, size});
      fields.push_back({name.empty() ? "" : name + "_imag", 'f', bytes / 2, is_big_endian, size + bytes / 2});
    } else if (kind != 'V') {  // Which pads a record.
      fields.push_back({name, kind, bytes, is_big_endian, size});
    }
    size += bytes;
  }

  const std::string& source_;
};

}  // namespace

ArrayHeader parse_npy_header(std::string_view bytes, const std::string& source) {
  require(bytes.starts_with(npy_magic), "{} is not an .npy file", source);
  require(bytes.size() >= 12, "{} is cut short inside its header", source);
  require(bytes[6] >= 1 && bytes[6] <= 3, "{} has version {} of NumPy's format, but only 1 to 3 are known",
          source, int{bytes[6]});
  const std::size_t start = bytes[6] == 1 ? 10 : 12, length = load_integer(bytes.substr(8, start - 8), false);
  require(start + length <= ArrayHeader::most_bytes, "{} has a header of {} bytes, but the limit is {}",
          source, start + length, ArrayHeader::most_bytes);
  require(start + length <= bytes.size(), "{} is cut short inside its header", source);
  try {
    const std::string stored(bytes.substr(start, length));
    const auto header = parse_shallow_json<nlohmann::json>(
        python_as_json(bytes[6] < 3 ? Decoder("ISO-8859-1").decode(stored, source) : stored));
    const nlohmann::json& shape = header.at("shape");
    require(shape.is_array() && std::all_of(shape.begin(), shape.end(),
                                            [](const auto& size) { return size.is_number_unsigned(); }),
            "{} has an impossible shape", source);
    const NpyElement element(header.at("descr"), source);
    return {shape, header.at("fortran_order"), element.fields, element.size, start + length};
  } catch (const nlohmann::json::exception&) {
    reject("{} has a damaged header; copy or write it again", source);
  }
}

}  // namespace hf
