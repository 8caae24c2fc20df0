#include "hf/model/series/timing.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/base/require.hpp"
#include "hf/model/series/system_study.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {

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
  lengths.reserve(steps.sequences.size());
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
