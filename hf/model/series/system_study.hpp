#pragma once

#include "hf/model/series/timeline.hpp"
#include "hf/model/task.hpp"

namespace hf {

/// Adds what linear models tell of a simulated system: its dead times, which targets are sums, and its
/// memory. It may lengthen the default warm-up.
void study_system(const Steps& steps, const TableData& table, const ModelOptions& options, Task& task);

}  // namespace hf
