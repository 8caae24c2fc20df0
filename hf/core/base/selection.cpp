#include "hf/core/base/selection.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace hf {
namespace {

std::uint64_t bits_below(Index number) { return (std::uint64_t{1} << number % 64) - 1; }

}  // namespace

std::vector<Index> Interval::numbers() const {
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

std::vector<Interval> cut(Interval whole, Index length) {
  std::vector<Interval> pieces;
  for (Index first = whole.first; first < whole.end(); first += length)
    pieces.push_back({first, std::min(length, whole.end() - first)});
  return pieces;
}

Selection::Selection(std::vector<std::uint64_t> marks, Index limit)
    : limit_(limit), count_(0), marks_(std::move(marks)) {
  for (Index word = 0; word < std::ssize(marks_); ++word) {
    if (word % words_in_group == 0) before_group_.push_back(count_);
    count_ += std::popcount(marks_[word]);
  }
}

Index Selection::count_below(Index number) const {
  if (number >= limit_) return count_;
  if (marks_.empty()) return number;
  const Index last = number / 64, group = last / words_in_group;
  Index count = before_group_[group] + std::popcount(marks_[last] & bits_below(number));
  for (Index word = group * words_in_group; word < last; ++word) count += std::popcount(marks_[word]);
  return count;
}

Interval Selection::positions_in(Interval numbers) const {
  const Index first = count_below(numbers.first);
  return {first, count_below(numbers.end()) - first};
}

void Selection::look_up(std::span<Index> positions) const {
  if (marks_.empty()) return;
  // The lowest bit of `rest`, which is what is left of that word, has the position `next`.
  Index word = 0, next = 0;
  std::uint64_t rest = marks_.front();
  for (Index& position : positions) {
    const Index far_group = word / words_in_group + 2;
    if (position < next || (far_group < std::ssize(before_group_) && position >= before_group_[far_group])) {
      const Index group = std::ranges::upper_bound(before_group_, position) - before_group_.begin() - 1;
      word = group * words_in_group;
      next = before_group_[group];
      rest = marks_[word];
    }
    for (; next + std::popcount(rest) <= position; rest = marks_[++word]) next += std::popcount(rest);
    for (; next < position; ++next) rest &= rest - 1;
    position = 64 * word + std::countr_zero(rest);
  }
}

Selection Selection::at(const Selection& positions) const {
  if (marks_.empty()) return positions;
  std::vector<std::uint64_t> marks = blank_marks(limit_);
  for (const Interval piece : cut({0, positions.count()}, Index{1} << 16)) {
    std::vector<Index> numbers = piece.numbers();
    positions.look_up(numbers);
    look_up(numbers);
    for (const Index number : numbers) mark(marks, number);
  }
  return {std::move(marks), limit_};
}

Selection Selection::others() const {
  std::vector<std::uint64_t> marks = blank_marks(limit_);
  std::ranges::transform(marks_, marks.begin(), std::bit_not());
  marks.back() &= bits_below(limit_);
  return {std::move(marks), limit_};
}

}  // namespace hf
