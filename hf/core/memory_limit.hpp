#pragma once

#include <string_view>

#include "hf/core/types.hpp"

namespace hf {

/// The bytes that this process can have at most: the machine's memory, or its container's or its own limit.
/// What other programs use at the moment plays no part, so a job is refused always or never.
double host_memory();

/// Throws an InputError such as "WHAT needs 3 GB, but the GPU has 2 GB; REMEDY".
void require_memory(double needed, double available, Device device, std::string_view what,
                    std::string_view remedy);

inline void require_host_memory(double needed, std::string_view what, std::string_view remedy) {
  require_memory(needed, host_memory(), Device::cpu, what, remedy);
}

}  // namespace hf
