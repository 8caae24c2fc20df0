#pragma once

#include <optional>

#include <cublas_v2.h>

#include "gpu/runtime/context.hpp"

namespace hf::gpu {

/// cuBLAS is loaded when a GPU is first used. So a program starts at once on the CPU, and where CUDA is not
/// installed. If the process has a cuBLAS already, as PyTorch's, that one serves.
class BlasLibrary {
  static void* open();
  void* address_of(const char* name) const;

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  void* handle_ = open();

 public:
  /// Throws DeviceError if there is none.
  static const BlasLibrary& get();

  void check(cublasStatus_t status, std::string_view doing) const;

  decltype(&cublasCreate_v2) create = find<decltype(cublasCreate_v2)>("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = find<decltype(cublasDestroy_v2)>("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = find<decltype(cublasSetStream_v2)>("cublasSetStream_v2");
  decltype(&cublasSetWorkspace_v2) set_workspace =
      find<decltype(cublasSetWorkspace_v2)>("cublasSetWorkspace_v2");
  decltype(&cublasGetStatusString) status_text =
      find<decltype(cublasGetStatusString)>("cublasGetStatusString");
  decltype(&cublasGemmEx_64) gemm = find<decltype(cublasGemmEx_64)>("cublasGemmEx_64");
};

/// A cuBLAS handle with a workspace of its own, without which cuBLAS would allocate inside a graph's loop.
class Blas : Immovable {
 public:
  Blas();
  ~Blas();

  /// Work on the side stream runs beside the rest, so it gets a second workspace.
  cublasHandle_t on(cudaStream_t stream, bool is_side_stream);

 private:
  const BlasLibrary& library_ = BlasLibrary::get();
  Memory workspace_;
  cublasHandle_t handle_ = nullptr;
  std::optional<cudaStream_t> stream_;
};

}  // namespace hf::gpu
