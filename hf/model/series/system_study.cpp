#include "hf/model/series/system_study.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/base/require.hpp"
#include "hf/model/series/memory.hpp"

namespace hf {
namespace {

Sequences standardised(const Steps& steps, const TableData& table, const Variable& variable) {
  Sequences all = values_along(steps, table, variable);
  for (std::vector<double>& values : all) {
    for (double& value : values) value = std::isnan(value) ? value : variable.standardise(value);
  }
  return all;
}

/// For each sequence, the standardised numeric inputs and then a column for an output.
struct SystemRecord {
  std::vector<Matrix> sequences;
  std::vector<const Variable*> inputs;
  std::vector<Index> places;  ///< Of those among the net's inputs.

  SystemRecord(const Steps& steps, const TableData& table, const std::vector<Variable>& variables) {
    for (Index place = 0; const Variable& input : variables) {
      if (input.classes.empty()) {
        inputs.push_back(&input);
        places.push_back(place);
      }
      place += input.input_width();
    }
    for (const RowList& rows : steps.sequences) sequences.emplace_back(std::ssize(rows), inputs.size() + 1);
    for (Index col = 0; const Variable* input : inputs) fill(col++, standardised(steps, table, *input));
  }

  const std::vector<Matrix>& with_output(const Sequences& output) {
    fill(std::ssize(inputs), output);
    return sequences;
  }

  void fill(Index col, const Sequences& column) {
    for (std::size_t k = 0; k < column.size(); ++k) {
      for (Index step = 0; const double value : column[k]) sequences[k](step++, col) = value;
    }
  }
};

/// Replaces the values by their standardised changes.
Integrator integrator_of(Index target, Sequences& sequences) {
  double count = 0, sum = 0, squares = 0, starts = 0, start_sum = 0;
  for (std::vector<double>& values : sequences) {
    if (!std::isnan(values.front())) {
      start_sum += values.front();
      ++starts;
    }
    for (double before = NAN; double& value : values) {
      const double level = value;
      value -= before;
      before = level;
      if (std::isnan(value)) continue;
      ++count;
      sum += value;
      squares += value * value;
    }
  }
  require(count > 0, "`integrates` needs targets in adjacent rows");
  const double mean = sum / count, variance = squares / count - mean * mean;
  const Integrator integrator{target, mean, variance > 0 ? std::sqrt(variance) : 1,
                              starts > 0 ? start_sum / starts : 0};
  for (std::vector<double>& values : sequences) {
    for (double& value : values) value = (value - mean) / integrator.scale;
  }
  return integrator;
}

}  // namespace

void study_system(const Steps& steps, const TableData& table, const ModelOptions& options, Task& task) {
  Preprocessing& preprocessing = task.preprocessing;
  const bool is_open = options.cell == Cell::automatic;
  for (Index k = 0; k < std::ssize(preprocessing.targets); ++k) {
    const Variable& target = preprocessing.targets[k];
    Sequences output = standardised(steps, table, target);
    SystemRecord record(steps, table, preprocessing.inputs);
    for (Index col = 0; const Index time : dead_times(record.with_output(output))) {
      if (is_open && time > 0) {
        task.notes.push_back(fmt::format(
            "{} follows '{}' about {} steps later, so the net also gets that input with this delay",
            table.locate(target.index), excerpt(record.inputs[col]->name), time));
        preprocessing.delays.push_back({record.places[col], time});
      }
      ++col;
    }
    SystemMemory memory = system_memory(record.with_output(output));
    if (options.integrates.value_or(is_open && memory.integrates)) {
      if (!options.integrates)
        task.notes.push_back(table.locate(target.index) +
                             " sums up its inputs, so the net learns its changes; if it does not, say so "
                             "(`integrates = false`)");
      preprocessing.integrators.push_back(integrator_of(k, output));
      memory = system_memory(record.with_output(output));
    }
    preprocessing.memory = std::max(preprocessing.memory, memory.steps);
  }
  // A sum needs its first level. And unless a sequence begins at rest, nothing says what came before a delay.
  Index needed = preprocessing.integrators.empty() ? 0 : 1;
  for (const Delay& delay : preprocessing.delays)
    needed = std::max(needed, preprocessing.warm_up > 0 ? delay.steps + 1 : 0);
  preprocessing.read_steps = preprocessing.warm_up =
      options.warm_up.value_or(std::max(preprocessing.warm_up, needed));
}

}  // namespace hf
