#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hf {

/// How one column writes numbers. With the other mark, a space or an apostrophe, it may group thousands.
enum class DecimalMark {
  point,
  comma,
  // For a column whose first cells do not tell. A cell that leaves the doubt is then no number.
  likely_point,  ///< 1,234 does.
  unknown,       ///< Both 1,234 and 1.234 do.
};

/// As parse_cell, for any format.
std::optional<double> parse_cell(std::string_view text, DecimalMark mark);

struct ShortNumber {
  double value;
  int decimals;
};

/// What parse_cell gives for the usual cell, such as 12 or -0.25, in a fraction of its time. Nothing for any
/// other, nor for a code such as 007. Up to 15 digits and their power of ten are both exact in a double, so
/// the quotient is correctly rounded (Clinger 1990).
inline std::optional<ShortNumber> parse_short_number(std::string_view text, DecimalMark mark) {
  static constexpr std::array powers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.size() > powers.size()) return std::nullopt;
  std::int64_t digits = 0;
  std::size_t at = 0;
  const auto take_digits = [&] {
    const std::size_t first = at;
    for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at)
      digits = 10 * digits + (text[at] - '0');
    return at - first;
  };
  const std::size_t whole = take_digits();
  if (whole == 0 || (whole > 1 && text[0] == '0')) return std::nullopt;
  double number = static_cast<double>(digits);
  std::size_t decimals = 0;
  if (at < text.size()) {
    if (mark == DecimalMark::unknown || text[at++] != (mark == DecimalMark::comma ? ',' : '.'))
      return std::nullopt;
    decimals = take_digits();
    if (at < text.size()) return std::nullopt;
    number = static_cast<double>(digits) / powers[decimals];
  }
  return ShortNumber{is_negative ? -number : number, static_cast<int>(decimals)};
}

/// Counts the cells that are a number with only one of the two marks.
struct MarkVotes {
  int point = 0, comma = 0;

  void add(std::string_view cell);
};

}  // namespace hf
