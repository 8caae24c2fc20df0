#include "hf/api/model.hpp"

#include <span>

#include <fmt/core.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/error_bars.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series.hpp"
#include "hf/model/task.hpp"
#include "hf/net/data/memory_plan.hpp"
#include "hf/plan/join.hpp"

namespace hf {
namespace {

Architecture architecture_for(const Task& task, const ModelOptions& options) {
  const Cell cell = cell_of(options);
  const Activation activation = options.activation.value_or(tanh());
  std::vector<Index> widths = options.hidden;
  if (widths.empty()) widths = cell == Cell::none ? std::vector<Index>{64, 64} : std::vector<Index>{32};
  if (widths == std::vector<Index>{0}) widths.clear();
  widths.insert(widths.begin(), task.preprocessing.net_inputs());
  widths.push_back(task.preprocessing.outputs(task.loss));
  if (cell == Cell::none) return mlp(widths, activation, task.loss);
  Architecture architecture = rnn(widths, cell, activation, task.loss);
  for (Layer& layer : std::span(architecture.layers).first(widths.size() - 2)) {
    layer.learns_initial_state = options.learns_initial_state;
    if (!options.time_constants.empty()) layer.time_constants = options.time_constants;
  }
  return architecture;
}

Model untrained_model(const BackendHandle& backend, const TableData& table, const ModelOptions& options) {
  Task task = infer_task(table, options);
  for (const std::string& note : task.notes) BackendAccess::log(backend, note);
  const Architecture architecture = architecture_for(task, options);
  // Drawing a huge net's weights takes minutes, and a new model is there to be trained.
  require_memory_to_train(BackendAccess::backend(backend), Layout(architecture, options.network.dtype), {});
  Network network(backend, architecture, options.network);
  state_of(network).is_placeholder = task.leaves_net_open;
  return ModelAccess::assemble(std::move(task.preprocessing), std::move(network));
}

std::string names_of(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Variable& variable : variables)
    names.push_back(variable.date_format ? variable.name + " (dates)"
                    : variable.shares.empty()
                        ? variable.name
                        : fmt::format("{} ({} categories)", variable.name, variable.shares.size()));
  return short_list(names);
}

std::string describe_time(const Preprocessing& preprocessing) {
  std::string text =
      preprocessing.sequence ? "a sequence for each value of " + preprocessing.sequence->name : "one series";
  text += ", in the order of the rows";
  if (preprocessing.warm_up > 0)
    text += fmt::format("; its first {} steps are not scored", preprocessing.warm_up);
  return "time:     " + text + "\n";
}

std::string describe_network(const Network& network) {
  if (state_of(network).is_placeholder)
    return fmt::format("to be chosen by the fit, in {}", to_string(network.dtype()));
  return fmt::format("{}, {} parameters in {}", describe_joined(network.architecture()),
                     network.parameter_count(), to_string(network.dtype()));
}

const ErrorBars& error_bars_for(const Model& model, const PredictOptions& options) {
  const double share = options.interval.value_or(0.5);
  require(share > 0 && share < 1, "`interval` must be above 0 and below 1, such as 0.9, not {}", share);
  require(!rule_of(model.network().architecture().loss).takes_logits(),
          "error bars are for quantities; a classifier's probabilities already say how sure it is");
  require(!is_recurrent(model.network()), "error bars are for feed-forward models");
  const ErrorBars* bars = ModelAccess::error_bars(model);
  require(bars != nullptr,
          "this model has no error bars, which it gets at the end of a fit that holds some rows out; fit it "
          "again");
  return *bars;
}

void add_error_bars(const Preprocessing& preprocessing, const ErrorBars& bars, const Matrix& predictions,
                    const Matrix& errors, const PredictOptions& options, TableData& answers) {
  for (Index k = 0; k < predictions.cols(); ++k) {
    const Variable& target = preprocessing.targets[k];
    const auto add_column = [&](std::string_view suffix, bool is_bound, double deviations) {
      Column column = Column::named(fmt::format("{}.{}", target.name, suffix), std::ssize(answers.columns));
      for (Index row = 0; row < predictions.rows(); ++row) {
        const double distance = deviations * target.scale * errors(row, k);
        column.numbers.push_back(distance + (is_bound ? target.restore(predictions(row, k)) : 0));
      }
      answers.columns.push_back(std::move(column));
    };
    if (options.interval) {
      const double deviations = bars.targets[k].half_width(*options.interval);
      add_column("low", true, -deviations);
      add_column("high", true, deviations);
    }
    if (options.has_deviation) add_column("std", false, 1);
  }
}

}  // namespace

