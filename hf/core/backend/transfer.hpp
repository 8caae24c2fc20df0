#pragma once

// Moves data between users' views, of any type, layout and memory, and a backend's tensors.

#include <span>
#include <string_view>

#include "hf/api/matrix.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf {

/// Throws InputError if the view is malformed, or is in memory that this backend cannot reach.
void validate_view(const Backend& backend, const ConstView& view, std::string_view name);

/// As validate_view, and also refuses strides that make two elements share an address.
void validate_output_view(const Backend& backend, const View& view, std::string_view name);

/// Whether the view is one that the caller left out.
inline bool is_absent(const ConstView& view) {
  return view.data == nullptr && view.rows == 0 && view.cols == 0;
}

template <class Void>
BasicView<Void> slice_rows(BasicView<Void> view, Index first, Index count) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  if (view.data != nullptr) {
    view.data = static_cast<Byte*>(view.data) + first * view.row_stride * element_size(view.dtype);
  }
  view.rows = count;
  return view;
}

template <class Void>
BasicView<Void> transposed(BasicView<Void> view) {
  std::swap(view.rows, view.cols);
  std::swap(view.row_stride, view.col_stride);
  return view;
}

// Users give a vector as a row or as a column; operations want one of the two.

template <class Void>
BasicView<Void> as_row(const BasicView<Void>& view) {
  return view.cols == 1 ? transposed(view) : view;
}

template <class Void>
BasicView<Void> as_column(const BasicView<Void>& view) {
  return view.rows == 1 ? transposed(view) : view;
}

/// The view's own memory as a tensor of that type, or no tensor if the backend needs a copy.
Tensor borrow(const Backend& backend, const ConstView& view, DType dtype);

/// Copy between equal shapes. With a view in GPU memory they neither wait nor allocate.
void copy_in(Backend& backend, const ConstView& source, const Tensor& target);
void copy_out(Backend& backend, const Tensor& source, const View& target);

/// Copies between two host views of one shape. Throws InputError if a value does not fit an integer target.
void copy_on_host(const ConstView& source, const View& target);

Matrix to_matrix(Backend& backend, const Tensor& source);
Matrix to_matrix(Backend& backend, const ConstView& source);
/// Those rows of the view, which may be absent. For one in host memory, any thread may call it.
Matrix read_rows(Backend& backend, const ConstView& source, std::span<const Index> rows);

/// Of a tensor in host memory.
View as_host_view(const Tensor& tensor);

}  // namespace hf
