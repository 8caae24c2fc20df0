#include "hf/core/backend/transfer.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "hf/core/backend/buffer.hpp"
#include "hf/core/base/require.hpp"

namespace hf {
namespace {

template <class Function>
void with_view_element(DType dtype, Function&& function) {
  if (dtype == DType::i64) return function.template operator()<std::int64_t>();
  if (dtype == DType::u8) return function.template operator()<std::uint8_t>();
  if (dtype == DType::f16) return function.template operator()<Half>();
  with_element(dtype, function);
}

template <class To, class From>
bool is_whole_number_of(From value) {
  if constexpr (std::is_integral_v<From>) {
    return std::in_range<To>(value);
  } else {
    const auto wide = static_cast<double>(value);
    return wide == std::floor(wide) && wide >= std::numeric_limits<To>::min() &&
           wide < std::ldexp(1.0, std::numeric_limits<To>::digits);
  }
}

template <class To, class From>
To convert(From value, Index row) {
  if constexpr (std::is_integral_v<To>) {
    if (!is_whole_number_of<To>(value)) {
      reject("row {} (from 0) holds {}, which is not a whole number that fits {}", row, +value,
             to_string(detail::dtype_of<To>()));
    }
  }
  return static_cast<To>(value);
}

bool is_row_major(const ConstView& view) {
  return (view.cols <= 1 || view.col_stride == 1) && (view.rows <= 1 || view.row_stride >= view.cols);
}

/// The view must be row-major. Tensors have no const; the operand roles keep inputs unwritten.
Tensor as_tensor(const ConstView& view) {
  return {const_cast<void*>(view.data), view.dtype, view.rows, view.cols,
          view.rows <= 1 ? view.cols : view.row_stride};
}

/// Calls `visit(first row, host block)` down a tensor, so that conversion needs little extra memory.
template <class Visit>
void in_host_blocks(const Tensor& tensor, Visit&& visit) {
  constexpr Index block_elements = Index{1} << 20;
  const Index block_rows = std::clamp<Index>(block_elements / tensor.cols, 1, tensor.rows);
  std::vector<std::byte> memory(checked_bytes(block_rows, tensor.cols, tensor.dtype));
  for (Index first = 0; first < tensor.rows; first += block_rows) {
    const Index rows = std::min(block_rows, tensor.rows - first);
    visit(first, Tensor{memory.data(), tensor.dtype, rows, tensor.cols, tensor.cols});
  }
}

}  // namespace

View as_host_view(const Tensor& tensor) {
  View view;
  view.data = tensor.data;
  view.dtype = tensor.dtype;
  view.rows = tensor.rows;
  view.cols = tensor.cols;
  view.row_stride = tensor.stride;
  return view;
}

void validate_view(const Backend& backend, const ConstView& view, std::string_view name) {
  require(view.rows >= 0 && view.cols >= 0, "{} cannot have {} x {} elements", name, view.rows, view.cols);
  require(view.dtype != DType::bf16, "{} is bf16, which a view cannot be", name);
  if (view.rows == 0 || view.cols == 0) return;
  require(view.data != nullptr, "{} has {} x {} elements but a null pointer", name, view.rows, view.cols);
  if (view.memory == Memory::host) {
    require(!backend.is_device_pointer(view.data), "{} points at GPU memory: make it with hf::device_view",
            name);
    return;
  }
  require(backend.info().device == Device::gpu, "{} is in GPU memory, but the backend is the CPU", name);
  require(backend.is_device_pointer(view.data), "{} is marked as GPU memory, but is not on the backend's GPU",
          name);
  require(is_floating(view.dtype) || view.dtype == DType::i32,
          "{} is {}, but data in GPU memory must be f16, f32, f64 or i32", name, to_string(view.dtype));
  require(is_row_major(view) || is_row_major(transposed(view)),
          "{} has strides {} and {}, but data in GPU memory must be stored row by row or column by column",
          name, view.row_stride, view.col_stride);
}

void validate_output_view(const Backend& backend, const View& view, std::string_view name) {
  validate_view(backend, view, name);
  const auto rows_are_apart = [](const View& v) {
    return (v.cols <= 1 || v.col_stride != 0) &&
           (v.rows <= 1 || std::abs(v.row_stride) > (v.cols - 1) * std::abs(v.col_stride));
  };
  require(view.rows == 0 || view.cols == 0 || rows_are_apart(view) || rows_are_apart(transposed(view)),
          "{} is written to, but its strides {} and {} make its elements overlap", name, view.row_stride,
          view.col_stride);
}

Tensor borrow(const Backend& backend, const ConstView& view, DType dtype) {
  const Memory own = backend.info().device == Device::gpu ? Memory::device : Memory::host;
  return view.memory == own && view.dtype == dtype && is_row_major(view) ? as_tensor(view) : Tensor{};
}

void copy_on_host(const ConstView& source, const View& target) {
  with_view_element(source.dtype, [&]<class From>() {
    with_view_element(target.dtype, [&]<class To>() {
      for (Index row = 0; row < source.rows && source.cols > 0; ++row) {
        const From* from = static_cast<const From*>(source.data) + row * source.row_stride;
        To* to = static_cast<To*>(target.data) + row * target.row_stride;
        for (Index col = 0; col < source.cols; ++col) {
          to[col * target.col_stride] = convert<To>(from[col * source.col_stride], row);
        }
      }
    });
  });
}

void copy_in(Backend& backend, const ConstView& source, const Tensor& target) {
  if (target.size() == 0) return;
  if (source.memory == Memory::device) {
    const bool flip = !is_row_major(source);
    return backend.run(op::Copy{as_tensor(flip ? transposed(source) : source), target, flip});
  }
  if (source.dtype == target.dtype && is_row_major(source)) return backend.upload(as_tensor(source), target);
  in_host_blocks(target, [&](Index first, const Tensor& block) {
    copy_on_host(slice_rows(source, first, block.rows), as_host_view(block));
    backend.upload(block, target.slice_rows(first, block.rows));
  });
}

void copy_out(Backend& backend, const Tensor& source, const View& target) {
  if (source.size() == 0) return;
  if (target.memory == Memory::device) {
    const bool flip = !is_row_major(target);
    return backend.run(op::Copy{source, as_tensor(flip ? transposed(target) : target), flip});
  }
  if (source.dtype == target.dtype && is_row_major(target)) {
    return backend.download(source, as_tensor(target));
  }
  in_host_blocks(source, [&](Index first, const Tensor& block) {
    backend.download(source.slice_rows(first, block.rows), block);
    copy_on_host(as_host_view(block), slice_rows(target, first, block.rows));
  });
}

Matrix to_matrix(Backend& backend, const Tensor& source) {
  Matrix matrix(source.rows, source.cols);
  copy_out(backend, source, matrix);
  return matrix;
}

Matrix to_matrix(Backend& backend, const ConstView& source) {
  if (source.memory == Memory::device) {
    const Buffer staged(backend, source.dtype, source.rows, source.cols);
    copy_in(backend, source, staged);
    return to_matrix(backend, staged);
  }
  Matrix matrix(source.rows, source.cols);
  copy_on_host(source, matrix);
  return matrix;
}

Matrix read_rows(Backend& backend, const ConstView& source, std::span<const Index> rows) {
  Matrix matrix(std::ssize(rows), source.cols);
  for (Index first = 0, end = 0; first < matrix.rows() && source.cols > 0; first = end) {
    for (end = first + 1; end < matrix.rows() && rows[end] == rows[end - 1] + 1;) ++end;
    const ConstView adjacent = slice_rows(source, rows[first], end - first);
    const View place = slice_rows(View(matrix), first, end - first);
    source.memory == Memory::host ? copy_on_host(adjacent, place)
                                  : copy_on_host(to_matrix(backend, adjacent), place);
  }
  return matrix;
}

}  // namespace hf
