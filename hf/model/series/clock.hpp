#pragma once

// The column that tells the time, and what it says about the order and the spacing of a table's rows.

#include "hf/table/table_data.hpp"

namespace hf {

/// Row numbers, from 0.
using RowList = std::vector<Index>;

struct Clock {
  /// What is evenly spaced. A plain time is the column's number, or a date's days.
  enum class Unit { plain, weekdays, months };

  std::string name;
  Index index = 0;                           ///< In the training table.
  std::optional<std::string> date_format{};  ///< As parse_date takes it.
  Unit unit = Unit::plain;
  /// The units from one step to the next, or 0 if the clock only gives the order.
  double step = 0;

  /// In the clock's units. NaN if the cell holds no time.
  double time_in(const Column& column, Index row) const;
  /// The time that many steps after the cell's, in ISO 8601 if it is a date.
  std::string text_after(const Column& column, Index row, Index steps) const;
  /// The lengths of a day, a week and a year in steps, as far as they have two steps or more.
  std::vector<double> calendar_periods() const;
};

/// Looks among those columns, of which it prefers dates. The sequences are in the table's order. Without
/// `wants_steps`, the clock only gives the order.
std::optional<Clock> find_clock(const TableData& table, const std::vector<Index>& cols,
                                const std::vector<RowList>& sequences, bool wants_steps);

/// Whether a column is a year or a counter: it rises through every sequence, and has such a name or whole
/// numbers.
bool counts_time(const Column& column, const std::vector<RowList>& sequences);

}  // namespace hf
