#pragma once

#include "hf/table/table_data.hpp"

namespace hf {

/// Values that lie too far from a column's others to belong with them.
struct WildValues {
  std::vector<double> values{};
  /// Whether they can only be codes for a missing value, as -9999 is. Others may be slips, or rare events.
  bool are_codes = false;
};

/// `sample` is some or all of the column's numbers, without the missing ones. Values that are known to be
/// wild are ignored, since they may hide others.
WildValues wild_values(const Column& column, std::vector<double> sample, const std::vector<double>& known);

/// Whether the rows that have those values are more alike in one of the inputs than chance allows. `sample`
/// lists some rows of the table.
bool are_explained(const TableData& table, Index col, const std::vector<double>& values,
                   const std::vector<Index>& inputs, const std::vector<Index>& sample);

}  // namespace hf
