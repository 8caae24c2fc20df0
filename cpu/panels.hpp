#pragma once

#include <array>
#include <cstring>
#include <memory>

#include "cpu/threads.hpp"
#include "hf/core/operand.hpp"

namespace hf::cpu {

#if defined(__AVX512F__)
inline constexpr Index vector_bytes = 64;
#elif defined(__AVX__)
inline constexpr Index vector_bytes = 32;
#else
inline constexpr Index vector_bytes = 16;
#endif

/// A matrix as a product reads it: element (i, k) is at data[i * down + k * across].
template <class T>
struct Strided {
  const T* data;
  Index rows, cols, down, across;

  Strided(const Tensor& tensor, bool transpose = false)
      : data(tensor.row<T>(0)),
        rows(transpose ? tensor.cols : tensor.rows),
        cols(transpose ? tensor.rows : tensor.cols),
        down(transpose ? 1 : tensor.stride),
        across(transpose ? tensor.stride : 1) {}
};

/// The right-hand matrix of a product, copied into contiguous panels two vectors wide. The left-hand matrix
/// is read where it lies. Eigen copies both in every product, which costs as much as the product when either
/// is narrow.
template <class T>
class Panels {
 public:
  /// Twice this many sums, two vectors of weights and a factor fill 16 registers.
  static constexpr int rows_at_once = 6;

  Panels(Index most_depth, Index cols) : cols_(cols), lines_(new Line[count() * most_depth]) {}

  void fill(const Threads& threads, const Strided<T>& matrix) {
    depth_ = matrix.rows;
    threads.for_rows(count(), width * depth_, [&](Index panel) {
      const Index filled = std::min(width, cols_ - panel * width);
      for (Index k = 0; k < depth_; ++k) {
        const T* source = matrix.data + k * matrix.down + panel * width * matrix.across;
        Line& line = lines_[panel * depth_ + k];
        if (matrix.across == 1 && filled == width) {
          std::memcpy(&line, source, sizeof line);
          continue;
        }
        line = {};
        for (Index j = 0; j < filled; ++j) line.values[j] = source[j * matrix.across];
      }
    });
  }

  /// out = factor * left * this
  void multiply(const Strided<T>& left, const op::Out& out, T factor = 1) const {
    for (Index first = 0; first < left.rows; first += rows_at_once) multiply_rows(left, first, out, factor);
  }

 private:
  static constexpr Index lanes = vector_bytes / sizeof(T), width = 2 * lanes;
  using Vector [[gnu::vector_size(vector_bytes)]] = T;

  struct alignas(vector_bytes) Line {
    std::array<T, width> values;
  };

  Index count() const { return ceil_div(cols_, width); }

  static Vector load(const T* first) {
    Vector vector;
    std::memcpy(&vector, first, vector_bytes);
    return vector;
  }

  static void store(Vector vector, T* target, Index count, bool accumulate) {
    if (count >= lanes) {
      if (accumulate) vector += load(target);
      std::memcpy(target, &vector, vector_bytes);
      return;
    }
    std::array<T, lanes> values;
    std::memcpy(values.data(), &vector, vector_bytes);
    for (Index j = 0; j < count; ++j) target[j] = accumulate ? target[j] + values[j] : values[j];
  }

  template <int rows = rows_at_once>
  void multiply_rows(const Strided<T>& left, Index first, const op::Out& out, T factor) const {
    if constexpr (rows > 1) {
      if (left.rows - first < rows) return multiply_rows<rows - 1>(left, first, out, factor);
    }
    for (Index col = 0; col < cols_; col += width) {
      cols_ - col > lanes ? multiply_tile<rows, 2>(left, first, col, out, factor)
                          : multiply_tile<rows, 1>(left, first, col, out, factor);
    }
  }

  template <int rows, int vectors>
  void multiply_tile(const Strided<T>& left, Index first, Index col, const op::Out& out, T factor) const {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template argument loses the attribute
    Vector sums[rows][vectors] = {};
    const Line* line = &lines_[col / width * depth_];
    const T* column = left.data + first * left.down;
    for (Index k = 0; k < depth_; ++k, ++line, column += left.across) {
#pragma GCC unroll 12
      for (int i = 0; i < rows * vectors; ++i) {
        sums[i / vectors][i % vectors] +=
            column[i / vectors * left.down] * load(&line->values[i % vectors * lanes]);
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < rows * vectors; ++i) {
      const Index at = col + i % vectors * lanes;
      store(factor * sums[i / vectors][i % vectors], out.row<T>(first + i / vectors) + at, cols_ - at,
            out.accumulate);
    }
  }

  Index cols_;
  Index depth_ = 0;
  std::unique_ptr<Line[]> lines_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it first
};

}  // namespace hf::cpu
