#pragma once

#include <bit>
#include <cstdint>

namespace hf {

/// An IEEE binary16 number, laid out as CUDA's __half and NumPy's float16 are. It only stores: arithmetic on
/// it is float's. It has 11 significant bits, and its largest finite value is 65504.
class Half {
 public:
  Half() = default;

  /// Rounds once, to the nearest value and on a tie to the even one. From 65520 up that is infinity.
  constexpr Half(double value) {
    const auto wide = std::bit_cast<std::uint64_t>(value);
    bits_ = static_cast<std::uint16_t>((wide >> 48 & sign_bit) | round_magnitude(wide << 1 >> 1));
  }

  /// Exact.
  constexpr operator float() const {
    const std::uint32_t magnitude = bits_ & ~sign_bit;
    const std::uint32_t bias = magnitude >= infinity_bits ? 255 - 31 : 127 - 15;
    const float size = magnitude < smallest_normal_bits
                           ? static_cast<float>(magnitude) * 0x1p-24F
                           : std::bit_cast<float>((magnitude << 13) + (bias << 23));
    return (bits_ & sign_bit) != 0 ? -size : size;
  }

  constexpr Half& operator+=(float more) { return *this = float{*this} + more; }

 private:
  static constexpr std::uint32_t sign_bit = 0x8000, infinity_bits = 0x7C00, nan_bits = 0x7E00,
                                 smallest_normal_bits = 0x0400;

  /// From the bits of a double that is not negative, which are ordered as its values are.
  static constexpr std::uint64_t round_magnitude(std::uint64_t wide) {
    const auto bits_of = [](double value) { return std::bit_cast<std::uint64_t>(value); };
    if (wide > std::uint64_t{0x7FF} << 52) return nan_bits;
    if (wide >= bits_of(65520)) return infinity_bits;
    // Doubles near 2^28 lie 2^-24 apart, as subnormal halves do, so the addition does the rounding.
    if (wide < bits_of(0x1p-14)) return bits_of(std::bit_cast<double>(wide) + 0x1p28) - bits_of(0x1p28);
    constexpr int dropped = 52 - 10;
    const std::uint64_t rebiased = wide - (std::uint64_t{1023 - 15} << 52);
    const std::uint64_t is_odd = rebiased >> dropped & 1;
    return (rebiased + (std::uint64_t{1} << (dropped - 1)) - 1 + is_odd) >> dropped;
  }

  std::uint16_t bits_;
};

}  // namespace hf
