#include "hf/api/model.hpp"

#include <span>

#include <fmt/core.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/text.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series.hpp"
#include "hf/model/task.hpp"
#include "hf/net/data/memory_plan.hpp"

namespace hf {
namespace {

Architecture architecture_for(const Task& task, const ModelOptions& options) {
  const Cell cell = cell_of(options);
  std::vector<Index> widths = options.hidden;
  if (widths.empty()) widths = cell == Cell::none ? std::vector<Index>{64, 64} : std::vector<Index>{32};
  if (widths == std::vector<Index>{0}) widths.clear();
  widths.insert(widths.begin(), task.preprocessing.net_inputs());
  widths.push_back(task.preprocessing.outputs(task.loss));
  if (cell == Cell::none) return mlp(widths, options.activation, task.loss);
  Architecture architecture = rnn(widths, cell, options.activation, task.loss);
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
  return ModelAccess::assemble(std::move(task.preprocessing), std::move(network));
}

std::string names_of(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Variable& variable : variables)
    names.push_back(variable.shares.empty()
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

}  // namespace

Model::Model(const BackendHandle& backend, const Table& table, const ModelOptions& options)
    : Model(untrained_model(backend, TableData::of(table), options)) {}

Table Model::predict(const Table& table) const {
  const TableData& cells = TableData::of(table);
  const auto answers_of = [&](const Matrix& predictions) {
    TableData answers = decode(*this, predictions);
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
  for (const Interval block : encoder.blocks({0, cells.rows()}))
    network_.predict(encoder.encode(block.numbers()).inputs,
                     slice_rows(View(predictions), block.first, block.count));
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
  return printable(fmt::format(
      "task:     {}\ninputs:   {}\ntarget:   {}\n{}network:  {}, {} parameters in {}\n", task, inputs,
      names_of(preprocessing_->targets), is_recurrent(network_) ? describe_time(*preprocessing_) : "",
      to_string(network_.architecture()), network_.parameter_count(), to_string(network_.dtype())));
}

}  // namespace hf
