#pragma once

#include <string>

#include "hf/api/model.hpp"

namespace hf {

/// The model as one C99 file that needs only math.h. It has the prediction from raw inputs, its Jacobian and,
/// for a recurrent model, a step with explicit state (docs/export.md). Every name that the file defines
/// begins with `prefix`. Throws InputError for a forecast, and for an activation of your own.
std::string to_c(const Model& model, const std::string& prefix = "hfopt");
std::string to_c(const Network& network, const std::string& prefix = "hfopt");

}  // namespace hf
