#include "hf/core/backend/staged_call.hpp"

#include <algorithm>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"

namespace hf {

StagedCall::StagedCall(const BackendHandle& handle, DType dtype)
    : backend_(BackendAccess::backend(handle)), dtype_(arithmetic_of(dtype)) {
  require(is_real(dtype_), "a kernel's output must be f16, f32 or f64, not {}", to_string(dtype));
}

void StagedCall::keep_halves(std::initializer_list<ConstView> views) {
  const auto is_half = [](const ConstView& view) { return is_absent(view) || view.dtype == DType::f16; };
  if (dtype_ == DType::f32 && std::ranges::all_of(views, is_half)) storage_ = DType::f16;
}

op::Out StagedCall::stored_out(const View& view, std::string_view name, bool accumulate) {
  return {stage_output(view, name, storage_, accumulate), accumulate};
}

Tensor StagedCall::integers_in(const ConstView& view, std::string_view name) {
  return stage(as_column(view), name, DType::i32, true);
}

op::Out StagedCall::out(const View& view, std::string_view name, bool accumulate) {
  return {stage_output(view, name, dtype_, accumulate), accumulate};
}

Tensor StagedCall::integers_out(const View& view, std::string_view name) {
  return stage_output(as_column(view), name, DType::i32, false);
}

op::Out StagedCall::scalar_out(const View& view, bool accumulate) {
  require(is_real(view.dtype), "out must be f32 or f64, not {}", to_string(view.dtype));
  return {stage_output(view, "out", view.dtype, accumulate), accumulate};
}

void StagedCall::finish() {
  if (copies_.empty()) return;
  // Faults surface here, before any of the user's memory is written.
  backend_.synchronize();
  for (const auto& [copy, view] : write_backs_) copy_out(backend_, copy, view);
  backend_.synchronize();
}

Tensor StagedCall::stage(const ConstView& view, std::string_view name, DType dtype, bool is_read) {
  validate_view(backend_, view, name);
  if (const Tensor borrowed = borrow(backend_, view, dtype)) return borrowed;
  if (is_absent(view)) return {};
  const Buffer& copy = copies_.emplace_back(backend_, dtype, view.rows, view.cols);
  if (is_read) copy_in(backend_, view, copy);
  return copy;
}

Tensor StagedCall::stage_output(const View& view, std::string_view name, DType dtype, bool is_read) {
  validate_output_view(backend_, view, name);
  const Tensor tensor = stage(view, name, dtype, is_read);
  if (tensor.data != view.data) write_backs_.push_back({tensor, view});
  return tensor;
}

}  // namespace hf
