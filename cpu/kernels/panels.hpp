#pragma once

// Matrix products whose right-hand matrix is in panels. The left-hand matrix is read where it lies. Eigen
// copies both in every product, which costs as much as the product when either is narrow.

#include <memory>

#include "cpu/strided.hpp"
#include "hf/core/ops/operand.hpp"

namespace hf::cpu {

/// A product is made in tiles of this many rows of a panel. Their sums, two vectors of the right-hand matrix
/// and a factor fill 16 registers. With 32, the limit is the general registers that address the rows.
inline constexpr int tile_rows = vector_registers == 32 ? 10 : 6;

/// out = scales * (factor * (left right + bias) + out), where the last term is only there with `accumulate`.
template <class T>
struct PanelProduct {
  Strided<T> left;
  Strided<T> right;  ///< In panels.
  Strided<T> out;    ///< In rows or in panels.
  bool accumulate = false;
  T factor = 1;
  const T* bias = nullptr;  ///< Optional: one for each row.
  Strided<T> scales{};      ///< Optional: one for each element, in panels like `out`.

  /// What makes one piece of the output.
  PanelProduct operator[](Piece piece) const {
    const Range depth{0, left.cols};
    return {left[{piece.rows, depth}],
            right[{depth, piece.cols}],
            out[piece],
            accumulate,
            factor,
            bias ? bias + piece.rows.first : nullptr,
            scales[piece]};
  }
};

// These run on the calling thread.

/// The depth must not be 0.
template <class T>
void multiply(const PanelProduct<T>& product);

/// Copies a matrix in rows to one in panels, and fills the last panel up with zeros.
template <class T>
void pack(const Strided<T>& matrix, const Strided<T>& panels);

/// At most one of the two is in panels, and the other in rows. Panels are filled up as by `pack`.
template <class T>
void transpose(const Strided<T>& source, const Strided<T>& target);

/// A right-hand matrix with memory of its own.
template <class T>
class Panels {
 public:
  Panels(Index most_depth, Index cols)
      : memory_(new Line[Strided<T>::size_in_panels(most_depth, cols) / line_elements<T>]),
        panels_(Strided<T>::in_panels(reinterpret_cast<T*>(memory_.get()), most_depth, cols)) {}

  void fill(const Threads& threads, const Tensor& matrix, bool transposed) {
    panels_.rows = transposed ? matrix.cols : matrix.rows;
    for_pieces(threads, panels_, 1, [&, source = Strided<T>(matrix)](Piece piece) {
      transposed ? transpose(source[piece.transposed()], panels_[piece])
                 : pack(source[piece], panels_[piece]);
    });
  }

  /// out = factor * left * this. The two may have more columns than that takes.
  PanelProduct<T> product(const Strided<T>& left, const op::Out& out, T factor = 1) const {
    return {left[{{0, left.rows}, {0, panels_.rows}}], panels_, out.slice_cols(0, panels_.cols),
            out.accumulate, factor};
  }
  void multiply(const Strided<T>& left, const op::Out& out, T factor = 1) const {
    cpu::multiply(product(left, out, factor));
  }

 private:
  struct alignas(line_bytes) Line {
    std::array<T, line_elements<T>> values;
  };

  std::unique_ptr<Line[]> memory_;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it first
  Strided<T> panels_;
};

}  // namespace hf::cpu
