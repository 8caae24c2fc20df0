#pragma once

#include <cstdint>

#include "hf/api/types.hpp"
#include "hf/core/base/portable.hpp"

namespace hf {

/// The seed whose signs are this one's from that position on.
HF_PORTABLE inline std::uint64_t skip_signs(std::uint64_t seed, Index position) {
  return seed + static_cast<std::uint64_t>(position) * 0x9e3779b97f4a7c15;
}

/// 1 or -1, and the same on every backend: the top bit of that element of SplitMix64's stream (Steele, Lea
/// and Flood, 2014).
HF_PORTABLE inline int random_sign(std::uint64_t seed, Index position) {
  std::uint64_t bits = skip_signs(seed, position + 1);
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits >> 63 == 0 ? 1 : -1;
}

}  // namespace hf
