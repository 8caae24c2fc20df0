#pragma once

#include "hf/solver/options.hpp"

namespace hf {

/// Throw an InputError that names the field and its value.
void validate(const CgOptions& options);
void validate(const TrainOptions& options);

/// 0 for each frozen parameter, and 1 for the others. Throws InputError for a range beyond them.
std::vector<double> free_parameters(const std::vector<ParameterRange>& frozen, Index size);

}  // namespace hf
