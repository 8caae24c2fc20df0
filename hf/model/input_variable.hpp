#pragma once

// How a column of the training table becomes a net's inputs, or its target.

#include "hf/model/columns.hpp"
#include "hf/table/wild_values.hpp"

namespace hf {

/// What a column may be turned into.
enum class Encoding {
  plain,       ///< One input for a number, as a step in a series has.
  with_marks,  ///< Also one that marks a missing cell, and the calendar of a date.
  with_tails,  ///< Also one that compresses a heavy tail, for a net that weighs its inputs by their
               ///< relevance.
};

/// Looks at a table's columns, through a random sample of its rows where that is enough.
class ColumnSurvey {
 public:
  /// All three must outlive it. It adds a note for each choice that the user should know of.
  ColumnSurvey(const TableData& table, const ColumnRoles& roles, Encoding encoding,
               std::vector<std::string>& notes);

  Variable input(Index col);
  /// With `is_robust`, outliers do not widen its scale.
  Variable numeric_target(Index col, bool is_robust);

  /// The column's numbers in the sampled rows, with NaN for a missing one.
  std::vector<double> sample(Index col) const;

 private:
  struct Numbers {
    Variable variable;
    std::vector<double> sample;  ///< Without missing and wild values.
    Index present = 0;
  };

  /// `cells` are the column's own, or the days of its dates.
  Numbers numbers(Index col, const Column& cells);
  Numbers dates(Index col, const std::string& format);
  Variable categories(Index col) const;
  /// Whether they count as missing. Either way it may leave a note.
  bool drops(Index col, const Column& cells, const WildValues& wild, const std::vector<double>& known);

  const TableData& table_;
  const ColumnRoles& roles_;
  Encoding encoding_;
  std::vector<std::string>& notes_;
  std::vector<Index> rows_;
};

/// Whole numbers that nobody has called categories are classes by their value, so 1 and 1.0 are one.
std::vector<std::string> classes_in(const TableData& table, Index col, const ColumnRoles& roles);

/// The share of each class among the cells that have one, and how many those are.
std::pair<std::vector<double>, Index> shares_of(const Column& column,
                                                const std::vector<std::string>& classes);

/// The column as a flag's value that can be pasted into a shell: its name if that is plain, or else its
/// position.
std::string as_argument(const TableData& table, Index col);

}  // namespace hf
