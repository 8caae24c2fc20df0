#include "hf/core/base/tensor.hpp"

#include <array>

#include "hf/api/matrix.hpp"
#include "hf/api/types.hpp"
#include "hf/core/base/require.hpp"

namespace hf {
namespace {

std::uintptr_t first_byte(const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.data); }

std::uintptr_t past_last_byte(const Tensor& tensor) {
  const Index elements = (tensor.rows - 1) * tensor.stride + tensor.cols;
  return first_byte(tensor) + static_cast<std::uintptr_t>(elements * element_size(tensor.dtype));
}

}  // namespace

std::string_view to_string(DType dtype) {
  return std::array{"f32", "f64", "i32", "i64", "u8", "f16", "bf16"}.at(static_cast<std::size_t>(dtype));
}

std::string_view to_string(Device device) {
  return std::array{"auto", "cpu", "gpu"}.at(static_cast<std::size_t>(device));
}

std::string_view to_string(Math math) {
  return std::array{"exact", "tf32", "bf16"}.at(static_cast<std::size_t>(math));
}

std::string_view to_string(Cell cell) {
  return std::array{"none", "elman", "leaky", "gru", "lstm", "auto"}.at(static_cast<std::size_t>(cell));
}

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

Matrix::Matrix(Index rows, Index cols)
    : rows_(rows), cols_(cols), values_(checked_bytes(rows, cols, DType::f64) / sizeof(double)) {}

Matrix::Matrix(std::initializer_list<std::initializer_list<double>> rows)
    : rows_(std::ssize(rows)), cols_(rows_ == 0 ? 0 : std::ssize(*rows.begin())) {
  for (const auto& row : rows) {
    require(std::ssize(row) == cols_, "a matrix has rows of {} and of {} elements", cols_, row.size());
    values_.insert(values_.end(), row);
  }
}

}  // namespace hf
