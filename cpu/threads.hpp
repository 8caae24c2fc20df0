#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/tensor.hpp"

namespace hf::cpu {

/// The half-open range [first, last).
struct Range {
  Index first = 0;
  Index last = 0;

  Index size() const { return last - first; }
};

/// One of `parts` even ranges of [0, items), each of which starts on a multiple of `grain`.
inline Range share_of(Index items, Index part, Index parts, Index grain = 1) {
  const Index grains = ceil_div(items, grain);
  return {grains * part / parts * grain, std::min(grains * (part + 1) / parts * grain, items)};
}

/// Some rows and columns of a matrix.
struct Piece {
  Range rows, cols;

  Piece transposed() const { return {cols, rows}; }
};

/// Adjacent elements of one row.
struct Segment {
  Index row = 0;
  Index col = 0;
  Index size = 0;

  template <class T>
  T* of(const Tensor& tensor) const {
    return tensor.row<T>(row) + col;
  }

  /// The same columns of a one-row tensor, such as a bias.
  template <class T>
  T* of_row_vector(const Tensor& tensor) const {
    return tensor.row<T>(0) + col;
  }
};

/// About this many multiply-adds take as long as one element of an element-wise operation.
inline constexpr Index products_per_cost = 8;

/// Splits work among the host's threads. The split depends only on the sizes and the thread count that was
/// asked for, never on how many threads turn up, so results keep their bits from run to run.
class Threads {
 public:
  explicit Threads(int count) : count_(count) {}

  int count() const { return count_; }

  /// Into how many parts to split `items` that each cost about `cost` simple operations on an element.
  int parts_for(Index items, Index cost) const {
    constexpr Index cost_worth_a_thread = 16384;
    const Index parts = std::min(items, items * cost / cost_worth_a_thread);
    return static_cast<int>(std::clamp<Index>(parts, 1, count_));
  }

  /// Calls `work(part, range)` for each of `parts` even ranges of [0, items).
  template <class Work>
  void split(int parts, Index items, Work&& work) const {
    if (parts == 1) return work(0, Range{0, items});
    run_in_parallel(parts, [&](int part) { work(part, share_of(items, part, parts)); });
  }

  /// Calls `work(row)` for each row.
  template <class Work>
  void for_rows(Index rows, Index cost_of_row, Work&& work) const {
    split(parts_for(rows, cost_of_row), rows, [&](int /*part*/, Range range) {
      for (Index row = range.first; row < range.last; ++row) work(row);
    });
  }

  /// Calls `work(segment)` until the matrix is covered.
  template <class Work>
  void for_segments(const Tensor& shape, Work&& work, Index cost_of_element = 1) const {
    split(parts_for(shape.size(), cost_of_element), shape.size(),
          [&](int /*part*/, Range range) { walk(shape, range, work); });
  }

  /// Calls `work(piece)` for a grid of pieces, one for each thread, that start on multiples of `col_grain`.
  void split_matrix(Index rows, Index cols, Index col_grain, Index cost_of_element,
                    const std::function<void(Piece)>& work) const;

  /// Adds up the N doubles that `work(segment)` returns, in a fixed order.
  template <std::size_t N, class Work>
  std::array<double, N> sum_segments(const Tensor& shape, Work&& work) const {
    using Sums = std::array<double, N>;
    const auto add = [](Sums& total, const Sums& more) {
      for (std::size_t k = 0; k < N; ++k) total[k] += more[k];
    };
    constexpr int most_parts = 256;
    const int parts = std::min(parts_for(shape.size(), N), most_parts);
    std::array<Sums, most_parts> partial;
    split(parts, shape.size(), [&](int part, Range range) {
      Sums sums{};
      walk(shape, range, [&](Segment segment) { add(sums, work(segment)); });
      partial[part] = sums;
    });
    Sums total{};
    for (int part = 0; part < parts; ++part) add(total, partial[part]);
    return total;
  }

 private:
  /// `elements` counts through the matrix row by row.
  template <class Work>
  static void walk(const Tensor& shape, Range elements, Work&& work) {
    if (elements.size() == 0) return;
    Segment segment{elements.first / shape.cols, elements.first % shape.cols, 0};
    for (Index left = elements.size(); left > 0; left -= segment.size, ++segment.row, segment.col = 0) {
      segment.size = std::min(left, shape.cols - segment.col);
      work(segment);
    }
  }

  int count_;
};

}  // namespace hf::cpu
