#pragma once

#include "hf/api/equations.hpp"

namespace hf {

/// The fields and the residuals of the conditions inside the domain, as curves over one variable or as maps
/// over the first two. Any further variables are in the middle of their ranges.
std::string field_charts(const Model& model, const Equations& equations);

}  // namespace hf
