#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

/// The cells of a column that are text. A word that repeats is stored once.
class Words {
 public:
  /// Beyond this many different words, repeats are no longer looked for.
  static constexpr Index most_distinct = Index{1} << 16;

  bool empty() const { return codes_.empty(); }
  /// Empty if the row has no word.
  std::string_view operator[](Index row) const {
    return row < std::ssize(codes_) ? entry(codes_[row]) : std::string_view();
  }

  /// How many rows have a word.
  Index count() const { return count_; }
  /// In the order in which they first appear. If there are more than `most_distinct`, some may come twice.
  Index distinct() const { return std::ssize(ends_) - 1; }
  std::string_view distinct(Index position) const { return entry(position + 1); }

  /// For a row after all earlier ones.
  void add(Index row, const std::string& word) {
    const auto next = static_cast<std::uint32_t>(ends_.size());
    const std::uint32_t code =
        distinct() < most_distinct ? known_.try_emplace(word, next).first->second : next;
    if (code == next) ends_.push_back((letters_ += word).size());
    codes_.resize(row);
    codes_.push_back(code);
    ++count_;
  }

 private:
  std::string_view entry(std::size_t code) const {
    return code == 0 ? std::string_view()
                     : std::string_view(letters_).substr(ends_[code - 1], ends_[code] - ends_[code - 1]);
  }

  std::string letters_;
  std::vector<std::size_t> ends_{0};
  std::vector<std::uint32_t> codes_;  ///< By row, up to the last word. 0: none.
  std::unordered_map<std::string, std::uint32_t> known_;
  Index count_ = 0;
};

/// A value for each row, which seldom differs from the row before, and is stored only where it does. Before
/// the first change it is T{}.
template <class T>
class Runs {
 public:
  struct Run {
    Index first_row;
    T value;
  };

  bool empty() const { return runs_.empty(); }
  const std::vector<Run>& runs() const { return runs_; }
  const T& last() const { return last_; }

  T operator[](Index row) const {
    const auto after = std::ranges::upper_bound(runs_, row, {}, &Run::first_row);
    return after == runs_.begin() ? T{} : std::prev(after)->value;
  }

  /// For a row after all earlier ones, and for those that follow.
  template <class Value>
  void set_from(Index row, const Value& value) {
    if (value == last_) return;
    last_ = value;
    runs_.push_back({row, last_});
  }

 private:
  T last_{};
  std::vector<Run> runs_;
};

}  // namespace hf
