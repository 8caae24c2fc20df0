#pragma once

#include "hf/core/backend/backend.hpp"

namespace hf::bench {

/// The median time of an operation that starts with nothing in the caches.
double cold_seconds(Backend& backend, int gpu_index, const Op& op);

}  // namespace hf::bench
