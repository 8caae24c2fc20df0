#pragma once

#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

namespace hf::cpu {

/// A panel is this many adjacent columns of a matrix.
template <class T>
inline constexpr Index panel_width = 2 * lanes<T>;

/// A view of a matrix that lies in rows, in columns, or panel after panel.
template <class T>
struct Strided {
  T* data = nullptr;
  Index rows = 0, cols = 0;
  Index down = 0, across = 0, panel_step = 0;

  Strided() = default;

  Strided(const Tensor& tensor, bool transpose = false)
      : data(tensor.row<T>(0)),
        rows(transpose ? tensor.cols : tensor.rows),
        cols(transpose ? tensor.rows : tensor.cols),
        down(transpose ? 1 : tensor.stride),
        across(transpose ? tensor.stride : 1),
        panel_step(panel_width<T> * across) {}

  /// Each panel is contiguous, and the last is as wide as the others.
  static Strided in_panels(T* memory, Index rows, Index cols) {
    return {memory, rows, cols, panel_width<T>, 1, size_in_panels(rows, 1)};
  }

  /// Panels start an odd multiple of 8 rows apart, so that one row of them all spreads over the cache's sets.
  static Index size_in_panels(Index rows, Index cols) {
    return (round_up(rows, 8) | 8) * round_up(cols, panel_width<T>);
  }

  explicit operator bool() const { return data != nullptr; }
  bool is_in_panels() const { return panel_step != panel_width<T> * across; }

  T* at(Index row, Index col) const {
    return data + row * down + col / panel_width<T> * panel_step + col % panel_width<T> * across;
  }

  /// If the matrix is in panels, the piece must start with one. What is left out stays left out.
  Strided operator[](Piece piece) const {
    if (data == nullptr) return {};
    return {at(piece.rows.first, piece.cols.first),
            piece.rows.size(),
            piece.cols.size(),
            down,
            across,
            panel_step};
  }

 private:
  Strided(T* first, Index row_count, Index col_count, Index to_next_row, Index to_next_col,
          Index to_next_panel)
      : data(first),
        rows(row_count),
        cols(col_count),
        down(to_next_row),
        across(to_next_col),
        panel_step(to_next_panel) {}
};

/// Calls `work(piece)` until the matrix is covered. Every piece starts with a panel.
template <class T, class Work>
void for_pieces(const Threads& threads, const Strided<T>& matrix, Index cost_of_element, const Work& work) {
  threads.split_matrix(matrix.rows, matrix.cols, panel_width<T>, cost_of_element, std::cref(work));
}

}  // namespace hf::cpu
