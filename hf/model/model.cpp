#include "hf/model/model.hpp"

#include <fmt/core.h>

#include "hf/core/backend_access.hpp"
#include "hf/model/encoding.hpp"
#include "hf/model/task.hpp"
#include "hf/model/text.hpp"

namespace hf {
namespace {

Model untrained_model(const BackendHandle& backend, const TableData& table, const ModelOptions& options) {
  Task task = infer_task(table, options);
  for (const std::string& note : task.notes) BackendAccess::log(backend, note);
  std::vector<Index> widths = options.hidden;
  widths.insert(widths.begin(), std::ssize(task.preprocessing.inputs));
  widths.push_back(task.preprocessing.outputs(task.loss));
  return ModelAccess::assemble(std::move(task.preprocessing),
                               Network(backend, mlp(widths, options.activation, task.loss), options.network));
}

std::string names_of(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Variable& variable : variables) names.push_back(variable.name);
  return short_list(names);
}

}  // namespace

Preprocessing identity_preprocessing(const Architecture& architecture) {
  Preprocessing identity;
  const auto add = [&](std::vector<Variable>& variables) {
    const Index index = identity.table_columns++;
    variables.push_back({Column::named("", index).name, index});
  };
  const Index outputs = architecture.layers.back().width;
  const bool is_softmax = architecture.loss == softmax_loss();
  for (Index k = 0; k < architecture.inputs; ++k) add(identity.inputs);
  for (Index k = 0; k < (is_softmax ? 1 : outputs); ++k) add(identity.targets);
  for (Index k = 0; is_softmax && k < outputs; ++k) identity.targets[0].classes.push_back(std::to_string(k));
  return identity;
}

Model::Model(const BackendHandle& backend, const Table& table, const ModelOptions& options)
    : Model(untrained_model(backend, TableData::of(table), options)) {}

Table Model::predict(const Table& table) const {
  return decode(*this, network_.predict(encode(*this, TableData::of(table), Targets::unneeded).inputs))
      .share();
}

Metrics Model::evaluate(const Table& table) const {
  return measure(*this, encode(*this, TableData::of(table), Targets::needed));
}

std::string Model::describe() const {
  const std::vector<std::string>& classes = preprocessing_->targets.front().classes;
  std::string task = "regression";
  if (!classes.empty()) {
    task = fmt::format("classification into {} classes", classes.size());
    if (preprocessing_->targets.size() == 1) task += ": " + short_list(classes);
  }
  return fmt::format("task:     {}\ninputs:   {}\ntarget:   {}\nnetwork:  {}, {} parameters in {}\n", task,
                     names_of(preprocessing_->inputs), names_of(preprocessing_->targets),
                     to_string(network_.architecture()), network_.parameter_count(),
                     to_string(network_.dtype()));
}

}  // namespace hf
