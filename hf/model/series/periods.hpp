#pragma once

#include <span>
#include <vector>

#include "hf/api/types.hpp"

namespace hf {

/// The periods, up to about that one, after which a series is clearly like itself again: none, one or two.
/// NaN marks a missing value.
std::vector<double> apparent_periods(std::span<const double> values, Index longest);

}  // namespace hf
