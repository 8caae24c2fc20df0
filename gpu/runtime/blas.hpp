#pragma once

#include <optional>

#include <cublas_v2.h>

#include "gpu/runtime/context.hpp"

namespace hf::gpu {

void check(cublasStatus_t status, std::string_view doing);

/// A cuBLAS handle with a workspace of its own, without which cuBLAS would allocate inside a graph's loop.
class Blas : Immovable {
 public:
  Blas();
  ~Blas();

  /// Work on the side stream runs beside the rest, so it gets a second workspace.
  cublasHandle_t on(cudaStream_t stream, bool is_side_stream);

 private:
  Memory workspace_;
  cublasHandle_t handle_ = nullptr;
  std::optional<cudaStream_t> stream_;
};

}  // namespace hf::gpu
