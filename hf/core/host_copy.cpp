#include "hf/core/host_copy.hpp"

#include "hf/core/transfer.hpp"

namespace hf {
namespace {

template <class T>
View view_of(const Tensor& host) {
  return {host.row<T>(0), host.rows, host.cols, host.stride};
}

Buffer host_room_for(const Tensor& source, Backend& host) {
  return {host, is_floating(source.dtype) ? DType::f64 : source.dtype, source.rows, source.cols};
}

}  // namespace

Buffer host_copy_of(const Tensor& source, Backend& from, Backend& host) {
  Buffer copy = host_room_for(source, host);
  copy_out(from, source, is_real(copy.dtype) ? view_of<double>(copy) : view_of<std::int32_t>(copy));
  return copy;
}

HostCopy::HostCopy(Op original, Backend& from, Backend& host)
    : op_(std::move(original)), operands_(operands_of(op_)) {
  for (const Operand& operand : operands_) {
    Tensor& tensor = *operand.tensor;
    // The room is the subject's own affair, and a lowering finds its own.
    if (operand.name == "room") tensor.cols = tensor.stride = 0;
    tensor = buffers_.emplace_back(operand.is_read ? host_copy_of(tensor, from, host)
                                                   : host_room_for(tensor, host));
  }
}

}  // namespace hf
