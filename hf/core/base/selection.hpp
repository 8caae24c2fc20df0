#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

/// Adjacent numbers.
struct Interval {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
  bool contains(Index number) const { return number >= first && number < end(); }
  std::vector<Index> numbers() const;
};

/// Covers the whole with intervals of that length, and a shorter last one.
std::vector<Interval> cut(Interval whole, Index length);

/// Some of the numbers below a limit, in about one bit for each. A member's position is how many members are
/// smaller.
class Selection {
 public:
  /// All of them, in no memory.
  explicit Selection(Index limit = 0) : limit_(limit), count_(limit) {}
  /// The numbers whose bit is set. There are `limit / 64 + 1` words.
  Selection(std::vector<std::uint64_t> marks, Index limit);

  static std::vector<std::uint64_t> blank_marks(Index limit) {
    return std::vector<std::uint64_t>(limit / 64 + 1);
  }
  static void mark(std::vector<std::uint64_t>& marks, Index number) {
    marks[number / 64] |= std::uint64_t{1} << number % 64;
  }

  Index count() const { return count_; }
  /// The positions of the members that lie there.
  Interval positions_in(Interval numbers) const;
  /// Replaces each position by its member. That is quickest if they rise.
  void look_up(std::span<Index> positions) const;
  /// The members at those positions.
  Selection at(const Selection& positions) const;
  Selection others() const;

 private:
  static constexpr Index words_in_group = 8;

  Index count_below(Index number) const;

  Index limit_, count_;
  std::vector<std::uint64_t> marks_;
  std::vector<Index> before_group_;  ///< How many members the earlier groups of words have.
};

}  // namespace hf
