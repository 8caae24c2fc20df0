#pragma once

#include <vector>

#include "hf/api/matrix.hpp"

namespace hf {

/// How long a system remembers its inputs, as far as a linear model can tell.
struct SystemMemory {
  Index steps = 0;
  bool integrates = false;  ///< Whether an input's effect does not fade at all.
};

/// Each sequence has a row for each step, with the standardised inputs and then one output, which may be NaN.
/// It looks no further than a quarter of the longest.
SystemMemory system_memory(const std::vector<Matrix>& sequences);

/// For each input of the same sequences, the steps that pass before it begins to act, or 0 if they are few.
std::vector<Index> dead_times(const std::vector<Matrix>& sequences);

}  // namespace hf
