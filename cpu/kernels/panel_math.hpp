#pragma once

// Element-wise work and sums on matrices in panels. What fills the last panel up is worked on like the rest,
// but never reaches another column.

#include "cpu/strided.hpp"
#include "cpu/vector.hpp"

namespace hf::cpu {

/// out = function(in, out) for each element. The two may be the same.
template <class T, class Function>
void update_panels(const Strided<T>& in, const Strided<T>& out, Function function) {
  const Index count = in.rows * panel_width<T>;
  for (Index col = 0; col < in.cols; col += panel_width<T>) {
    const T* x = in.at(0, col);
    T* y = out.at(0, col);
#pragma omp simd
    for (Index j = 0; j < count; ++j) y[j] = function(x[j], y[j]);
  }
}

template <class T>
T sum_of_row(const Strided<T>& panels, Index row) {
  const T* x = panels.at(row, 0);
  Index rest = panels.cols;
  Vector<T> sums{};
  for (; rest >= panel_width<T>; rest -= panel_width<T>, x += panels.panel_step)
    sums += load_vector(x) + load_vector(x + lanes<T>);
  T total = 0;
  for (Index j = 0; j < lanes<T>; ++j) total += sums[j];
  for (Index j = 0; j < rest; ++j) total += x[j];
  return total;
}

/// t = weight * p * (t - p't) for each column of one panel.
template <class T>
void softmax_curvature_of_panel(const T* p, const std::array<T, panel_width<T>>& weights, T* t, Index rows) {
  constexpr Index width = panel_width<T>;
  std::array<double, width> means{};
  for (Index at = 0; at < rows * width; at += width) {
#pragma omp simd
    for (Index j = 0; j < width; ++j) means[j] += p[at + j] * t[at + j];
  }
  for (Index at = 0; at < rows * width; at += width) {
#pragma omp simd
    for (Index j = 0; j < width; ++j)
      t[at + j] = weights[j] * p[at + j] * (t[at + j] - static_cast<T>(means[j]));
  }
}

}  // namespace hf::cpu
