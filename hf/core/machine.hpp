#pragma once

// How much of the machine this process may use. What other programs use at the moment plays no part, so a job
// gives the same bits in every run, and is refused always or never.

#include <bitset>

namespace hf {

inline constexpr int most_threads = 1024;

using CoreSet = std::bitset<most_threads>;

/// The cores that the calling thread may run on.
CoreSet affinity_mask();

/// How many cores' worth of time its container or job may take. Infinite if there is no such limit.
double cpu_quota();

/// The smaller of those two, rounded up.
int usable_cores();

/// In bytes: the machine's memory, or the limit of the process, its container or its job.
double host_memory();

}  // namespace hf
