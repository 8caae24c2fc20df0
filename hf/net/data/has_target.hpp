#pragma once

#include <algorithm>
#include <cmath>

#include "hf/api/matrix.hpp"

namespace hf {

/// Whether any of the row's targets is not missing.
inline bool has_target(const Matrix& targets, Index row) {
  const double* first = targets.data() + row * targets.cols();
  return std::any_of(first, first + targets.cols(), [](double t) { return !std::isnan(t); });
}

}  // namespace hf
