// The loops are those of panel_product.cpp, but the rows of the left-hand matrix are rounded into a strip
// before the panels stream past them.

#include "cpu/kernels/panel_bf16.hpp"

#ifdef __AVX512BF16__

#include "cpu/kernels/bf16_unit.hpp"
#include "cpu/kernels/panel_blocks.hpp"

namespace hf::cpu {
namespace {

constexpr Index terms_of_step = 2 * pairs_of_step;
static_assert(terms_of_step == panel_width<float>);

/// A strip is short enough to stay in the first cache.
constexpr Index most_steps = 16;
using LeftStrip = std::array<LeftStep, most_steps>;

/// Selects the first `count` lanes, which may be none or all.
__mmask16 first_lanes(Index count) { return (1U << std::clamp<Index>(count, 0, lanes<float>)) - 1; }

/// The other lanes are 0.
__m512 load_first(Index count, const float* numbers) {
  return _mm512_maskz_loadu_ps(first_lanes(count), numbers);
}

/// The 16 numbers of `first`, and then those of `second`.
__m512i rounded(__m512 first, __m512 second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

/// The numbers of the two take turns.
__m512i rounded_in_turns(__m512 even, __m512 odd) {
  constexpr Vector<Pair> lane{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Vector<Pair> sources = lane | (lane + 16) << 16;
  return _mm512_permutexvar_epi16(reinterpret_cast<__m512i>(sources), rounded(even, odd));
}

/// A short band repeats its last row, so that a tile never reads what was not written.
void round_to_strip(const Strided<float> left, LeftStrip& strip) {
  for (Index row = 0; row < bf16_tile_rows; ++row) {
    const float* terms = left.at(std::min(row, left.rows - 1), 0);
    LeftStep* step = strip.data();
    for (Index rest = left.cols; rest > 0; rest -= terms_of_step, terms += left.panel_step, ++step) {
      const __m512 first = load_first(rest, terms),
                   second = load_first(rest - lanes<float>, terms + lanes<float>);
      _mm512_store_si512(&step->rows[row], rounded(first, second));
    }
  }
}

/// The product's output is one tile.
void store_sums(const TileSums& sums, const PanelProduct<float> product) {
  const auto& [left, right, out, accumulate, factor, bias, scales] = product;
  const std::array masks{first_lanes(out.cols), first_lanes(out.cols - lanes<float>)};
  for (Index row = 0; row < out.rows; ++row) {
    for (Index half = 0; half < 2; ++half) {
      const Index col = half * lanes<float>;
      float* target = out.at(row, col);
      Vector<float> value = factor * (load_vector(&sums.rows[row][col]) + (bias ? bias[row] : 0));
      if (accumulate) value += _mm512_maskz_loadu_ps(masks[half], target);
      if (scales) value *= load_vector(scales.at(row, col));
      _mm512_mask_storeu_ps(target, masks[half], value);
    }
  }
}

[[gnu::flatten]] void multiply_bands(const Bf16Unit& unit, const PanelProduct<float>& product,
                                     const Strided<Pair>& pairs) {
  const Index rows = product.out.rows, cols = product.out.cols, depth = product.left.cols;
  const Index steps = ceil_div(depth, terms_of_step), rows_of_step = ceil_div(bf16_tile_rows, steps);
  LeftStrip strip;
  TileSums sums;
  for (Index row = 0; row < rows; row += bf16_tile_rows) {
    const Range band{row, std::min(row + bf16_tile_rows, rows)};
    const Strided<float> left = product.left[{band, {0, depth}}];
    const Lookahead<float> lookahead(product, band);
    round_to_strip(left, strip);
    for (Index col = 0; col < cols; col += panel_width<float>) {
      const PanelProduct<float> tile = product[{band, {col, std::min(col + panel_width<float>, cols)}}];
      const Range ahead = lookahead.rows_for(col / panel_width<float>);
      const auto prefetch = [&](Index step) __attribute__((always_inline)) {
        const Range share{step * rows_of_step, std::min((step + 1) * rows_of_step, band.size())};
        prefetch_panel(left.data + step * left.panel_step, left.down, ahead);
        prefetch_panel(tile.out.data, tile.out.down, share);
        if (tile.scales) prefetch_panel(tile.scales.data, tile.scales.down, share);
      };
      unit.multiply({strip.data(), pairs.at(0, col), band.size(), steps}, sums, prefetch);
      store_sums(sums, tile);
    }
  }
}

}  // namespace

bool enable_bf16() { return Bf16Unit::enable(); }

// It takes a step's rows at a time, which suits the prefetcher whichever way the matrix lies.
void round_to_pairs(const Strided<float>& matrix, const Strided<Pair>& pairs, Piece piece) {
  const Strided<float> source = matrix;
  const Strided<Pair> target = pairs;
  for (Index first = piece.rows.first; first < piece.rows.last; first += pairs_of_step) {
    const Index last = std::min(first + pairs_of_step, piece.rows.last);
    for (Index col = piece.cols.first; col < piece.cols.last; col += panel_width<Pair>) {
      const float* from = source.at(0, col);
      Pair* to = target.at(first, col);
      const auto load = [&](Index row, Index offset) {
        return row < source.rows ? load_first(source.cols - col - offset, from + row * source.down + offset)
                                 : __m512{};
      };
      for (Index row = first; row < last; ++row) {
        for (Index offset = 0; offset < panel_width<Pair>; offset += lanes<Pair>, to += lanes<Pair>)
          _mm512_store_si512(to, rounded_in_turns(load(2 * row, offset), load(2 * row + 1, offset)));
      }
    }
  }
}

void multiply(const PanelProduct<float>& product, const Strided<Pair>& pairs) {
  const Bf16Unit unit;
  for_blocks_of(product, most_steps * terms_of_step, most_block_bytes() / 2,
                [&](const PanelProduct<float>& part, Piece of_right) {
                  const Range rows{of_right.rows.first / 2, pairs_for(of_right.rows.last)};
                  multiply_bands(unit, part, pairs[{rows, of_right.cols}]);
                });
}

}  // namespace hf::cpu

#else

bool hf::cpu::enable_bf16() { return false; }

#endif
