#pragma once

#include "cli/flags.hpp"

namespace hf::cli {

void add_backend_flags(Flags& flags, BackendOptions& options);

}  // namespace hf::cli
