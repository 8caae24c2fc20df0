#pragma once

#include "hf/core/backend.hpp"
#include "hf/solver/objective.hpp"
#include "hf/solver/options.hpp"

namespace hf {

/// Runs updates on `parameters`, in place, until there is a reason to stop. With validation
/// cases it leaves the best parameters there. The options must be valid; those about batches and frozen
/// parameters are for the caller to turn into the objective and the optional mask.
Summary minimize(Backend& backend, Objective& objective, const Tensor& parameters, const Tensor& mask,
                 const TrainOptions& options);

}  // namespace hf
