#pragma once

#include <map>

#include "hf/model/preprocessing.hpp"

namespace hf {

/// The rows of each value of that column, in the order in which the values first appear. Without one: all
/// rows.
std::vector<RowList> find_sequences(const TableData& table, std::optional<Index> col);

/// A table's rows as steps in time.
struct Steps {
  /// From the past to the future. A step that the table lacks has a number beyond its rows.
  std::vector<RowList> sequences;
  Index count = 0;  ///< Of all steps.
  /// From a step to the earlier rows with its time, which are in no sequence.
  std::multimap<Index, Index> repeats{};
  std::vector<std::string> notes{};
};

/// By the clock, if there is one, whose index must be that in this table. Throws InputError if a step may
/// have been lost, or if a time runs backwards and is no clock.
Steps steps_of(const TableData& table, std::optional<Index> sequence, const std::optional<Clock>& clock);

/// A column's numbers along each sequence, with NaN for what is missing.
Sequences values_along(const Steps& steps, const TableData& table, const Variable& variable);

}  // namespace hf
