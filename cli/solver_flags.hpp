#pragma once

#include "cli/flags.hpp"

namespace hf::cli {

/// The flags that say how to minimise, but not what.
void add_solver_flags(Flags& flags, TrainOptions& training);

}  // namespace hf::cli
