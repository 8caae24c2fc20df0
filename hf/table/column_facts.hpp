#pragma once

#include <limits>
#include <span>

#include "hf/api/types.hpp"

namespace hf {

/// What one pass tells of a column's numbers. Missing ones play no part.
struct ColumnFacts {
  Index present = 0;
  double low = std::numeric_limits<double>::infinity(), high = -std::numeric_limits<double>::infinity();
  double mean = 0, deviation = 0;

  /// Takes in more numbers, which should be few enough to stay in the cache.
  void add(std::span<const double> numbers);
};

}  // namespace hf
