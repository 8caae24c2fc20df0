#pragma once

// The few functions of CUDA's driver that its runtime lacks. They are looked up through the runtime, so that
// a program needs no driver in order to start.

#include <cuda.h>

#include "hf/api/types.hpp"

namespace hf::gpu {

/// Throws DeviceError if the driver has no function of that name.
void* find_in_driver(const char* name);

template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(find_in_driver(name));
}

/// Throws a DeviceError that names the function, unless the status is success.
void check(CUresult status, const char* function);

/// A GPU's primary context, which the runtime and every library in the process share. Making this starts that
/// GPU, and no other.
class PrimaryContext {
 public:
  explicit PrimaryContext(int gpu_index);

 private:
  friend class DeviceScope;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  decltype(&cuCtxGetDevice) current_device_ = nullptr;
  decltype(&cuCtxPushCurrent) push_ = nullptr;
  decltype(&cuCtxPopCurrent) pop_ = nullptr;
};

/// Makes a GPU current, and afterwards leaves the thread as it was. Every call of CUDA needs one: on a thread
/// without a context, the runtime would make one on GPU 0, and so would a cudaSetDevice back to it.
class DeviceScope : Immovable {
 public:
  explicit DeviceScope(const PrimaryContext& gpu) noexcept;
  ~DeviceScope();

 private:
  decltype(&cuCtxPopCurrent) pop_ = nullptr;  ///< Only set if a context was pushed.
};

}  // namespace hf::gpu
