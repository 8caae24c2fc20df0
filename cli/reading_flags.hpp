#pragma once

#include "cli/flags.hpp"

namespace hf::cli {

/// How text is cut into cells.
void add_text_flags(Flags& flags, ReadOptions& options);
/// Which arrays and files make the table. The prefix is for a second table's flags.
void add_source_flags(Flags& flags, ReadOptions& options, const std::string& prefix = {});

}  // namespace hf::cli
