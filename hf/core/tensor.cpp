#include "hf/core/tensor.hpp"

#include "hf/core/require.hpp"

namespace hf {
namespace {

std::uintptr_t first_byte(const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.data); }

std::uintptr_t past_last_byte(const Tensor& tensor) {
  const Index elements = (tensor.rows - 1) * tensor.stride + tensor.cols;
  return first_byte(tensor) + static_cast<std::uintptr_t>(elements * element_size(tensor.dtype));
}

}  // namespace

std::size_t checked_bytes(Index rows, Index cols, DType dtype) {
  require(rows >= 0 && cols >= 0, "a matrix cannot have {} x {} elements", rows, cols);
  const Index most_elements = std::numeric_limits<Index>::max() / element_size(dtype);
  require(cols == 0 || rows <= most_elements / cols, "a matrix of {} x {} elements is too large to address",
          rows, cols);
  return static_cast<std::size_t>(rows * cols * element_size(dtype));
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  return first_byte(a) < past_last_byte(b) && first_byte(b) < past_last_byte(a);
}

}  // namespace hf
