#pragma once

#include "hf/table/table_data.hpp"

namespace hf {

/// Such as -9999 or 999.9, which stand for a missing value in many a file.
bool looks_like_code(double number);

/// The values that cannot belong with a column's others, in rising order: codes for a missing value, and
/// slips of the hand. `sample` is some or all of the column's numbers, without the missing ones.
std::vector<double> wild_values(const Column& column, const ColumnFacts& facts, std::vector<double> sample);

}  // namespace hf
