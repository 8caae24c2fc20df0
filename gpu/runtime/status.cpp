#include "gpu/runtime/status.hpp"

#include <fmt/core.h>

#include "hf/api/error.hpp"

namespace hf::gpu {

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  discard(status);
  throw DeviceError(
      fmt::format("{} failed: {} ({})", doing, cudaGetErrorString(status), cudaGetErrorName(status)));
}

void discard(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

}  // namespace hf::gpu
