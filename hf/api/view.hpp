#pragma once

#include <concepts>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "hf/api/half.hpp"
#include "hf/api/types.hpp"

namespace hf {

enum class Memory { host, device };

namespace detail {

template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, Half> ||
    std::same_as<T, std::uint8_t> ||(std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

/// A pointer to elements that converts to `Void*`, so that constant data never becomes writable.
template <class Pointer, class Void>
concept ElementPointer = std::is_pointer_v<Pointer> && std::convertible_to<Pointer, Void*> &&
    Element<std::remove_const_t<std::remove_pointer_t<Pointer>>>;

template <class M>
concept StridedMatrix = requires(M& matrix) {
  matrix.rowStride();
  matrix.colStride();
};

template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, Half>) return DType::f16;
  if constexpr (std::floating_point<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  return sizeof(T) == 1 ? DType::u8 : sizeof(T) == 4 ? DType::i32 : DType::i64;
}

}  // namespace detail

/// A matrix in memory that someone else owns. Element (r, c) is at data[r * row_stride + c * col_stride].
/// Use it through the names View and ConstView.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  DType dtype = DType::f64;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;
  Memory memory = Memory::host;

  BasicView() = default;

  template <detail::ElementPointer<Void> Pointer>
  BasicView(Pointer first, Index row_count, Index col_count, Index row_step, Index col_step = 1)
      : data(first),
        dtype(detail::dtype_of<std::remove_const_t<std::remove_pointer_t<Pointer>>>()),
        rows(row_count),
        cols(col_count),
        row_stride(row_step),
        col_stride(col_step) {}

  /// Rows that follow one another without gaps.
  template <detail::ElementPointer<Void> Pointer>
  BasicView(Pointer first, Index row_count, Index col_count)
      : BasicView(first, row_count, col_count, col_count) {}

  /// A std::vector, array or span, as one column.
  template <class Range>
  requires(!detail::StridedMatrix<Range>) && requires(Range& range) {
    { std::data(range) } -> detail::ElementPointer<Void>;
    std::size(range);
  }
  BasicView(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): a view is no range
      : BasicView(std::data(range), static_cast<Index>(std::size(range)), 1) {}

  /// An Eigen matrix, map or block, in either storage order.
  template <detail::StridedMatrix M>
  requires(detail::ElementPointer<decltype(std::declval<M&>().data()), Void>)
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): a view has no rowStride()
      BasicView(M&& matrix)
      : BasicView(matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride(), matrix.colStride()) {}

  /// A View is also a ConstView.
  template <std::same_as<void> Writable>
  BasicView(const BasicView<Writable>& other)
      : data(other.data),
        dtype(other.dtype),
        rows(other.rows),
        cols(other.cols),
        row_stride(other.row_stride),
        col_stride(other.col_stride),
        memory(other.memory) {}
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

/// A view of GPU memory: f16, f32, f64 or i32 elements, in rows that start `row_stride` apart (0: no gaps).
/// Pass CUDA's `__half*` as `reinterpret_cast<hf::Half*>(pointer)`.
template <class T>
auto device_view(T* data, Index rows, Index cols, Index row_stride = 0) {
  std::conditional_t<std::is_const_v<T>, ConstView, View> view(data, rows, cols,
                                                               row_stride == 0 ? cols : row_stride);
  view.memory = Memory::device;
  return view;
}

}  // namespace hf
