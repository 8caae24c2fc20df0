#include "hf/model/series/series.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "hf/api/dataset.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/model/series/timeline.hpp"
#include "hf/net/layer/host_rows.hpp"
#include "hf/net/network_state.hpp"

namespace hf {
namespace {

/// The rows of all sequences of each length, one sequence after another, so that they run side by side.
std::map<Index, RowList> by_length(const std::vector<RowList>& sequences) {
  std::map<Index, RowList> groups;
  for (const RowList& rows : sequences) std::ranges::copy(rows, std::back_inserter(groups[std::ssize(rows)]));
  return groups;
}

/// Column `k * horizon + ahead - 1` gets column k of the row that many steps later.
Matrix future_of(const Matrix& values, const std::vector<RowList>& sequences, Index horizon) {
  Matrix future(values.rows(), values.cols() * horizon);
  for (const RowList& rows : sequences) {
    for (Index step = 0; step < std::ssize(rows); ++step) {
      for (Index col = 0; col < future.cols(); ++col) {
        const Index later = step + 1 + col % horizon;
        future(rows[step], col) = later < std::ssize(rows) ? values(rows[later], col / horizon) : NAN;
      }
    }
  }
  return future;
}

/// A missing value becomes the last known one.
Matrix carried_forward(Matrix values, const std::vector<RowList>& sequences) {
  for (const RowList& rows : sequences) {
    for (std::size_t step = 1; step < rows.size(); ++step) {
      for (Index col = 0; col < values.cols(); ++col) {
        if (std::isnan(values(rows[step], col))) values(rows[step], col) = values(rows[step - 1], col);
      }
    }
  }
  return values;
}

/// The same numbers, in the top left corner of a matrix that is otherwise filled.
Matrix enlarged(const Matrix& small, Index rows, Index cols, double filling) {
  Matrix large(rows, cols);
  std::ranges::fill(large, filling);
  for (Index row = 0; row < small.rows(); ++row)
    std::copy_n(small.data() + row * small.cols(), small.cols(), large.data() + row * cols);
  return large;
}

/// Puts a matrix with a row for each of those rows into its place, from that column on.
void scatter(const Matrix& part, const RowList& rows, Index first_col, Matrix& whole) {
  for (Index k = 0; k < part.rows(); ++k)
    std::copy_n(part.data() + k * part.cols(), part.cols(), &whole(rows[k], first_col));
}

void arrange_forecast(const Preprocessing& preprocessing, Encoded& data) {
  const Index horizon = preprocessing.horizon, first_signal = preprocessing.encoded_inputs();
  const bool has_baselines = !preprocessing.baselines.empty();
  // A model of format 1 has no baselines. Its net gets the targets themselves, and forecasts them.
  if (!has_baselines)
    scatter(carried_forward(data.targets, data.sequences), Interval{0, data.inputs.rows()}.numbers(),
            first_signal, data.inputs);
  const Matrix present =
      std::exchange(data.raw_targets, future_of(data.raw_targets, data.sequences, horizon));
  data.targets = future_of(data.targets, data.sequences, horizon);
  data.anchors = data.spreads = data.trivial_answers = Matrix(data.targets.rows(), data.targets.cols());
  for (Index k = 0; k < present.cols(); ++k) {
    for (const RowList& rows : data.sequences) {
      std::vector<double> values;
      for (const Index row : rows) values.push_back(present(row, k));
      scatter(naive_forecasts(values, preprocessing.naive_lag(k), preprocessing.targets[k].mean, horizon),
              rows, k * horizon, data.trivial_answers);
      if (!has_baselines) continue;
      const BaselineRun run = run_baseline(preprocessing.baselines[k], values, horizon);
      scatter(run.forecasts, rows, k * horizon, data.anchors);
      scatter(run.spreads, rows, k * horizon, data.spreads);
      scatter(run.signals, rows, first_signal + k * BaselineRun::signal_count, data.inputs);
    }
  }
  for (Index row = 0; row < data.targets.rows() && has_baselines; ++row) {
    for (Index col = 0; col < data.targets.cols(); ++col) {
      const double z = preprocessing.baselines[col / horizon].scale().transform(data.raw_targets(row, col));
      data.targets(row, col) =
          std::clamp((z - data.anchors(row, col)) / data.spreads(row, col), -widest_error, widest_error);
    }
  }
}

void arrange_simulation(const Preprocessing& preprocessing, Encoded& data) {
  data.anchors = data.targets;
  for (const RowList& rows : data.sequences) {
    for (const auto& [col, mean, scale, start] : preprocessing.integrators) {
      for (double before = NAN; const Index row : rows) {
        double& value = data.targets(row, col);
        value = (value - std::exchange(before, data.anchors(row, col)) - mean) / scale;
      }
    }
  }
  for (Index col = preprocessing.encoded_inputs(); const auto& [input, steps] : preprocessing.delays) {
    for (const RowList& rows : data.sequences) {
      for (Index step = 0; step < std::ssize(rows); ++step)
        data.inputs(rows[step], col) = data.inputs(rows[std::max<Index>(step - steps, 0)], input);
    }
    ++col;
  }
  if (preprocessing.read_steps == 0) return;
  data.observed = data.targets;
  for (const RowList& rows : data.sequences) {
    for (Index step = 0; step < std::min({preprocessing.read_steps, preprocessing.warm_up, std::ssize(rows)});
         ++step)
      reveal_targets(data, rows[step], row_of(data.inputs, rows[step]));
  }
}

/// Nothing after the warm-up may depend on a later target, so only there does a known level count.
void sum_up(const Preprocessing& preprocessing, const Encoded& data, Matrix& outputs) {
  for (const auto& [col, mean, scale, start] : preprocessing.integrators) {
    for (const RowList& rows : data.sequences) {
      double level = start;
      for (Index step = 0; const Index row : rows) {
        if (step > 0) level += mean + scale * outputs(row, col);
        if (step++ < preprocessing.warm_up && !std::isnan(data.anchors(row, col)))
          level = data.anchors(row, col);
        outputs(row, col) = level;
      }
    }
  }
}

}  // namespace

bool is_recurrent(const Network& network) {
  return std::ranges::any_of(network.architecture().layers,
                             [](const Layer& layer) { return layer.cell != Cell::none; });
}

Encoded encode_series(const Model& model, const TableData& table, Targets targets, Notices notices) {
  if (table.has_filed_columns())
    return encode_series(model, table.loaded(for_recurrent_model), targets, notices);
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const Encoder encoder(model, table, targets, notices);
  Steps steps = steps_of(table, encoder.roles().sequence, encoder.roles().clock);
  for (const std::string& note : steps.notes) encoder.log(note);
  const Index outputs = model.network().architecture().layers.back().width,
              target_cols = std::ssize(preprocessing.targets);
  require_host_memory(static_cast<double>(steps.count) *
                          static_cast<double>(preprocessing.net_inputs() + 4 * outputs) * sizeof(double),
                      "encoding " + table.source,
                      "use fewer rows, or leave out a column with many categories");
  const Encoded given = encoder.encode(Interval{0, table.rows()}.numbers());
  // The inputs of a step that the table lacks are those of the step before.
  const Matrix inputs =
      carried_forward(enlarged(given.inputs, steps.count, given.inputs.cols(), NAN), steps.sequences);
  Encoded data{enlarged(inputs, steps.count, preprocessing.net_inputs(), 0),
               enlarged(given.targets, steps.count, target_cols, NAN),
               enlarged(given.raw_targets, steps.count, target_cols, NAN), std::move(steps.sequences)};
  (preprocessing.horizon > 0 ? arrange_forecast : arrange_simulation)(preprocessing, data);
  for (const RowList& rows : data.sequences) {
    for (Index step = 0; step < std::min(preprocessing.warm_up, std::ssize(rows)); ++step)
      std::ranges::fill(row_of(data.targets, rows[step]), NAN);
  }
  data.repeats = std::move(steps.repeats);
  for (const auto& [step, row] : data.repeats) std::ranges::fill(row_of(data.targets, row), NAN);
  const auto is_nan = [](double x) { return std::isnan(x); };
  require(targets == Targets::unneeded || !std::ranges::all_of(data.targets, is_nan),
          "{}: no sequence has a target {}after the warm-up of {} steps", table.source,
          preprocessing.horizon > 0 ? "to forecast " : "", preprocessing.warm_up);
  std::ranges::replace_if(data.inputs, is_nan, 0);
  return data;
}

void reveal_targets(const Encoded& data, Index row, std::span<double> inputs) {
  const Index targets = data.observed.cols();
  const std::span<double> shown = inputs.last(2 * targets);
  for (Index k = 0; k < targets; ++k) {
    if (std::isnan(data.observed(row, k))) continue;
    shown[k] = data.observed(row, k);
    shown[targets + k] = 1;
  }
}

Matrix outputs_of(const Network& network, const Encoded& data) {
  if (!is_recurrent(network)) return network.predict(data.inputs);
  Matrix all(data.inputs.rows(), network.architecture().layers.back().width);
  for (const auto& [steps, rows] : by_length(data.sequences)) {
    Matrix state = network.initial_state(std::ssize(rows) / steps);
    scatter(network.advance(data.select(rows).inputs, state), rows, 0, all);
  }
  return all;
}

Matrix predictions_from(const Preprocessing& preprocessing, const Encoded& data, Matrix outputs) {
  sum_up(preprocessing, data, outputs);
  const Index horizon = preprocessing.horizon;
  for (Index row = 0; row < outputs.rows() && !preprocessing.baselines.empty(); ++row) {
    for (Index col = 0; col < outputs.cols(); ++col) {
      const Baseline& baseline = preprocessing.baselines[col / horizon];
      outputs(row, col) = preprocessing.targets[col / horizon].standardise(
          baseline.restore(data.anchors(row, col) + data.spreads(row, col) * outputs(row, col)));
    }
  }
  return outputs;
}

Matrix predict_rows(const Model& model, const Encoded& data) {
  return predictions_from(ModelAccess::preprocessing(model), data, outputs_of(model.network(), data));
}

double mean_row_loss(const Network& network, const Encoded& data) {
  if (!is_recurrent(network))
    return mean_output_loss(
        network, {data.inputs, data.targets,
                  data.training_weights.cols() > 0 ? ConstView(data.training_weights) : ConstView()});
  double total = 0;
  for (const auto& [steps, rows] : by_length(data.sequences)) {
    const Encoded group = data.select(rows);
    if (group.rows_with_a_target().empty()) continue;
    const Index cases = std::ssize(rows) / steps;
    total += static_cast<double>(cases) *
             mean_output_loss(network, {.inputs = group.inputs,
                                        .targets = group.targets,
                                        .steps = steps,
                                        .initial_states = network.initial_state(cases)});
  }
  return total / static_cast<double>(data.rows_with_a_target().size());
}

}  // namespace hf
