#include "gpu/runtime/blas.hpp"

#include <fmt/core.h>

#include "hf/api/error.hpp"

namespace hf::gpu {
namespace {

/// What cuBLAS's manual recommends for Hopper.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20;

}  // namespace

void check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  discard(cudaPeekAtLastError());
  throw DeviceError(
      fmt::format("{} failed: {} ({})", doing, cublasGetStatusString(status), cublasGetStatusName(status)));
}

Blas::Blas() : workspace_(allocate(2 * workspace_bytes)) { check(cublasCreate(&handle_), "cublasCreate"); }

Blas::~Blas() {
  if (cublasDestroy(handle_) != CUBLAS_STATUS_SUCCESS) discard(cudaPeekAtLastError());
}

cublasHandle_t Blas::on(cudaStream_t stream, bool is_side_stream) {
  if (stream_ != stream) {
    // Setting the stream resets the workspace, so the order matters.
    check(cublasSetStream(handle_, stream), "cublasSetStream");
    void* workspace = static_cast<std::byte*>(workspace_.get()) + (is_side_stream ? workspace_bytes : 0);
    check(cublasSetWorkspace(handle_, workspace, workspace_bytes), "cublasSetWorkspace");
    stream_ = stream;
  }
  return handle_;
}

}  // namespace hf::gpu
