#pragma once

#include <algorithm>
#include <vector>

#include "hf/core/types.hpp"

namespace hf {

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
  std::vector<Run> runs_;
  T last_{};
};

}  // namespace hf
