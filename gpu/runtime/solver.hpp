#pragma once

#include <cusolverDn.h>

#include "gpu/runtime/context.hpp"

namespace hf::gpu {

void check(cusolverStatus_t status, std::string_view doing);

/// A cuSOLVER handle.
class Solver : Immovable {
 public:
  Solver() { check(cusolverDnCreate(&handle_), "cusolverDnCreate"); }
  ~Solver() {
    if (cusolverDnDestroy(handle_) != CUSOLVER_STATUS_SUCCESS) discard(cudaPeekAtLastError());
  }

  cusolverDnHandle_t on(cudaStream_t stream) {
    check(cusolverDnSetStream(handle_, stream), "cusolverDnSetStream");
    return handle_;
  }

 private:
  cusolverDnHandle_t handle_ = nullptr;
};

}  // namespace hf::gpu
