#include "hf/io/csv/number_format.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace hf {
namespace {

/// Takes `prefix` off the front, if it is there.
bool take(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

/// The spaces are the plain one, and the no-break ones.
bool take_group_mark(std::string_view& text, char decimal) {
  constexpr std::array<std::string_view, 5> marks{" ", "'", "\u2019", "\u00A0", "\u202F"};
  return take(text, decimal == '.' ? "," : ".") ||
         std::ranges::any_of(marks, [&](std::string_view mark) { return take(text, mark); });
}

/// Rewrites the cell as parse_cell reads it. The first group has 1 to 3 digits and no leading 0, and the last
/// has 3. Those between may have 2, as in India.
std::optional<double> parse_with(std::string_view text, char decimal, std::string* rewritten = nullptr) {
  std::array<char, 64> plain;
  if (text.size() > plain.size()) return std::nullopt;
  char* end = plain.data();
  const auto take_digits = [&] {
    const char* first = end;
    for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) *end++ = text[0];
    return end - first;
  };
  if (take(text, "-") || take(text, "\u2212")) {
    *end++ = '-';
  } else if (take(text, "+")) {
    *end++ = '+';
  }
  const bool may_group = !text.starts_with('0');
  const auto first_group = take_digits();
  if (!text.empty() && text[0] != decimal && may_group && first_group >= 1 && first_group <= 3) {
    auto group = decltype(first_group){3};
    while ((group == 2 || group == 3) && take_group_mark(text, decimal)) group = take_digits();
    if (group != 3) return std::nullopt;
  }
  if (take(text, {&decimal, 1})) *end++ = '.';
  if (text.find_first_not_of("0123456789eED+-") != std::string_view::npos) return std::nullopt;
  // Fortran writes a double's exponent after a D, and always with a sign.
  const bool is_fortran = text.find_first_of("+-") != std::string_view::npos;
  end = std::ranges::replace_copy(text, end, 'D', is_fortran ? 'e' : 'D').out;
  const std::optional<double> number = parse_cell({plain.data(), end});
  if (number && rewritten != nullptr) rewritten->assign(plain.data(), end);
  return number;
}

}  // namespace

std::optional<double> parse_cell(std::string_view text, DecimalMark mark, std::string* plain) {
  const bool points_are_decimal = mark == DecimalMark::point || mark == DecimalMark::likely_point;
  if (points_are_decimal || text.find_first_of(".,") == std::string_view::npos) {
    if (const std::optional<double> number = parse_cell(text)) return number;
  }
  if (mark == DecimalMark::point || mark == DecimalMark::comma)
    return parse_with(text, points_are_decimal ? '.' : ',', plain);
  const std::optional<double> with_point = parse_with(text, '.', plain),
                              with_comma = parse_with(text, ',', plain);
  if (with_point && with_comma && *with_point != *with_comma) return std::nullopt;
  return with_point || points_are_decimal ? with_point : with_comma;
}

void MarkVotes::add(std::string_view cell) {
  if (cell.find_first_of(".,") == std::string_view::npos) return;
  const bool with_point = parse_cell(cell, DecimalMark::point).has_value(),
             with_comma = parse_with(cell, ',').has_value();
  point += with_point && !with_comma ? 1 : 0;
  comma += with_comma && !with_point ? 1 : 0;
}

}  // namespace hf
