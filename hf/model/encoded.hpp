#pragma once

#include <vector>

#include "hf/core/matrix.hpp"

namespace hf {

/// Row numbers, from 0.
using RowList = std::vector<Index>;

/// A table as a net's numbers.
struct Encoded {
  Matrix inputs;       ///< Standardised, with a missing cell at the training mean.
  Matrix targets;      ///< Standardised, or positions among the classes. NaN where missing or not scored.
  Matrix raw_targets;  ///< As in the table, for errors in its own units.
  std::vector<RowList> sequences{};  ///< For a recurrent net.

  /// Without the sequences.
  Encoded select(const RowList& rows) const;
  RowList rows_with_a_target() const;
};

}  // namespace hf
