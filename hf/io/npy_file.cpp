// An .npy file is six bytes of magic, two of version, the length of a header as 2 little-endian bytes (from
// version 2 on: 4), that header, and the elements. The header is a Python dictionary.

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include "hf/core/require.hpp"
#include "hf/io/stored_array.hpp"
#include "hf/io/text_encoding.hpp"
#include "hf/model/text.hpp"

namespace hf {
namespace {

/// Python's tuples, True, False, long integers, single quotes and trailing commas, as JSON has them.
std::string python_as_json(std::string_view literal) {
  std::string json;
  for (std::size_t k = 0; k < literal.size(); ++k) {
    const char c = literal[k];
    if (c == '\'' || c == '"') {
      const std::size_t end = std::min(literal.find(c, k + 1), literal.size());
      json += nlohmann::json(as_utf8(literal.substr(k + 1, end - k - 1))).dump();
      k = end;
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

  std::vector<Field> fields;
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

StoredArray parse_npy(std::string_view bytes, const std::string& source) {
  constexpr std::size_t longest_header = std::size_t{1} << 24;
  require(bytes.starts_with(npy_magic), "{} is not an .npy file", source);
  require(bytes.size() >= 12, "{} is cut short inside its header", source);
  require(bytes[6] >= 1 && bytes[6] <= 3, "{} has version {} of NumPy's format, but only 1 to 3 are known",
          source, int{bytes[6]});
  const std::size_t start = bytes[6] == 1 ? 10 : 12, length = load_integer(bytes.substr(8, start - 8), false);
  require(length <= bytes.size() - start, "{} is cut short inside its header", source);
  require(length <= longest_header, "{} has a header of {} bytes, but the limit is {}", source, length,
          longest_header);
  try {
    const auto header = nlohmann::json::parse(python_as_json(bytes.substr(start, length)));
    const nlohmann::json& shape = header.at("shape");
    require(shape.is_array() && std::all_of(shape.begin(), shape.end(),
                                            [](const auto& size) { return size.is_number_unsigned(); }),
            "{} has an impossible shape", source);
    const NpyElement element(header.at("descr"), source);
    return {source,         shape,        header.at("fortran_order"),
            element.fields, element.size, bytes.substr(start + length)};
  } catch (const nlohmann::json::exception&) {
    reject("{} has a damaged header; copy or write it again", source);
  }
}

}  // namespace hf
