#pragma once

#include "hf/model/input_variable.hpp"

namespace hf {

/// Whether a target's whole numbers name classes, as 1, 2 and 3 may, or count something, as the sum of two
/// digits does. `values` are its different numbers, in rising order.
bool are_labels(const TableData& table, Index col, const std::vector<double>& values,
                const std::vector<Index>& inputs, const ColumnSurvey& survey);

}  // namespace hf
