#pragma once

// What a recurrent model's options and training table say about time.

#include "hf/model/columns.hpp"
#include "hf/model/task.hpp"

namespace hf {

/// Longer sequences are cut into windows, unless the user says otherwise.
inline constexpr Index longest_whole_sequence = 1000;

Cell cell_of(const ModelOptions& options);

void validate_time_options(const ModelOptions& options);

/// For a task whose inputs and targets are known: adds the clock, the warm-up, and the baselines of a
/// forecast or what a simulation knows of its system.
void choose_timing(const TableData& table, const ColumnRoles& roles, const ModelOptions& options, Task& task);

}  // namespace hf
