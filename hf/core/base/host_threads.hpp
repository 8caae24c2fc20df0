#pragma once

// Parallel loops on the host. Each calling thread has its own pool of workers, which start when first needed.

#include <functional>

#include "hf/api/types.hpp"

namespace hf {

/// The threads that a backend uses on the host if it is asked for that many. 0 asks for the default, which is
/// OMP_NUM_THREADS if that is set, and otherwise the cores that this process may use.
int host_threads(int asked);

/// Calls `work(0)` to `work(parts - 1)`. Each part is offered to the same thread in every call, so that its
/// data stays in that core's cache. The caller does any part whose thread has not turned up, so no part may
/// wait for another. Of several exceptions, it throws the first part's.
void run_in_parallel(int parts, const std::function<void(int)>& work);

/// The same for any number of pieces, which that many threads take in turn.
void run_on_host(int threads, Index count, const std::function<void(Index)>& work);

}  // namespace hf
