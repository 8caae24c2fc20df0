#pragma once

// How a product uses the caches: a block of the right-hand matrix stays in the second, and the left-hand
// matrix is fetched while the arithmetic goes on.

#include <unistd.h>

#include "cpu/kernels/panels.hpp"

namespace hf::cpu {

/// Half of the second cache, if the system knows its size. The order of the sums does not depend on it.
inline Index most_block_bytes() {
  constexpr Index least = Index{256} << 10, most = Index{1} << 20;
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const Index bytes = std::clamp<Index>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, least, most);
  return bytes;
#else
  return least;
#endif
}

/// Cuts the right-hand matrix into blocks of about `most_elements` that stay in the cache, and calls
/// `work(part, block)` with the part of the product that each makes. Blocks start on multiples of a panel's
/// width in both directions.
template <class T, class Work>
void for_blocks_of(const PanelProduct<T>& product, Index most_depth, Index most_elements, const Work& work) {
  const Index depth = product.left.cols, stretches = ceil_div(depth, most_depth);
  const Index blocks = ceil_div(product.out.cols * ceil_div(depth, stretches), most_elements);
  const Range rows{0, product.out.rows};
  for (Index block = 0; block < blocks; ++block) {
    const Range cols = share_of(product.out.cols, block, blocks, panel_width<T>);
    const PanelProduct<T> whole = product[{rows, cols}];
    for (Index stretch = 0; stretch < stretches; ++stretch) {
      const Range terms = share_of(depth, stretch, stretches, panel_width<T>);
      work({.left = whole.left[{rows, terms}],
            .right = whole.right[{terms, {0, cols.size()}}],
            .out = whole.out,
            .accumulate = whole.accumulate || stretch > 0,
            .factor = whole.factor,
            .bias = stretch == 0 ? whole.bias : nullptr,
            .scales = stretch + 1 == stretches ? whole.scales : Strided<T>()},
           Piece{terms, cols});
    }
  }
}

/// Asks the second cache for some rows of the panel at `first`. They need not exist. GCC takes a
/// function that only prefetches for one without effect, and drops the calls that it has not yet inlined.
template <class T>
[[gnu::always_inline]] inline void prefetch_panel(const T* first, Index down, Range rows) {
  for (Index row = rows.first; row < rows.last; ++row) {
    for (Index col = 0; col < panel_width<T>; col += line_elements<T>)
      __builtin_prefetch(first + row * down + col, 0, 2);
  }
}

/// The tiles of a band of rows share the fetching of the left-hand matrix's next band, whose rows are too
/// short for the processor's own prefetcher. A tile asks for a panel of its rows at a time, since a burst of
/// requests would hold up the arithmetic.
template <class T>
class Lookahead {
 public:
  Lookahead(const PanelProduct<T>& product, Range band) : height_(band.size()) {
    constexpr Index bytes_in_cache = Index{64} << 10;
    const Strided<T>& left = product.left;
    if (left.across == 1 && band.last < left.rows &&
        left.rows * left.cols * Index{sizeof(T)} > bytes_in_cache)
      rows_of_tile_ = ceil_div(height_, ceil_div(product.out.cols, panel_width<T>));
  }

  explicit operator bool() const { return rows_of_tile_ > 0; }

  /// The rows that the tile in this panel fetches, counted from the band's first.
  Range rows_for(Index panel) const {
    return {height_ + panel * rows_of_tile_, height_ + std::min((panel + 1) * rows_of_tile_, height_)};
  }

 private:
  Index height_;
  Index rows_of_tile_ = 0;
};

}  // namespace hf::cpu
