#pragma once

// How much of the machine this process may use. What other programs use at the moment plays no part, so a job
// gives the same bits in every run, and is refused always or never.

#include <bitset>
#include <string_view>

#include "hf/api/types.hpp"
#include "hf/core/base/require.hpp"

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

/// Throws an InputError such as "WHAT needs 3 GB, but the GPU has 2 GB; REMEDY".
inline void require_memory(double needed, double available, Device device, std::string_view what,
                           std::string_view remedy) {
  require(needed <= available, "{} needs at least {:.3g} GB, but {} has {:.3g} GB; {}", what, needed / 1e9,
          device == Device::gpu ? "the GPU" : "this machine", available / 1e9, remedy);
}

inline void require_host_memory(double needed, std::string_view what, std::string_view remedy) {
  require_memory(needed, host_memory(), Device::cpu, what, remedy);
}

}  // namespace hf
