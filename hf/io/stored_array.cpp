#include "hf/io/stored_array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "hf/core/half.hpp"
#include "hf/core/require.hpp"
#include "hf/io/text_encoding.hpp"

namespace hf {
namespace {

std::int64_t sign_extended(std::uint64_t bits, std::size_t size) {
  const std::size_t spare = 64 - 8 * size;
  return static_cast<std::int64_t>(bits << spare) >> spare;
}

/// NumPy's longdouble is whatever the machine that wrote it has, and the file does not say. So it is read as
/// this machine's.
double load_long_double(const char* first, bool is_big_endian) {
  std::array<char, sizeof(long double)> bytes{};
  std::memcpy(bytes.data(), first, bytes.size());
  if (is_big_endian) std::ranges::reverse(bytes);
  return static_cast<double>(std::bit_cast<long double>(bytes));
}

}  // namespace

std::uint64_t load_integer(std::string_view bytes, bool is_big_endian) {
  std::uint64_t bits = 0;
  for (std::size_t k = 0; k < bytes.size(); ++k)
    bits = bits << 8 | static_cast<unsigned char>(bytes[is_big_endian ? k : bytes.size() - 1 - k]);
  return bits;
}

double Field::number(const char* element) const {
  if (size > sizeof(double)) return load_long_double(element + offset, is_big_endian);
  const std::uint64_t bits = load_integer({element + offset, size}, is_big_endian);
  if (kind == 'i') return static_cast<double>(sign_extended(bits, size));
  if (kind != 'f') return kind == 'b' && bits > 1 ? 1 : static_cast<double>(bits);
  if (size == sizeof(Half)) return std::bit_cast<Half>(static_cast<std::uint16_t>(bits));
  return size == sizeof(float) ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                               : std::bit_cast<double>(bits);
}

std::string Field::text(const char* element) const {
  if (!is_text()) {
    const std::uint64_t bits = load_integer({element + offset, size}, is_big_endian);
    return kind == 'i' ? std::to_string(sign_extended(bits, size)) : std::to_string(bits);
  }
  std::string bytes(element + offset, size), converted;
  if (kind == 'U') {
    thread_local Converter from_little("UTF-32LE"), from_big("UTF-32BE");
    if (!(is_big_endian ? from_big : from_little).convert(bytes, converted)) converted += '?';
    bytes = converted;
  }
  return as_utf8(bytes.c_str());  // Zeros pad it.
}

StoredArray::StoredArray(const std::string& source, std::vector<std::uint64_t> shape, bool is_column_major,
                         std::vector<Field> fields, std::size_t element_size, std::string_view data)
    : shape_(std::move(shape)),
      is_column_major_(is_column_major),
      fields_(std::move(fields)),
      element_size_(element_size),
      data_(data) {
  constexpr std::size_t most_dimensions = 64;
  require(shape_.size() <= most_dimensions, "{} has {} dimensions, but the limit is {}", source,
          shape_.size(), most_dimensions);
  require(std::ranges::count(shape_, 0) == 0 && !fields_.empty(), "{} holds no elements", source);
  if (shape_.empty()) shape_ = {1};
  // In double, which cannot overflow and is exact for any size that a file can have.
  auto promised = static_cast<double>(element_size);
  for (const std::uint64_t size : shape_) promised *= static_cast<double>(size);
  require(promised == static_cast<double>(data.size()),
          "{} has {} bytes of data, but its header promises {}; copy or write it again", source, data.size(),
          promised);
  cols_ = static_cast<Index>(data.size() / element_size / shape_.front());
}

const char* StoredArray::top_of(Index col) const {
  if (!is_column_major_) return data_.data() + col * element_size_;
  // Taking the digits of the column from the last dimension, and putting them together from the first.
  std::size_t position = 0, rest = col;
  for (std::size_t k = shape_.size(); k-- > 1; rest /= shape_[k])
    position = position * shape_[k] + rest % shape_[k];
  return data_.data() + position * shape_.front() * element_size_;
}

}  // namespace hf
