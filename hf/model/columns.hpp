#pragma once

// Which of a table's columns plays which part.

#include <string>
#include <vector>

#include "hf/model/preprocessing.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

struct ColumnRoles {
  std::vector<Index> inputs;
  std::vector<Index> targets;
  std::optional<Index> sequence{};
  std::vector<Index> categorical{};  ///< Those that the user named so, or verbatim.
  std::vector<Index> verbatim{}, literal{};
  std::optional<Index> weights{};
  std::optional<Clock> clock{};  ///< With its index in this table.
};

/// For a training table. Adds a note for each column that it leaves out unasked.
ColumnRoles choose_columns(const TableData& table, const ModelOptions& options,
                           std::vector<std::string>& notes);

enum class Targets { unneeded, needed };

/// For any later table: where each of the model's variables is. `targets` is empty if they are unneeded,
/// unless the model reads those of its warm-up and the table has them. The weights are only found beside the
/// targets, and the clock may be left out.
ColumnRoles match_columns(const TableData& table, const Preprocessing& preprocessing, Targets targets);

}  // namespace hf
