#include "gpu/runtime/tensor_map.hpp"

#include <array>

#include "gpu/runtime/driver.hpp"

namespace hf::gpu {

CUtensorMap map_tiles(const Tensor& matrix, int tile_rows) {
  static const auto encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const Index bytes = element_size(matrix.dtype);
  const std::array sizes{static_cast<cuuint64_t>(matrix.cols), static_cast<cuuint64_t>(matrix.rows)};
  const auto stride =
      static_cast<cuuint64_t>(round_up(matrix.stride * bytes, 16));  // A single row may have any.
  const std::array tile{static_cast<cuuint32_t>(128 / bytes), static_cast<cuuint32_t>(tile_rows)};
  const std::array<cuuint32_t, 2> steps{1, 1};
  CUtensorMap map{};
  const CUresult status = encode(
      &map, matrix.dtype == DType::bf16 ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
      2, matrix.data, sizes.data(), &stride, tile.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  check(status, "cuTensorMapEncodeTiled");
  return map;
}

}  // namespace hf::gpu
