#pragma once

#include <functional>

#include "gpu/context.hpp"
#include "hf/core/backend.hpp"

namespace hf::gpu {

/// Whether both this build's CUDA and the driver can run our kernels in a WHILE node.
bool graph_loops_are_supported();

/// `while (condition != 0) body();` as one CUDA graph. The context must outlive it.
Loop record_loop(Context& context, const Tensor& condition, const std::function<void()>& body);

}  // namespace hf::gpu
