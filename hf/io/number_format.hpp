#pragma once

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

/// Counts the cells that are a number with only one of the two marks.
struct MarkVotes {
  int point = 0, comma = 0;

  void add(std::string_view cell);
};

}  // namespace hf
