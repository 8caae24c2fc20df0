#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "hf/api/half.hpp"
#include "hf/api/types.hpp"

namespace hf {

constexpr Index element_size(DType dtype) {
  if (dtype == DType::f16 || dtype == DType::bf16) return 2;
  return dtype == DType::u8 ? 1 : dtype == DType::f32 || dtype == DType::i32 ? 4 : 8;
}

/// Whether arithmetic can be done in this type.
constexpr bool is_real(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }
/// Whether it can store the results.
constexpr bool is_floating(DType dtype) { return is_real(dtype) || dtype == DType::f16; }

/// The type in which stored numbers are computed on.
constexpr DType arithmetic_of(DType storage) { return element_size(storage) == 2 ? DType::f32 : storage; }

template <class Stored>
using Arithmetic = std::conditional_t<sizeof(Stored) == sizeof(Half), float, Stored>;

/// The gap between 1 and the next number.
constexpr double epsilon(DType dtype) {
  if (dtype == DType::f16) return 0x1p-10;
  return dtype == DType::f32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

constexpr double largest_finite(DType dtype) {
  if (dtype == DType::f16) return 65504;
  return dtype == DType::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

/// A row stride that starts every row on 16 bytes, which wide loads and cuBLAS's fast kernels need.
constexpr Index padded_stride(Index cols, DType dtype) {
  return cols == 1 ? 1 : round_up(cols, 16 / element_size(dtype));
}

/// The bytes of rows x cols elements. Throws InputError if a size is negative or the total overflows.
std::size_t checked_bytes(Index rows, Index cols, DType dtype);

/// Calls `function.operator()<float>()` or `<double>()`: where a run-time type becomes a template argument.
template <class Function>
void with_real(DType dtype, Function&& function) {
  if (dtype == DType::f32) {
    function.template operator()<float>();
  } else {
    function.template operator()<double>();
  }
}

/// As with_real, and also for f16, which device code has a type of its own for.
template <class Float16 = Half, class Function>
void with_floating(DType dtype, Function&& function) {
  if (dtype == DType::f16) {
    function.template operator()<Float16>();
  } else {
    with_real(dtype, function);
  }
}

/// As with_real, and also for i32.
template <class Function>
void with_element(DType dtype, Function&& function) {
  if (dtype == DType::i32) {
    function.template operator()<std::int32_t>();
  } else {
    with_real(dtype, function);
  }
}

class Buffer;

/// A row-major matrix of f16, f32, f64 or i32 in a backend's memory. It owns nothing.
/// Biases and parameter vectors are one row; labels and other values for each case are one column.
/// A default-constructed tensor stands for an optional operand that is left out.
struct Tensor {
  void* data = nullptr;
  DType dtype = DType::f32;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  Tensor() = default;
  constexpr Tensor(void* first, DType type, Index row_count, Index col_count, Index row_stride)
      : data(first), dtype(type), rows(row_count), cols(col_count), stride(row_stride) {}
  // A temporary Buffer frees its memory at once, so a tensor of it would dangle.
  Tensor(Buffer&&) = delete;
  template <std::same_as<Buffer> Temporary>
  Tensor& operator=(Temporary&&) = delete;

  explicit operator bool() const { return data != nullptr; }
  Index size() const { return rows * cols; }
  bool is_contiguous() const { return rows <= 1 || stride == cols; }

  template <class T>
  T* row(Index index) const {
    return static_cast<T*>(data) + index * stride;
  }

  /// Any matrix that starts `offset` elements into this one's memory. What is left out stays left out.
  Tensor carve(Index offset, Index new_rows, Index new_cols, Index new_stride) const {
    if (data == nullptr) return {};
    return {static_cast<std::byte*>(data) + offset * element_size(dtype), dtype, new_rows, new_cols,
            new_stride};
  }

  Tensor slice_rows(Index first, Index count) const { return carve(first * stride, count, cols, stride); }
  Tensor slice_cols(Index first, Index count) const { return carve(first, rows, count, stride); }
  Tensor top(Index count) const { return slice_rows(0, count); }
  /// Of a square matrix, as a column.
  Tensor diagonal() const { return carve(0, rows, 1, stride + 1); }
  /// One step of each case, where a case is `steps` adjacent rows.
  Tensor at_step(Index step, Index steps) const {
    return carve(step * stride, rows / steps, cols, steps * stride);
  }
};

/// Whether every row starts on 16 bytes.
inline bool is_aligned(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data) % 16 == 0 &&
         (tensor.rows <= 1 || tensor.stride * element_size(tensor.dtype) % 16 == 0);
}

/// Whether the address ranges from the first to the last element of each meet.
bool overlap(const Tensor& a, const Tensor& b);

}  // namespace hf
