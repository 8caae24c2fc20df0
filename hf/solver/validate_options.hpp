#pragma once

#include "hf/solver/options.hpp"

namespace hf {

/// Throw an InputError that names the field and its value.
void validate(const CgOptions& options);
void validate(const TrainOptions& options);

}  // namespace hf
