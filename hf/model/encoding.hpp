#pragma once

// Between a table's cells and a net's numbers.

#include "hf/model/columns.hpp"

namespace hf {

/// Throws an InputError that locates the column's first cell that is text or infinite, if it has one.
void require_numbers(const TableData& table, Index col);

struct Encoded {
  Matrix inputs;       ///< Standardised, with a missing cell at the training mean.
  Matrix targets;      ///< Standardised, or positions among the classes. NaN where missing.
  Matrix raw_targets;  ///< As in the table, for errors in its own units.

  Encoded select(const std::vector<Index>& rows) const;
};

/// Tells the model's log how many cells were missing.
Encoded encode(const Model& model, const TableData& table, Targets targets);

/// The table that Model::predict describes, from the net's predictions.
TableData decode(const Model& model, const Matrix& predictions);

Metrics measure(const Model& model, const Encoded& data);

}  // namespace hf
