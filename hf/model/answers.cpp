// Model::predict: from a net's outputs to the table of answers.

#include <algorithm>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/model/equations/solution.hpp"
#include "hf/model/series/forecast.hpp"
#include "hf/model/series/series.hpp"

namespace hf {
namespace {

const ErrorBars& error_bars_for(const Model& model, const PredictOptions& options) {
  const double share = options.interval.value_or(0.5);
  require(share > 0 && share < 1, "`interval` must be above 0 and below 1, such as 0.9, not {}", share);
  require(!rule_of(model.network().architecture().loss).takes_logits(),
          "error bars are for quantities; a classifier's probabilities already say how sure it is");
  require(!is_recurrent(model.network()) || !ModelAccess::preprocessing(model).baselines.empty(),
          "error bars are for feed-forward models, and for forecasts that have a baseline");
  const ErrorBars* bars = ModelAccess::error_bars(model);
  require(bars != nullptr,
          "this model has no error bars, which it gets at the end of a fit that holds some rows out; fit it "
          "again");
  return *bars;
}

void add_bounds(const Preprocessing& preprocessing, const Bounds& bounds, const PredictOptions& options,
                TableData& answers) {
  for (Index k = 0; const Variable& target : preprocessing.answers()) {
    const auto add_column = [&](std::string_view suffix, const Matrix& values, double offset) {
      Column column = Column::named(fmt::format("{}.{}", target.name, suffix), std::ssize(answers.columns));
      for (Index row = 0; row < values.rows(); ++row)
        column.numbers.push_back(offset + target.scale * values(row, k));
      answers.columns.push_back(std::move(column));
    };
    if (options.interval) {
      add_column("low", bounds.lows, target.mean);
      add_column("high", bounds.highs, target.mean);
    }
    if (options.has_deviation) add_column("std", bounds.deviations, 0);
    ++k;
  }
}

TableData answers_for_rows(const Model& model, const TableData& table, const PredictOptions& options,
                           const ErrorBars* bars) {
  const Network& network = model.network();
  const Encoder encoder(model, table, Targets::unneeded);
  const Index outputs = network.architecture().layers.back().width;
  require_host_memory(2 * static_cast<double>(table.rows()) * static_cast<double>(outputs) * sizeof(double),
                      "predicting all of " + table.source, "predict a part of it at a time");
  Matrix predictions(table.rows(), outputs), deviations(bars != nullptr ? table.rows() : 0, outputs);
  for (const Interval block : encoder.blocks({0, table.rows()})) {
    const Matrix inputs = encoder.encode(block.numbers()).inputs;
    network.predict(inputs, slice_rows(View(predictions), block.first, block.count));
    if (bars != nullptr)
      bars->write_deviations(network, inputs, &predictions(block.first, 0), &deviations(block.first, 0));
  }
  TableData answers = decode(model, predictions);
  if (bars == nullptr) return answers;
  Bounds bounds{predictions, predictions, std::move(deviations)};
  for (Index k = 0; k < outputs && options.interval; ++k) {
    const double half_width = bars->targets[k].half_width(*options.interval);
    for (Index row = 0; row < table.rows(); ++row) {
      bounds.lows(row, k) -= half_width * bounds.deviations(row, k);
      bounds.highs(row, k) += half_width * bounds.deviations(row, k);
    }
  }
  add_bounds(ModelAccess::preprocessing(model), bounds, options, answers);
  return answers;
}

void check_history(const Model& model, const TableData& table, const Encoded& data) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const auto too_short = std::ranges::count_if(
      data.sequences, [&](const RowList& rows) { return std::ssize(rows) <= preprocessing.warm_up; });
  if (too_short == 0) return;
  const std::string fault = fmt::format(
      "{}: {} within the warm-up of {} steps, so the model has too little of the past to go by", table.source,
      data.sequences.size() == 1 ? "the series ends" : fmt::format("{} sequences end", too_short),
      preprocessing.warm_up);
  require(preprocessing.baselines.empty() || too_short < std::ssize(data.sequences),
          "{}; give more rows, or a shorter warm-up (`warm_up`)", fault);
  BackendAccess::log(model.network().backend(), fault);
}

/// The steps that the table has. A forecast's last row must be its latest, so each sequence's places go to
/// its steps in the order of time. Any other model answers each row in its own place.
RowList rows_to_answer(const Encoded& data, Index rows, bool forecasts) {
  RowList order = Interval{0, rows}.numbers();
  for (const RowList& sequence : data.sequences) {
    RowList places, steps;
    for (const Index step : sequence) {
      if (step >= rows) continue;
      for (auto [repeat, end] = data.repeats.equal_range(step); repeat != end; ++repeat)
        places.push_back(repeat->second);
      places.push_back(step);
      steps.resize(places.size(), step);
    }
    if (forecasts) std::ranges::sort(places);
    for (std::size_t k = 0; k < steps.size(); ++k) order[places[k]] = steps[k];
  }
  return order;
}

TableData answers_for_series(const Model& model, const TableData& table, const PredictOptions& options,
                             const ErrorBars* bars) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const Encoded data = encode_series(model, table, Targets::unneeded);
  check_history(model, table, data);
  const RowList rows = rows_to_answer(data, table.rows(), preprocessing.horizon > 0 && !options.is_future);
  const Matrix outputs = outputs_of(model.network(), data);
  TableData answers = decode(model, select_rows(predictions_from(preprocessing, data, outputs), rows));
  if (bars != nullptr) {
    Bounds bounds = forecast_bounds(preprocessing, *bars, data, outputs, options.interval.value_or(0.5));
    for (Matrix* part : {&bounds.lows, &bounds.highs, &bounds.deviations}) *part = select_rows(*part, rows);
    add_bounds(preprocessing, bounds, options, answers);
  }
  return options.is_future ? future_table(model, table, data, answers) : answers;
}

}  // namespace

Table Model::predict(const Table& table, PredictOptions options) const {
  constexpr double usual_interval = 0.9;
  require(!options.is_future || preprocessing_->horizon > 0,
          "`is_future` is for a model that forecasts, which is one that was trained with a horizon");
  if (options.is_future && ModelAccess::error_bars(*this) != nullptr)
    options.interval = options.interval.value_or(usual_interval);
  const ErrorBars* bars =
      options.interval || options.has_deviation ? &error_bars_for(*this, options) : nullptr;
  const TableData& cells = TableData::of(table);
  TableData answers =
      (is_recurrent(network_) ? answers_for_series : answers_for_rows)(*this, cells, options, bars);
  if (!options.derivatives.empty()) add_derivatives(*this, cells, options.derivatives, answers);
  if (!options.is_future) answers.empty_rows = cells.empty_rows;
  return std::move(answers).share();
}

}  // namespace hf
