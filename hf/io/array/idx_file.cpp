// An IDX file is two zero bytes, a type code, the number of dimensions, each dimension's size as a 32-bit
// integer, and the elements in row-major order. Everything is big-endian.

#include "hf/core/base/require.hpp"
#include "hf/io/array/stored_array.hpp"

namespace hf {
namespace {

ArrayField idx_element(char code, const std::string& source) {
  switch (code) {
    case 0x08: return {"", 'u', 1, true};
    case 0x09: return {"", 'i', 1, true};
    case 0x0B: return {"", 'i', 2, true};
    case 0x0C: return {"", 'i', 4, true};
    case 0x0D: return {"", 'f', 4, true};
    case 0x0E: return {"", 'f', 8, true};
    default: reject("{} is not an IDX file: it has the unknown type code {}", source, int{code});
  }
}

}  // namespace

ArrayHeader parse_idx_header(std::string_view bytes, const std::string& source) {
  const ArrayField element = idx_element(bytes.at(2), source);
  const std::size_t header = 4 + 4 * static_cast<std::size_t>(static_cast<unsigned char>(bytes.at(3)));
  require(bytes.size() >= header, "{} is cut short inside its header", source);
  std::vector<std::uint64_t> shape;
  for (std::size_t at = 4; at < header; at += 4) shape.push_back(load_integer(bytes.substr(at, 4), true));
  return {shape, false, {element}, element.size, header};
}

}  // namespace hf
