#include "hf/core/types.hpp"

#include <array>

namespace hf {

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
  return std::array{"none", "elman", "leaky", "gru", "lstm"}.at(static_cast<std::size_t>(cell));
}

}  // namespace hf
