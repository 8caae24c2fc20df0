#include "hf/api/model.hpp"

#include <span>

#include <fmt/core.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/error_bars.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/series/timing.hpp"
#include "hf/model/task.hpp"
#include "hf/net/data/memory_plan.hpp"
#include "hf/plan/join.hpp"
#include "hf/plan/recurrent_candidates.hpp"

namespace hf {
namespace {

Architecture architecture_for(const Task& task, const ModelOptions& options) {
  const Cell cell = cell_of(options) == Cell::automatic ? Cell::gru : cell_of(options);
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
  // An untrained forecast is then its baseline, which early stopping can fall back on.
  if (options.horizon > 0) silence_last_layer(network);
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
  text += ", in the order of " + (preprocessing.clock ? preprocessing.clock->name : "the rows");
  if (preprocessing.warm_up > 0) {
    text += fmt::format("; a warm-up of {} is not scored{}", preprocessing.warm_up,
                        preprocessing.read_steps > 0 ? ", and its targets set the state" : "");
  }
  text = "time:     " + text + "\n";
  for (std::size_t k = 0; k < preprocessing.baselines.size(); ++k)
    text += fmt::format("baseline: {} has {}\n", preprocessing.targets[k].name,
                        preprocessing.baselines[k].describe());
  for (const Integrator& integrator : preprocessing.integrators)
    text += fmt::format("sum:      the net gives the changes of {}\n",
                        preprocessing.targets[integrator.target].name);
  return text;
}

std::string describe_network(const Network& network) {
  if (state_of(network).is_placeholder)
    return fmt::format("to be chosen by the fit, in {}", to_string(network.dtype()));
  return fmt::format("{}, {} parameters in {}", describe_joined(network.architecture()),
                     network.parameter_count(), to_string(network.dtype()));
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

Index Model::warm_up() const { return preprocessing_->warm_up; }

void Model::set_warm_up(Index steps) {
  require(is_recurrent(network_), "`warm_up` is for recurrent models");
  require(steps >= 0, "`warm_up` must be 0 or more, not {}", steps);
  Preprocessing changed = *preprocessing_;
  changed.warm_up = steps;
  preprocessing_ = std::make_shared<const Preprocessing>(std::move(changed));
}

const std::vector<NamedNumber>& Model::unknowns() const { return preprocessing_->unknowns; }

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
  if (!preprocessing_->equations.empty()) task = "the solution of";
  for (const std::string& equation : preprocessing_->equations) task += "\n            " + equation;
  for (const auto& [name, value] : unknowns()) task += fmt::format("\nunknown:  {} = {:.10g}", name, value);
  return printable(
      fmt::format("task:     {}\ninputs:   {}\ntarget:   {}\n{}{}network:  {}\n", task, inputs,
                  names_of(preprocessing_->targets),
                  preprocessing_->weights ? "weights:  " + preprocessing_->weights->name + "\n" : "",
                  is_recurrent(network_) ? describe_time(*preprocessing_) : "", describe_network(network_)));
}

}  // namespace hf
