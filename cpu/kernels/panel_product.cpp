// The loops are those of Goto and van de Geijn, "Anatomy of high-performance matrix multiplication" (2008),
// with the sides exchanged: a few rows of the left-hand matrix stay in the first cache while a block of
// panels streams past them from the second.

#include <utility>

#include "cpu/kernels/panel_blocks.hpp"

namespace hf::cpu {
namespace {

template <class T>
constexpr Index most_depth = 2048 / sizeof(T);

/// A piece of the output, in registers.
template <class T, int rows, int vectors>
class Tile {
 public:
  explicit Tile(const T* bias) {
    // Subtracting a vector of zeros copies a number to every lane.
    each([&](Vector<T>& sum, int row, Index /*col*/) { sum = (bias ? bias[row] : T{0}) - Vector<T>{}; });
  }

  void add_products(const T* left, Index down, Index across, const T* right, Index depth) {
#pragma GCC unroll 2
    for (const T* end = right + depth * panel_width<T>; right != end; right += panel_width<T>) {
      each([&](Vector<T>& sum, int row, Index col) { sum += left[row * down] * load_vector(right + col); });
      left += across;
    }
  }

  void store(T* out, Index down, T factor, bool accumulate, const T* scales) {
    if (accumulate) {
      each([&](Vector<T>& sum, int row, Index col) {
        sum = factor * sum + load_vector(out + row * down + col);
      });
    } else {
      each([&](Vector<T>& sum, int /*row*/, Index /*col*/) { sum *= factor; });
    }
    if (scales) {
      each([&](Vector<T>& sum, int row, Index col) {
        sum *= load_vector(scales + row * panel_width<T> + col);
      });
    }
    each([&](Vector<T>& sum, int row, Index col) { store_vector(sum, out + row * down + col); });
  }

 private:
  template <class Work>
  [[gnu::always_inline]] void each(Work&& work) {
#pragma GCC unroll 32
    for (int i = 0; i < rows * vectors; ++i) work(sums_[i], i / vectors, i % vectors * lanes<T>);
  }

  std::array<Vector<T>, rows * vectors> sums_;
};

/// Makes the tiles that start at `row` in some panels.
template <class T, int rows, int vectors>
[[gnu::flatten]] void multiply_tiles(const PanelProduct<T>& product, Index row, Range panels) {
  const auto [left, right, out, accumulate, factor, bias, scales] = product;
  const Lookahead<T> lookahead(product, {row, row + rows});
  const Index run = left.is_in_panels() || lookahead ? panel_width<T> : left.cols;

  for (Index panel = panels.first; panel < panels.last; ++panel) {
    const T* a = left.at(row, 0);
    const T* b = right.data + panel * right.panel_step;
    T* target = out.at(row, 0) + panel * out.panel_step;
    const T* scale = scales ? scales.at(row, 0) + panel * scales.panel_step : nullptr;
    prefetch_column<rows>(target, out.down);
    if (scale) prefetch_column<rows>(scale, panel_width<T>);

    const Range ahead = lookahead.rows_for(panel);
    Tile<T, rows, vectors> tile(bias ? bias + row : nullptr);
    for (Index depth = left.cols; depth > 0; depth -= run, a += left.panel_step, b += run * panel_width<T>) {
      prefetch_panel(a, left.down, ahead);
      tile.add_products(a, left.down, left.across, b, std::min(run, depth));
    }
    tile.store(target, out.down, factor, accumulate, scale);
  }
}

template <class T>
using MultiplyTiles = void (*)(const PanelProduct<T>&, Index row, Range panels);

template <class T, int vectors>
constexpr auto tiles_by_height = []<int... row>(std::integer_sequence<int, row...>) {
  return std::array<MultiplyTiles<T>, tile_rows>{multiply_tiles<T, row + 1, vectors>...};
}
(std::make_integer_sequence<int, tile_rows>{});

/// The last panel of an output in rows may end inside a vector. Its tile goes through a buffer.
template <class T>
void multiply_ragged(PanelProduct<T> product, MultiplyTiles<T> tiles) {
  alignas(vector_bytes) std::array<T, tile_rows * panel_width<T>> buffer;
  const Strided<T> out = product.out;
  const bool accumulate = std::exchange(product.accumulate, false);
  product.out = Strided<T>::in_panels(buffer.data(), out.rows, out.cols);
  tiles(product, 0, {0, 1});
  for (Index row = 0; row < out.rows; ++row) {
    T* target = out.at(row, 0);
    const T* sums = product.out.at(row, 0);
    for (Index j = 0; j < out.cols; ++j) target[j] = accumulate ? target[j] + sums[j] : sums[j];
  }
}

template <class T>
void multiply_rows(const PanelProduct<T>& product, Range rows) {
  const Strided<T>& out = product.out;
  const MultiplyTiles<T> wide = tiles_by_height<T, 2>[rows.size() - 1];
  const Index whole_panels = out.cols / panel_width<T>;
  if (whole_panels > 0) wide(product, rows.first, {0, whole_panels});

  const Range rest{whole_panels * panel_width<T>, out.cols};
  if (rest.size() == 0) return;
  const MultiplyTiles<T> tiles = rest.size() > lanes<T> ? wide : tiles_by_height<T, 1>[rows.size() - 1];
  if (rest.size() == lanes<T> || out.is_in_panels())
    return tiles(product, rows.first, {whole_panels, whole_panels + 1});
  multiply_ragged(product[{rows, rest}], tiles);
}

/// A tile of very few rows waits on its own sums, so the last two share their rows evenly.
template <class T>
void multiply_block(const PanelProduct<T>& product) {
  for (Index row = 0, height = 0; row < product.out.rows; row += height) {
    const Index rest = product.out.rows - row;
    height = rest <= tile_rows ? rest : std::min<Index>(rest / 2, tile_rows);
    multiply_rows(product, {row, row + height});
  }
}

}  // namespace

template <class T>
void multiply(const PanelProduct<T>& product) {
  const Index depth = product.left.cols, most_elements = most_block_bytes() / Index{sizeof(T)};
  if (depth <= most_depth<T> && depth * product.out.cols <= most_elements) return multiply_block(product);
  for_blocks_of(product, most_depth<T>, most_elements,
                [](const PanelProduct<T>& part, Piece /*block*/) { multiply_block(part); });
}

template void multiply(const PanelProduct<float>&);
template void multiply(const PanelProduct<double>&);

}  // namespace hf::cpu
