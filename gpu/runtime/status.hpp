#pragma once

#include <memory>
#include <string_view>
#include <type_traits>

#include <cuda_runtime_api.h>

/// Graphs have had WHILE nodes since CUDA 12.4.
#define HF_GRAPH_LOOPS (CUDART_VERSION >= 12040)

namespace hf::gpu {

/// Throws a DeviceError that names what was being done, unless the status is success.
void check(cudaError_t status, std::string_view doing);

/// For clean-up, which may not throw: forgets a failure, so that it is not blamed on a later launch.
void discard(cudaError_t status) noexcept;

template <auto destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    discard(destroy(handle));
  }
};

/// Owns a CUDA handle, such as Owned<cudaGraph_t, cudaGraphDestroy>.
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

}  // namespace hf::gpu
