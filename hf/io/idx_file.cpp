// An IDX file is two zero bytes, a type code, the number of dimensions, each dimension's size as a 32-bit
// integer, and the elements in row-major order. Everything is big-endian.

#include "hf/io/idx_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "hf/core/require.hpp"
#include "hf/io/files.hpp"

namespace hf {
namespace {

template <class T>
T big_endian(const char* first) {
  static_assert(std::endian::native == std::endian::little);
  std::array<char, sizeof(T)> bytes{};
  std::reverse_copy(first, first + sizeof(T), bytes.begin());
  return std::bit_cast<T>(bytes);
}

template <class T>
Matrix read_array(std::string_view bytes, const std::string& source) {
  const std::size_t header = 4 + 4 * static_cast<std::size_t>(static_cast<unsigned char>(bytes[3]));
  require(bytes.size() >= header, "{} is cut short inside its header", source);
  const Index rows = big_endian<std::uint32_t>(&bytes[4]);
  // In double, which cannot overflow and is exact for any size that a file can have.
  double cols = 1;
  for (std::size_t at = 8; at < header; at += 4) cols *= big_endian<std::uint32_t>(&bytes[at]);
  const double promised = static_cast<double>(rows) * cols * sizeof(T);
  require(promised == static_cast<double>(bytes.size() - header),
          "{} has {} bytes of data, but its header promises {}", source, bytes.size() - header, promised);
  require(promised > 0, "{} holds no elements", source);

  Matrix matrix(rows, static_cast<Index>(cols));
  const char* next = &bytes[header];
  for (double& value : matrix) {
    value = big_endian<T>(next);
    next += sizeof(T);
  }
  return matrix;
}

}  // namespace

Matrix read_idx(const std::filesystem::path& path) {
  const std::string bytes = read_file(path), source = path.string();
  require(bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 && bytes[3] != 0, "{} is not an IDX file",
          source);
  switch (bytes[2]) {
    case 0x08: return read_array<std::uint8_t>(bytes, source);
    case 0x09: return read_array<std::int8_t>(bytes, source);
    case 0x0B: return read_array<std::int16_t>(bytes, source);
    case 0x0C: return read_array<std::int32_t>(bytes, source);
    case 0x0D: return read_array<float>(bytes, source);
    case 0x0E: return read_array<double>(bytes, source);
    default: reject("{} is not an IDX file: it has the unknown type code {}", source, int{bytes[2]});
  }
}

}  // namespace hf
