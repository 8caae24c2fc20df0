#include "gpu/runtime/driver.hpp"

#include <fmt/core.h>

#include "gpu/runtime/status.hpp"
#include "hf/api/error.hpp"

namespace hf::gpu {

void* find_in_driver(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr), name);
#else
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr), name);
#endif
  if (function == nullptr) throw DeviceError(fmt::format("the GPU driver has no {}", name));
  return function;
}

void check(CUresult status, const char* function) {
  if (status != CUDA_SUCCESS)
    throw DeviceError(fmt::format("{} failed with code {}", function, static_cast<int>(status)));
}

// Like the runtime, it keeps the context until the process ends.
PrimaryContext::PrimaryContext(int gpu_index) {
  check(cudaInitDevice(gpu_index, 0, 0), "starting the GPU");
  check(driver_function<decltype(cuDeviceGet)>("cuDeviceGet")(&device_, gpu_index), "cuDeviceGet");
  check(driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain")(&context_, device_),
        "cuDevicePrimaryCtxRetain");
  current_device_ = driver_function<decltype(cuCtxGetDevice)>("cuCtxGetDevice");
  push_ = driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  pop_ = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
}

// A caller's own context on that GPU stays current, since the caller's stream may belong to it.
DeviceScope::DeviceScope(const PrimaryContext& gpu) noexcept {
  CUdevice current = 0;
  const bool is_current = gpu.current_device_(&current) == CUDA_SUCCESS && current == gpu.device_;
  if (!is_current && gpu.push_(gpu.context_) == CUDA_SUCCESS) pop_ = gpu.pop_;
}

DeviceScope::~DeviceScope() {
  if (CUcontext popped = nullptr; pop_ != nullptr) pop_(&popped);
}

}  // namespace hf::gpu
