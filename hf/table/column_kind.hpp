#pragma once

// What a column's cells are, taken together.

#include "hf/table/table_data.hpp"

namespace hf {

/// As if those numbers were missing.
ColumnFacts facts_without(const Column& column, const std::vector<double>& codes);
/// In rising order. Of a column that stays in its file, only the first 65,000 or so.
std::vector<double> distinct_numbers(const Column& column);
/// Each different text. Numbers come first and in their own order, so that whole numbers from 0 are their own
/// positions. Unless it is verbatim, of texts that differ only in letter case there is just the first, and
/// marks of missing cells are left out.
std::vector<std::string> classes_of(const Column& column, bool is_verbatim = false);

/// Throws an InputError that names the first cell which is text or infinite.
void require_numbers(const TableData& table, Index col);
/// Throws an InputError unless every cell is a number of 0 or more, and some cell is above 0.
void require_weights(const TableData& table, Index col);
/// Text is only taken for classes or categories when it cannot be a slip in a column of numbers.
void require_deliberate_text(const TableData& table, Index col);

/// A class needs more than a row or two to be learned. A column like this is an identifier or a measurement.
bool has_too_many_classes(Index classes, const Column& column);

/// Why the column is no input unless it is asked for, or empty.
std::string reason_to_leave_out(const TableData& table, Index col);

}  // namespace hf
