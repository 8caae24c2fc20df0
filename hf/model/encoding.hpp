#pragma once

// Between a table's cells and a net's numbers.

#include "hf/model/columns.hpp"
#include "hf/model/encoded.hpp"

namespace hf {

/// Throws an InputError that locates the column's first cell that is text or infinite, if it has one.
void require_numbers(const TableData& table, Index col);

/// Tells the model's log how many cells were missing.
Encoded encode(const Model& model, const TableData& table, Targets targets);

/// The table that Model::predict describes, from the net's predictions.
TableData decode(const Model& model, const Matrix& predictions);

Metrics measure(const Model& model, const Encoded& data);

}  // namespace hf
