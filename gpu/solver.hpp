#pragma once

#include <cusolverDn.h>

#include "gpu/context.hpp"

namespace hf::gpu {

void check(cusolverStatus_t status, std::string_view doing);

/// A cuSOLVER handle.
class Solver {
 public:
  Solver() { check(cusolverDnCreate(&handle_), "cusolverDnCreate"); }
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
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
