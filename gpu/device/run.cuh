#pragma once

// Loads and stores whose width is a template argument. Unlike Grid::load they do not branch, so a thread can
// have many of them in flight, which is what it takes to fill the memory bus.

#include <algorithm>
#include <initializer_list>

#include "gpu/device/grid.cuh"

namespace hf::gpu {

/// Adjacent elements that are one access: a pack or a part of one.
template <class Stored, int width>
struct alignas(sizeof(Stored) * width) Run {
  static constexpr int size = width;
  Stored values[width];

  __device__ Arithmetic<Stored> operator[](int k) const { return values[k]; }
};

template <int width, class Stored>
__device__ Run<Stored, width> load_run(const Stored* first) {
  return *reinterpret_cast<const Run<Stored, width>*>(first);
}

/// Writes value(0), value(1), ..., or adds them to what is there, and rounds only then.
template <int width, class Stored, class Value>
__device__ void store_run(Stored* first, bool accumulate, Value value) {
  Arithmetic<Stored> results[width];
#pragma unroll
  for (int k = 0; k < width; ++k) results[k] = value(k);
  if (accumulate) {
    const Run<Stored, width> before = load_run<width>(first);
#pragma unroll
    for (int k = 0; k < width; ++k) results[k] += before[k];
  }
  Run<Stored, width> run;
#pragma unroll
  for (int k = 0; k < width; ++k) run.values[k] = results[k];
  *reinterpret_cast<Run<Stored, width>*>(first) = run;
}

/// Calls `function.operator()<width>()` with the size of a pack if every row of every tensor is whole packs,
/// and otherwise with 1: neighbouring threads then take neighbouring elements, which coalesces as well.
template <class Stored, class Function>
void with_width(std::initializer_list<Tensor> tensors, Function function) {
  const auto is_packs = [](const Tensor& tensor) {
    return Grid<Stored>(tensor).aligned && tensor.cols % pack_size<Stored> == 0;
  };
  if (std::all_of(tensors.begin(), tensors.end(), is_packs)) {
    function.template operator()<pack_size<Stored>>();
  } else {
    function.template operator()<1>();
  }
}

}  // namespace hf::gpu
