#pragma once

// What a table itself says about the order of its rows.

#include "hf/model/encoder.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

/// Whether a column is a year or a clock: it rises through every sequence, and has such a name or whole
/// numbers.
bool counts_time(const Column& column, const std::vector<RowList>& sequences);

/// Throws InputError if a column that is named like a time runs backwards, or if a step may have been lost.
void require_time_order(const TableData& table, const std::vector<RowList>& sequences);

}  // namespace hf
