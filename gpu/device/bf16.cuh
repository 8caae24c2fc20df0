#pragma once

#include <cuda_bf16.h>

#include "hf/core/base/tensor.hpp"

namespace hf::gpu {

using Bf16 = __nv_bfloat16;

/// As with_real, and also for bf16: the types that a curvature product may keep its operands in.
template <class Function>
void with_product_operand(DType dtype, Function&& function) {
  dtype == DType::bf16 ? function.template operator()<Bf16>() : with_real(dtype, function);
}

}  // namespace hf::gpu
