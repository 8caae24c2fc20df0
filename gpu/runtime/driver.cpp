#include "gpu/runtime/driver.hpp"

#include <fmt/core.h>

#include "gpu/runtime/status.hpp"
#include "hf/api/error.hpp"

namespace hf::gpu {
namespace {

struct ContextFunctions {
  template <class Function>
  static Function* find(const char* name) {
    return reinterpret_cast<Function*>(find_in_driver(name));
  }

  static const ContextFunctions& get() {
    static const ContextFunctions functions;
    return functions;
  }

  decltype(&cuDeviceGet) device_of_index = find<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuDevicePrimaryCtxRetain) retain =
      find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuCtxGetDevice) current_device = find<decltype(cuCtxGetDevice)>("cuCtxGetDevice");
  decltype(&cuCtxPushCurrent) push = find<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent");
  decltype(&cuCtxPopCurrent) pop = find<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent");
};

}  // namespace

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
  const ContextFunctions& driver = ContextFunctions::get();
  check(driver.device_of_index(&device_, gpu_index), "cuDeviceGet");
  check(driver.retain(&context_, device_), "cuDevicePrimaryCtxRetain");
}

// A caller's own context on that GPU stays current, since the caller's stream may belong to it.
DeviceScope::DeviceScope(const PrimaryContext& gpu) noexcept {
  const ContextFunctions& driver = ContextFunctions::get();
  CUdevice current = 0;
  const bool is_current = driver.current_device(&current) == CUDA_SUCCESS && current == gpu.device_;
  has_pushed_ = !is_current && driver.push(gpu.context_) == CUDA_SUCCESS;
}

DeviceScope::~DeviceScope() {
  if (CUcontext popped = nullptr; has_pushed_) ContextFunctions::get().pop(&popped);
}

}  // namespace hf::gpu
