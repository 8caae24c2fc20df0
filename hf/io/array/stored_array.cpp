#include "hf/io/array/stored_array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "hf/api/half.hpp"
#include "hf/core/base/require.hpp"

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

double ArrayField::number(const char* element) const {
  if (size > sizeof(double)) return load_long_double(element + offset, is_big_endian);
  const std::uint64_t bits = load_integer({element + offset, size}, is_big_endian);
  if (kind == 'i') return static_cast<double>(sign_extended(bits, size));
  if (kind != 'f') return kind == 'b' && bits > 1 ? 1 : static_cast<double>(bits);
  if (size == sizeof(Half)) return std::bit_cast<Half>(static_cast<std::uint16_t>(bits));
  return size == sizeof(float) ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                               : std::bit_cast<double>(bits);
}

std::string ArrayField::bytes(const char* element) const {
  if (!is_text()) {
    const std::uint64_t bits = load_integer({element + offset, size}, is_big_endian);
    return kind == 'i' ? std::to_string(sign_extended(bits, size)) : std::to_string(bits);
  }
  const std::string_view padded(element + offset, size);
  const std::size_t used = padded.find_last_not_of('\0') + 1;
  return std::string(padded.substr(0, kind == 'U' ? (used + 3) / 4 * 4 : used));
}

double ArrayHeader::elements() const {
  double count = 1;
  for (const std::uint64_t length : shape) count *= static_cast<double>(length);
  return count;
}

StoredArray::StoredArray(const std::string& source, ArrayHeader header, std::string_view file)
    : shape_(header.shape),
      is_column_major_(header.is_column_major),
      fields_(std::move(header.fields)),
      element_size_(header.element_size),
      data_(file.substr(header.size)) {
  constexpr std::size_t most_dimensions = 64;
  require(shape_.size() <= most_dimensions, "{} has {} dimensions, but the limit is {}", source,
          shape_.size(), most_dimensions);
  require(std::ranges::count(shape_, 0) == 0 && !fields_.empty(), "{} holds no elements", source);
  if (shape_.empty()) shape_ = {1};
  const double promised = header.elements() * static_cast<double>(element_size_);
  require(promised == static_cast<double>(data_.size()),
          "{} has {}{} bytes of data, but its header promises {}; copy or write it again", source,
          promised < static_cast<double>(data_.size()) ? "at least " : "", data_.size(), promised);
  cols_ = static_cast<Index>(data_.size() / element_size_ / shape_.front());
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
