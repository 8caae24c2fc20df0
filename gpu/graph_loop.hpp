#pragma once

#include <functional>

#include "gpu/runtime/context.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf::gpu {

/// `while (condition != 0) body();` as one CUDA graph. The context must outlive it, and its limits must
/// allow it.
Loop record_loop(Context& context, const Tensor& condition, const std::function<void()>& body);

}  // namespace hf::gpu
