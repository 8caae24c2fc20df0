#pragma once

#include "cli/flags.hpp"

namespace hf::cli {

// Each takes the arguments after its own name, and returns the exit status.
int train_command(const Arguments& arguments, const Group& group);
int solve_command(const Arguments& arguments, const Group& group);
int predict_command(const Arguments& arguments);
int eval_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int info_command(const Arguments& arguments);

}  // namespace hf::cli
