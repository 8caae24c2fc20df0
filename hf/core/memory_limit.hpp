#pragma once

#include <string_view>

#include "hf/core/machine.hpp"
#include "hf/core/require.hpp"
#include "hf/core/types.hpp"

namespace hf {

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
