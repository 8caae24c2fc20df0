#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "hf/table/table_data.hpp"

namespace hf {

/// How one column writes numbers. With the other mark, a space or an apostrophe, it may group thousands.
enum class DecimalMark {
  point,
  comma,
  // For a column whose first cells do not tell. A cell that leaves the doubt is then no number.
  likely_point,  ///< 1,234 does.
  unknown,       ///< Both 1,234 and 1.234 do.
};

/// As parse_cell, for any format. If the number has marks that parse_cell does not read, `plain` gets its
/// spelling with a decimal point and no groups.
std::optional<double> parse_cell(std::string_view text, DecimalMark mark, std::string* plain = nullptr);

/// What parse_cell gives for the usual cell, such as 12 or -0.25, in a fraction of its time. Nothing for any
/// other, nor for one that the style would write in another way. Up to 15 digits and their power of ten are
/// both exact in a double, so the quotient is correctly rounded (Clinger 1990), and it gives those digits
/// back.
inline std::optional<double> parse_short_number(std::string_view text, DecimalMark mark,
                                                const NumberStyle& style) {
  if (!style.is_plain) return std::nullopt;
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
  if (at < text.size()) {
    if (mark == DecimalMark::unknown || text[at++] != (mark == DecimalMark::comma ? ',' : '.'))
      return std::nullopt;
    const std::size_t decimals = take_digits();
    if (at < text.size() || decimals == 0 ||
        (text.back() == '0' ? decimals != style.decimals : decimals < style.decimals))
      return std::nullopt;
    number = static_cast<double>(digits) / powers[decimals];
    if (text[0] == '0' && (digits == 0 ? is_negative : !style.is_fixed(number))) return std::nullopt;
  } else if (style.decimals > 0 || (is_negative && digits == 0)) {
    return std::nullopt;
  }
  return is_negative ? -number : number;
}

/// Counts the cells that are a number with only one of the two marks.
struct MarkVotes {
  int point = 0, comma = 0;

  void add(std::string_view cell);
};

}  // namespace hf
