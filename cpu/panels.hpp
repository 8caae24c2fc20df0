#pragma once

#include <array>
#include <cstring>
#include <memory>

#include "cpu/threads.hpp"

namespace hf::cpu {

#if defined(__AVX512F__)
inline constexpr Index vector_bytes = 64;
#elif defined(__AVX__)
inline constexpr Index vector_bytes = 32;
#else
inline constexpr Index vector_bytes = 16;
#endif

/// A matrix laid out for many products with a few rows each: in panels two vectors wide, each contiguous.
/// Eigen would make such a copy anew in every product, which costs more than the product.
template <class T>
class Panels {
 public:
  /// Twice this many sums, two vectors of weights and a factor fill 16 registers.
  static constexpr int most_rows = 6;

  Panels(const Threads& threads, const Tensor& matrix, bool transpose)
      : depth_(transpose ? matrix.cols : matrix.rows),
        count_(ceil_div(transpose ? matrix.rows : matrix.cols, 2 * lanes)),
        lines_(new Line[count_ * depth_]) {
    const Index cols = transpose ? matrix.rows : matrix.cols;
    const Index down = transpose ? 1 : matrix.stride, across = transpose ? matrix.stride : 1;
    threads.for_rows(count_, 2 * lanes * depth_, [&](Index panel) {
      const Index first = panel * 2 * lanes, filled = std::min(2 * lanes, cols - first);
      for (Index k = 0; k < depth_; ++k) {
        const T* source = matrix.row<T>(0) + k * down + first * across;
        Line& line = lines_[panel * depth_ + k] = {};
        for (Index j = 0; j < filled; ++j) line.values[j] = source[j * across];
      }
    });
  }

  /// The stride that `multiply` writes with.
  Index padded_cols() const { return count_ * 2 * lanes; }

  /// out = in times the matrix, for up to `most_rows` rows.
  template <int rows = most_rows>
  void multiply(const Tensor& in, T* out) const {
    if constexpr (rows > 1) {
      if (in.rows < rows) return multiply<rows - 1>(in, out);
    }
    for (Index panel = 0; panel < count_; ++panel) {
      multiply_panel<rows>(in, &lines_[panel * depth_], out + panel * 2 * lanes);
    }
  }

 private:
  static constexpr Index lanes = vector_bytes / sizeof(T);
  using Vector [[gnu::vector_size(vector_bytes)]] = T;

  struct alignas(vector_bytes) Line {
    std::array<T, 2 * lanes> values;
  };

  template <int rows>
  void multiply_panel(const Tensor& in, const Line* lines, T* out) const {
    Vector sums[rows][2] =
        {};  // NOLINT(modernize-avoid-c-arrays): a template argument would lose the attribute
    for (Index k = 0; k < depth_; ++k) {
      Vector left, right;
      std::memcpy(&left, &lines[k].values[0], vector_bytes);
      std::memcpy(&right, &lines[k].values[lanes], vector_bytes);
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        const T factor = in.row<T>(row)[k];
        sums[row][0] += factor * left;
        sums[row][1] += factor * right;
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
      const Vector left = sums[row][0], right = sums[row][1];
      std::memcpy(out + row * padded_cols(), &left, vector_bytes);
      std::memcpy(out + row * padded_cols() + lanes, &right, vector_bytes);
    }
  }

  Index depth_;
  Index count_;
  std::unique_ptr<Line[]> lines_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it first
};

}  // namespace hf::cpu
