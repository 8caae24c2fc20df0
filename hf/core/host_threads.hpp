#pragma once

#include <functional>

#include "hf/core/types.hpp"

namespace hf {

/// The threads that a backend uses on the host if it is asked for that many. 0 is OpenMP's default.
int host_threads(int asked);

/// Calls `work(0)` to `work(count - 1)` on those threads. Of several exceptions, it throws the first piece's.
void run_on_host(int threads, Index count, const std::function<void(Index)>& work);

}  // namespace hf