const ErrorBars* ModelAccess::error_bars(const Model& model) {
  return model.error_bars_ && model.error_bars_->fit(model.network()) ? model.error_bars_.get() : nullptr;
}

void ModelAccess::set_error_bars(Model& model, std::optional<ErrorBars>&& bars) {
  model.error_bars_ = bars ? std::make_shared<const ErrorBars>(std::move(*bars)) : nullptr;
}

Model::Model(const BackendHandle& backend, const Table& table, const ModelOptions& options)
    : Model(untrained_model(backend, TableData::of(table), options)) {}

Table Model::predict(const Table& table, const PredictOptions& options) const {
  const TableData& cells = TableData::of(table);
  const ErrorBars* bars =
      options.interval || options.has_deviation ? &error_bars_for(*this, options) : nullptr;
  Matrix deviations(bars != nullptr ? cells.rows() : 0, std::ssize(preprocessing_->targets));
  const auto answers_of = [&](const Matrix& predictions) {
    TableData answers = decode(*this, predictions);
    if (bars != nullptr) add_error_bars(*preprocessing_, *bars, predictions, deviations, options, answers);
    answers.empty_rows = cells.empty_rows;
    return std::move(answers).share();
  };
  if (is_recurrent(network_))
    return answers_of(predict_rows(network_, encode(*this, cells, Targets::unneeded)));
  const Encoder encoder(*this, cells, Targets::unneeded);
  const Index outputs = network_.architecture().layers.back().width;
  require_host_memory(2 * static_cast<double>(cells.rows()) * static_cast<double>(outputs) * sizeof(double),
                      "predicting all of " + cells.source, "predict a part of it at a time");
  Matrix predictions(cells.rows(), outputs);
  for (const Interval block : encoder.blocks({0, cells.rows()})) {
    const Matrix inputs = encoder.encode(block.numbers()).inputs;
    network_.predict(inputs, slice_rows(View(predictions), block.first, block.count));
    if (bars != nullptr)
      bars->write_deviations(network_, inputs, &predictions(block.first, 0), &deviations(block.first, 0));
  }
  return answers_of(predictions);
}

bool Model::is_bare() const { return preprocessing_->is_identity; }

Metrics Model::evaluate(const Table& table) const {
  return measure(*this, TableData::of(table), Notices::logged);
}

std::string Model::describe() const {
  const std::vector<std::string>& classes = preprocessing_->targets.front().classes;
  const Index horizon = preprocessing_->horizon;
  std::string task = horizon == 0 ? "regression"
                                  : fmt::format("forecast of the next {} row{}, made at each row", horizon,
                                                horizon == 1 ? "" : "s");
  std::string inputs = names_of(preprocessing_->inputs);
  if (horizon > 0) inputs += (inputs.empty() ? "" : ", ") + names_of(preprocessing_->targets) + " so far";
  if (!classes.empty()) {
    task =
        preprocessing_->targets.size() == 1
            ? fmt::format("classification into {} classes: {}", classes.size(), short_list(classes))
            : "a yes or no for each target, scored one by one; for one class among several, give one column";
  }
  return printable(
      fmt::format("task:     {}\ninputs:   {}\ntarget:   {}\n{}{}network:  {}\n", task, inputs,
                  names_of(preprocessing_->targets),
                  preprocessing_->weights ? "weights:  " + preprocessing_->weights->name + "\n" : "",
                  is_recurrent(network_) ? describe_time(*preprocessing_) : "", describe_network(network_)));
}

}  // namespace hf
