#pragma once

#include "cpu/kernels/panel_bf16.hpp"

namespace hf::cpu {

/// Splits products among the threads that share a block. Given memory for the pairs of a right-hand matrix,
/// it makes them in bfloat16 where that gains.
template <class T>
class BlockMultiplier {
 public:
  BlockMultiplier(const Threads& threads, Pair* pairs) : threads_(threads), pairs_(pairs) {}

  /// Only then may the right-hand matrix be in rows. Less than a tile does not pay for its rounding.
  bool rounds(const PanelProduct<T>& product) const {
    return pairs_ != nullptr &&
           std::min({product.out.rows, product.out.cols, product.left.cols}) >= panel_width<T>;
  }

  void operator()(const PanelProduct<T>& product) const {
    const Index cost = ceil_div(product.left.cols, products_per_cost);
    if constexpr (is_built_with_bf16 && std::is_same_v<T, float>) {
      if (rounds(product)) {
        const auto pairs =
            Strided<Pair>::in_panels(pairs_, pairs_for(product.right.rows), product.right.cols);
        for_pieces(threads_, pairs, 2, [&](Piece piece) { round_to_pairs(product.right, pairs, piece); });
        return for_pieces(threads_, product.out, cost, [&](Piece piece) {
          multiply(product[piece], pairs[{{0, pairs.rows}, piece.cols}]);
        });
      }
    }
    for_pieces(threads_, product.out, cost, [&](Piece piece) { multiply(product[piece]); });
  }

 private:
  Threads threads_;
  Pair* pairs_;
};

}  // namespace hf::cpu
