#pragma once

#include "cli/flags.hpp"

namespace hf::cli {

// Each takes the arguments after its own name, and returns the exit status.
int train_command(const Arguments& arguments);
int predict_command(const Arguments& arguments);
int eval_command(const Arguments& arguments);
int info_command(const Arguments& arguments);

inline void add_header_flag(Flags& flags, ReadOptions& options) {
  flags.choice("header", options.header, {{"auto", std::nullopt}, {"yes", true}, {"no", false}},
               "whether the first row holds names (auto)");
}

}  // namespace hf::cli
