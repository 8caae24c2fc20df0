#include <utility>

#include "cpu/kernels/panels.hpp"

namespace hf::cpu {
namespace {

template <class T>
using Square = std::array<Vector<T>, lanes<T>>;

/// Where a lane comes from when two rows that are `distance` apart are mixed; the second row's lanes count on
/// from the first's. Far rows exchange blocks of that many lanes. Near rows interleave within each 16 bytes,
/// which is one instruction.
template <class T>
constexpr int source_of(int lane, int distance, int half) {
  constexpr int group = 16 / sizeof(T);
  if (distance >= group) return (lane & distance ? lanes<T> + lane - distance : lane) + half * distance;
  return lane % 2 * lanes<T> + lane / group * group + (lane % group + half * group) / 2;
}

template <class T, int distance, int... lane>
void mix(Vector<T>& a, Vector<T>& b, std::integer_sequence<int, lane...>) {
  const Vector<T> first_half = __builtin_shufflevector(a, b, source_of<T>(lane, distance, 0)...);
  b = __builtin_shufflevector(a, b, source_of<T>(lane, distance, 1)...);
  a = first_half;
}

template <class T, int distance = lanes<T> / 2>
void transpose_in_registers(Square<T>& square) {
#pragma GCC unroll 16
  for (int row = 0; row < lanes<T>; ++row) {
    if ((row & distance) == 0)
      mix<T, distance>(square[row], square[row + distance], std::make_integer_sequence<int, lanes<T>>{});
  }
  if constexpr (distance > 1) transpose_in_registers<T, distance / 2>(square);
}

template <class T>
void transpose_square(const T* source, Index source_down, T* target, Index target_down) {
  Square<T> square;
#pragma GCC unroll 16
  for (int row = 0; row < lanes<T>; ++row) square[row] = load_vector(source + row * source_down);
  transpose_in_registers<T>(square);
#pragma GCC unroll 16
  for (int row = 0; row < lanes<T>; ++row) store_vector(square[row], target + row * target_down);
}

template <class T>
[[gnu::noinline]] void transpose_edge(const T* source, Index source_down, T* target, Index target_down,
                                      Index rows, Index cols) {
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) target[j * target_down + i] = source[i * source_down + j];
  }
}

enum class Direction { from_rows, to_rows };

/// Goes through `matrix` in the order of its memory, because it is the one that is not in the cache.
template <Direction direction, class T>
[[gnu::flatten]] void transpose_along(const Strided<T> matrix, const Strided<T> other) {
  for (Index row = 0; row < matrix.rows; row += lanes<T>) {
    const Index rows = std::min(lanes<T>, matrix.rows - row);
    T* here = matrix.at(row, 0);
    T* there = other.at(0, row);
    for (Index col = 0; col < matrix.cols;
         col += lanes<T>, here += lanes<T>, there += lanes<T> * other.down) {
      const Index cols = std::min(lanes<T>, matrix.cols - col);
      const bool is_square = rows == lanes<T> && cols == lanes<T>;
      prefetch_column<lanes<T>>(here + lanes<T> * matrix.down, matrix.down);
      if constexpr (direction == Direction::from_rows) {
        is_square ? transpose_square(here, matrix.down, there, other.down)
                  : transpose_edge(here, matrix.down, there, other.down, rows, cols);
      } else {
        is_square ? transpose_square(there, other.down, here, matrix.down)
                  : transpose_edge(there, other.down, here, matrix.down, cols, rows);
      }
    }
  }
}

template <class T>
void clear_ragged_panel(const Strided<T>& panels) {
  const Index filled = panels.cols % panel_width<T>;
  if (filled > 0) std::fill_n(panels.at(0, panels.cols - filled), panels.rows * panel_width<T>, T{0});
}

}  // namespace

template <class T>
void transpose(const Strided<T>& source, const Strided<T>& target) {
  if (source.is_in_panels()) return transpose_along<Direction::to_rows>(target, source);
  if (target.is_in_panels()) clear_ragged_panel(target);
  transpose_along<Direction::from_rows>(source, target);
}

template <class T>
void pack(const Strided<T>& matrix, const Strided<T>& panels) {
  clear_ragged_panel(panels);
  // Copies, so that the compiler need not read them again after every store.
  const Strided<T> source = matrix, target = panels;
  const Index whole_vectors = source.cols / lanes<T>, whole_panels = whole_vectors / 2;
  for (Index row = 0; row < source.rows && whole_vectors > 0; ++row) {
    const T* from = source.at(row, 0);
    T* to = target.at(row, 0);
    for (Index panel = 0; panel < whole_panels; ++panel, from += panel_width<T>, to += target.panel_step) {
      store_vector(load_vector(from), to);
      store_vector(load_vector(from + lanes<T>), to + lanes<T>);
    }
    if (whole_vectors % 2 == 1) store_vector(load_vector(from), to);
  }
  for (Index col = whole_vectors * lanes<T>; col < source.cols; ++col) {
    for (Index row = 0; row < source.rows; ++row) *target.at(row, col) = *source.at(row, col);
  }
}

template void transpose(const Strided<float>&, const Strided<float>&);
template void transpose(const Strided<double>&, const Strided<double>&);
template void pack(const Strided<float>&, const Strided<float>&);
template void pack(const Strided<double>&, const Strided<double>&);

}  // namespace hf::cpu
