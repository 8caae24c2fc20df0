#include "hf/model/series/timing.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/base/require.hpp"
#include "hf/model/series/memory.hpp"
#include "hf/model/series/timeline.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {
namespace {

using Sequences = std::vector<std::vector<double>>;

/// With NaN for what is missing.
Sequences values_along(const Steps& steps, const TableData& table, const Variable& variable) {
  Sequences all;
  for (const RowList& rows : steps.sequences) {
    std::vector<double>& values = all.emplace_back();
    for (const Index row : rows)
      values.push_back(row < table.rows() ? variable.unless_code(table.columns[variable.index].number(row))
                                          : NAN);
  }
  return all;
}

Sequences standardised(const Steps& steps, const TableData& table, const Variable& variable) {
  Sequences all = values_along(steps, table, variable);
  for (std::vector<double>& values : all) {
    for (double& value : values) value = std::isnan(value) ? value : variable.standardise(value);
  }
  return all;
}

/// For each sequence, the standardised numeric inputs and then a column for an output.
struct Record {
  std::vector<Matrix> sequences;
  std::vector<const Variable*> inputs;
  std::vector<Index> places;  ///< Of those among the net's inputs.

  Record(const Steps& steps, const TableData& table, const std::vector<Variable>& variables) {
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

void study_system(const Steps& steps, const TableData& table, const ModelOptions& options, Task& task) {
  Preprocessing& preprocessing = task.preprocessing;
  const bool is_open = options.cell == Cell::automatic;
  for (Index k = 0; k < std::ssize(preprocessing.targets); ++k) {
    const Variable& target = preprocessing.targets[k];
    Sequences output = standardised(steps, table, target);
    Record record(steps, table, preprocessing.inputs);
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

}  // namespace

Cell cell_of(const ModelOptions& options) {
  return options.cell.value_or(options.horizon != 0 ? Cell::automatic
                               : options.sequence   ? Cell::gru
                                                    : Cell::none);
}

void validate_time_options(const ModelOptions& options) {
  require(options.horizon >= 0, "`horizon` must be 0 or more, not {}", options.horizon);
  require(options.warm_up.value_or(0) >= 0, "`warm_up` must be 0 or more, not {}",
          options.warm_up.value_or(0));
  require(options.horizon == 0 || !rule_of(options.loss.value_or(squared_loss())).takes_logits(),
          "a forecast is of quantities, so its loss must be squared, or another that is not for classes");
  require(options.horizon == 0 || !options.integrates,
          "`integrates` is not for a forecast, whose baseline follows the level by itself");
  require(cell_of(options) == Cell::none ||
              (!options.weights && options.class_weights.empty() && !options.balances_classes),
          "`weights` and `class_weights` are for feed-forward models");
  const Initialization& weights = options.network.initialization;
  for (const auto& [name, is_given] :
       {std::pair{"sequence", options.sequence.has_value()},
        {"horizon", options.horizon > 0},
        {"warm_up", options.warm_up.has_value()},
        {"integrates", options.integrates.has_value()},
        {"time_constants", !options.time_constants.empty()},
        {"learns_initial_state", options.learns_initial_state},
        {"initialization.spectral_radius", weights.spectral_radius != Initialization().spectral_radius},
        {"initialization.orthogonal", !weights.orthogonal}}) {
    require(!is_given || cell_of(options) != Cell::none, "`{}` is for recurrent models, so choose a cell too",
            name);
  }
}

void choose_timing(const TableData& table, const ColumnRoles& roles, const ModelOptions& options,
                   Task& task) {
  Preprocessing& preprocessing = task.preprocessing;
  const Steps steps = steps_of(table, roles.sequence, preprocessing.clock = roles.clock);
  std::vector<Index> lengths;
  for (const RowList& rows : steps.sequences) lengths.push_back(std::ssize(rows));
  std::ranges::sort(lengths);
  if (roles.sequence) {
    require(lengths.back() > 1, "{} has a different value in every row, so each sequence would have one step",
            table.locate(*roles.sequence));
    preprocessing.sequence = {table.columns[*roles.sequence].name, *roles.sequence};
  }
  require(options.horizon < lengths.back(),
          "a horizon of {} needs a series with more rows than that, but the longest has {}", options.horizon,
          lengths.back());
  preprocessing.horizon = options.horizon;

  // Separate sequences are taken to begin at their true start, and one series or a window at any moment.
  Index warm_up = std::min<Index>(lengths[lengths.size() / 2] / 20, 50);
  for (std::size_t k = 0; k < preprocessing.targets.size() && options.horizon > 0; ++k) {
    const Baseline& baseline = preprocessing.baselines.emplace_back(choose_baseline(
        values_along(steps, table, preprocessing.targets[k]),
        roles.clock ? roles.clock->calendar_periods() : std::vector<double>(), options.horizon));
    // Scaling by a power of two is exact, so a forecast of 0 stays 0.
    preprocessing.targets[k].scale = std::exp2(std::round(std::log2(preprocessing.targets[k].scale)));
    warm_up = std::max(warm_up, std::min(baseline.settling() - 1, lengths.back() - 2));
  }
  const bool starts_anywhere = !roles.sequence || lengths.back() > longest_whole_sequence;
  preprocessing.warm_up = options.warm_up.value_or(starts_anywhere ? warm_up : 0);

  const bool has_classes = rule_of(task.loss).takes_logits();
  require(!has_classes || options.integrates != true, "`integrates` is for quantities, not for classes");
  if (options.horizon == 0 && !has_classes && (options.cell == Cell::automatic || options.integrates == true))
    study_system(steps, table, options, task);

  if (!roles.sequence) return;
  const auto too_short = std::ranges::upper_bound(lengths, preprocessing.warm_up) - lengths.begin();
  task.notes.push_back(fmt::format(
      "{} has {} sequences of {} to {} rows{}", table.source, lengths.size(), lengths.front(), lengths.back(),
      too_short == 0 ? ""
                     : fmt::format("; {} end within the warm-up of {} steps, and are not scored", too_short,
                                   preprocessing.warm_up)));
}

}  // namespace hf
