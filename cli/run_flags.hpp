#pragma once

// The flags that define a run are saved with it, so that --resume needs none of them again.

#include "cli/train_flags.hpp"

namespace hf::cli {

/// Follows the parsing of `arguments`. It sets the flags of any run to resume, and the request's note.
void settle_run_flags(const Flags& flags, const Arguments& arguments, TrainRequest& request);

}  // namespace hf::cli
