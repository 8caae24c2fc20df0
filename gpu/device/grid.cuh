#pragma once

// How kernels see tensors: as a Grid of 16-byte Packs, each of which is one load or store.

#include <cstdint>

#include "gpu/runtime/context.hpp"
#include "hf/core/ops/operand.hpp"

namespace hf::gpu {

template <class T>
inline constexpr int pack_size = 16 / sizeof(T);

template <class T>
struct alignas(16) Pack {
  T values[pack_size<T>];

  __device__ T& operator[](int k) { return values[k]; }
  __device__ T operator[](int k) const { return values[k]; }
};

/// The pack of value(0), value(1), ...
template <class T, class Value>
__device__ Pack<T> make_pack(Value value) {
  Pack<T> pack;
#pragma unroll
  for (int k = 0; k < pack_size<T>; ++k) pack[k] = value(k);
  return pack;
}

/// Where a pack lies. At the end of a row, `count` is less than a whole pack.
struct Place {
  Index row;
  Index col;
  int count;

  __device__ Place in_row(Index other) const { return {other, col, count}; }
};

/// A tensor as a kernel argument. One that is left out is false.
template <class T>
struct Grid {
  T* data;
  Index rows;
  Index cols;
  Index stride;
  bool aligned;
  bool accumulate = false;

  Grid(const Tensor& tensor = {})
      : data(static_cast<T*>(tensor.data)),
        rows(tensor.rows),
        cols(tensor.cols),
        stride(tensor.stride),
        aligned(is_aligned(tensor)) {}

  __device__ Grid(T* first, Index row_count, Index col_count, Index row_stride, bool is_on_packs)
      : data(first), rows(row_count), cols(col_count), stride(row_stride), aligned(is_on_packs) {}

  Grid(const op::Out& out) : Grid(static_cast<const Tensor&>(out)) { accumulate = out.accumulate; }

  __device__ explicit operator bool() const { return data != nullptr; }
  __device__ T& operator()(Index row, Index col) const { return data[row * stride + col]; }

  /// The pack that starts at a column, which must be a multiple of the pack size. It may be empty.
  __device__ Place place(Index row, Index col) const {
    return {row, col, static_cast<int>(max(Index{0}, min(Index{pack_size<T>}, cols - col)))};
  }

  /// Lanes past the end of the row are 0.
  __device__ Pack<T> load(Place at) const {
    const T* first = &(*this)(at.row, at.col);
    if (aligned && at.count == pack_size<T>) return *reinterpret_cast<const Pack<T>*>(first);
    return make_pack<T>([&](int k) { return k < at.count ? first[k] : T{0}; });
  }

  /// Writes value(0), value(1), ..., or adds them to an accumulating output.
  template <class Value>
  __device__ void store(Place at, Value value) const {
    Pack<T> pack = make_pack<T>(value);
    if (accumulate) {
      const Pack<T> before = load(at);
      pack = make_pack<T>([&](int k) { return before[k] + pack[k]; });
    }
    T* first = &(*this)(at.row, at.col);
    if (aligned && at.count == pack_size<T>) {
      *reinterpret_cast<Pack<T>*>(first) = pack;
    } else {
#pragma unroll
      for (int k = 0; k < pack_size<T>; ++k) {
        if (k < at.count) first[k] = pack[k];
      }
    }
  }

  __device__ void store_one(Index row, Index col, T value) const {
    (*this)(row, col) = accumulate ? (*this)(row, col) + value : value;
  }

  /// A row's one value, such as its weight, or 1 if this operand is left out.
  __device__ T weight(Index row) const { return data != nullptr ? (*this)(row, 0) : T{1}; }
};

/// A pack of `in`, plus the bias if there is one.
template <class T>
__device__ Pack<T> load_biased(const Grid<T>& in, const Grid<T>& bias, Place at) {
  const Pack<T> x = in.load(at);
  if (!bias) return x;
  const Pack<T> b = bias.load(at.in_row(0));
  return make_pack<T>([&](int k) { return x[k] + b[k]; });
}

/// Of all the rows that report, the first is kept.
__device__ inline void report(Fault* fault, Index row, std::int32_t value, Index limit) {
  const auto row_and_value = static_cast<unsigned long long>(row) << 32 | static_cast<std::uint32_t>(value);
  atomicMax(&fault->inverted_row_and_value, ~row_and_value);
  fault->limit = limit;
}

}  // namespace hf::gpu
