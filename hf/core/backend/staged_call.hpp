#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "hf/api/backend_handle.hpp"
#include "hf/api/view.hpp"
#include "hf/core/backend/buffer.hpp"

namespace hf {

/// Turns the views of one public call into operands. It uses a view's own memory where the backend can, and
/// otherwise a copy, which `finish` writes back. A view that is left out becomes an operand that is left out.
class StagedCall {
 public:
  /// Computes in `dtype`, or in f32 if that is f16. Throws InputError if it is an integer type.
  StagedCall(const BackendHandle& handle, DType dtype);

  Backend& backend() const { return backend_; }

  /// For operations that take f16 as it is: if all these views are f16, `stored_in` and `stored_out` leave
  /// them so. Otherwise those are `in` and `out`, and no input is rounded to fewer bits than the
  /// arithmetic's.
  void keep_halves(std::initializer_list<ConstView> views);
  Tensor stored_in(const ConstView& view, std::string_view name) { return stage(view, name, storage_, true); }
  op::Out stored_out(const View& view, std::string_view name, bool accumulate);

  Tensor in(const ConstView& view, std::string_view name) { return stage(view, name, dtype_, true); }
  Tensor integers_in(const ConstView& view, std::string_view name);
  op::Out out(const View& view, std::string_view name, bool accumulate);
  Tensor integers_out(const View& view, std::string_view name);
  Tensor in_out(const View& view, std::string_view name) { return stage_output(view, name, dtype_, true); }
  /// A 1 x 1 output, which keeps its own type.
  op::Out scalar_out(const View& view, bool accumulate);

  void finish();

  void run_and_finish(const Op& op) {
    backend_.run(op);
    finish();
  }

 private:
  struct WriteBack {
    Tensor copy;
    View view;
  };

  Tensor stage(const ConstView& view, std::string_view name, DType dtype, bool is_read);
  Tensor stage_output(const View& view, std::string_view name, DType dtype, bool is_read);

  Backend& backend_;
  DType dtype_;
  DType storage_ = dtype_;
  std::vector<Buffer> copies_;
  std::vector<WriteBack> write_backs_;
};

}  // namespace hf
