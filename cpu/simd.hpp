#pragma once

// The widest vectors of the instruction set that the build is for.

#include <cstring>

#include "hf/core/base/tensor.hpp"

namespace hf::cpu {

#if defined(__AVX512F__)
inline constexpr Index vector_bytes = 64, vector_registers = 32;
#elif defined(__AVX__)
inline constexpr Index vector_bytes = 32, vector_registers = 16;
#else
inline constexpr Index vector_bytes = 16, vector_registers = 16;
#endif

inline constexpr Index line_bytes = 64;

template <class T>
inline constexpr Index line_elements = line_bytes / sizeof(T);

template <class T>
inline constexpr Index lanes = vector_bytes / sizeof(T);

/// An alias template would lose the attribute when it is itself a template argument.
template <class T>
struct VectorOf {
  using Type [[gnu::vector_size(vector_bytes)]] = T;
};

template <class T>
using Vector = typename VectorOf<T>::Type;

template <class T>
Vector<T> load_vector(const T* first) {
  Vector<T> vector;
  std::memcpy(&vector, first, vector_bytes);
  return vector;
}

template <class T>
void store_vector(Vector<T> vector, T* first) {
  std::memcpy(first, &vector, vector_bytes);
}

/// Asks for the cache line at `first`, and those below it in a matrix. They need not exist.
template <int rows, class T>
void prefetch_column(const T* first, Index down) {
#pragma GCC unroll 16
  for (int row = 0; row < rows; ++row) __builtin_prefetch(first + row * down);
}

}  // namespace hf::cpu
