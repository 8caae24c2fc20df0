#pragma once

#include <cuda.h>

#include "hf/core/base/tensor.hpp"

namespace hf::gpu {

/// What Hopper's copy engine needs in order to fetch tiles of that many rows and 128 bytes from an aligned
/// matrix of bf16 or f32. It rounds f32 to TF32 on the way.
CUtensorMap map_tiles(const Tensor& matrix, int tile_rows);

}  // namespace hf::gpu
