#pragma once

#include "cpu/kernels/panels.hpp"
#include "hf/core/ops/mlp_ops.hpp"

namespace hf::cpu {

/// A block of cases on its way through a net. Its matrices are in panels, with a row for each unit and a
/// column for each case. So weights are left-hand matrices, which need no copy, a product leaves its output
/// ready for the next one, and vectors are full however narrow a layer is.
template <class T>
struct MlpBlock {
  Threads threads;  ///< Those that share the block.
  Range cases;

  Strided<T> panels_at(T* memory, Index units) const {
    return Strided<T>::in_panels(memory, units, cases.size());
  }

  /// This block's part of a matrix that has a row for each case.
  Strided<T> rows_of(const Tensor& matrix) const { return matrix.slice_rows(cases.first, cases.size()); }

  void load(const Tensor& matrix, const Strided<T>& panels, Piece piece) const {
    transpose(rows_of(matrix)[piece.transposed()], panels[piece]);
  }

  void load(const Tensor& matrix, const Strided<T>& panels) const {
    for_pieces(threads, panels, 1, [&](Piece piece) { load(matrix, panels, piece); });
  }

  void store(const Strided<T>& panels, const Tensor& matrix, Piece piece) const {
    transpose(panels[piece], rows_of(matrix)[piece.transposed()]);
  }
};

inline Index widest_layer(const op::Mlp& net) {
  return std::ranges::max(net.layers, {}, &op::MlpLayer::width).width;
}

}  // namespace hf::cpu
