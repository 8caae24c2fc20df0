#include "hf/model/task.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "hf/core/base/require.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/labels.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/series/timing.hpp"
#include "hf/net/graph/rules.hpp"
#include "hf/table/column_kind.hpp"

namespace hf {
namespace {

/// Where the choice is a guess, it says so.
bool looks_like_classes(const TableData& table, Index col, const ColumnRoles& roles,
                        const ColumnSurvey& survey, std::vector<std::string>& notes) {
  constexpr Index most_values_in_doubt = 30;
  const Column& column = table.columns[col];
  if (std::ranges::count(roles.categorical, col) > 0) return true;
  if (column.has_words()) {
    require_deliberate_text(table, col);
    return true;
  }
  if (column.find([](double x) { return !std::isnan(x) && (x != std::floor(x) || std::isinf(x)); }))
    return false;
  const std::vector<double> values = distinct_numbers(column);
  if (values == std::vector<double>{0, 1}) return true;
  const Index count = std::ssize(values);
  if (roles.targets.size() > 1) return false;
  if (!has_too_many_classes(count, column) && are_labels(table, col, values, roles.inputs, survey)) {
    notes.push_back(
        fmt::format("{}: its {} whole numbers are taken as classes; if they are a quantity, say so (`loss = "
                    "\"squared\"`)",
                    table.locate(col), count));
    return true;
  }
  if (count > 1 && count < table.rows() &&
      (count <= most_values_in_doubt || values.back() == static_cast<double>(count - 1)))
    notes.push_back(
        fmt::format("{}: its {} whole numbers are taken as a quantity; if they are classes, say so (`loss = "
                    "\"softmax\"`)",
                    table.locate(col), count));
  return false;
}

Loss choose_loss(const TableData& table, const ColumnRoles& roles, const ColumnSurvey& survey,
                 std::vector<std::string>& notes) {
  const auto has_classes = [&](Index col) { return looks_like_classes(table, col, roles, survey, notes); };
  if (roles.targets.size() == 1) return has_classes(roles.targets[0]) ? softmax_loss() : squared_loss();
  const bool all_yes_or_no = std::ranges::all_of(roles.targets, [&](Index col) {
    return has_classes(col) && classes_in(table, col, roles).size() == 2;
  });
  return all_yes_or_no ? logistic_loss() : squared_loss();
}

/// Texts that were taken as one category, or as two, though the user may have meant the opposite.
std::string note_on_spellings(const TableData& table, const Variable& variable) {
  const Words& words = table.columns[variable.index].words;
  std::unordered_map<std::string, std::string_view> seen;
  for (Index k = 0; k < words.distinct(); ++k) {
    const std::string_view word = words.distinct(k),
                           first = seen.emplace(case_folded(word), word).first->second;
    if (first == word) continue;
    return fmt::format("{}: '{}' and '{}' are taken as one category, unless you ask (`verbatim = \"{}\"`)",
                       table.locate(variable.index), excerpt(first), excerpt(word),
                       as_argument(table, variable.index));
  }
  seen.clear();
  for (const std::string& name : variable.classes) {
    const auto [known, is_new] = seen.emplace(ClassIndex::loosely_folded(name), name);
    if (is_new) continue;
    return fmt::format("{}: '{}' and '{}' are taken as different categories", table.locate(variable.index),
                       excerpt(known->second), excerpt(name));
  }
  return {};
}

/// Among words, NA may as well be North America.
std::string note_on_marks(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  if (!column.has_words() || column.missing_marks.empty()) return {};
  std::map<std::string, Index> counts;
  for (Index row = 0; row < column.rows(); ++row) {
    if (column.is_missing(row)) ++counts[column.missing_marks[row]];
  }
  std::erase_if(counts, [](const auto& entry) { return entry.first.size() < 2 || entry.first[0] == '#'; });
  if (counts.empty()) return {};
  const auto& [mark, count] =
      *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return fmt::format(
      "{}: '{}' is taken as missing in {} of {} rows; if it is a category, keep it as text (`verbatim = "
      "\"{}\"`)",
      table.locate(col), mark, count, column.rows(), as_argument(table, col));
}

void note_categories(const TableData& table, const std::vector<Variable>& variables, const ColumnRoles& roles,
                     std::vector<std::string>& notes) {
  for (const Variable& variable : variables) {
    if (std::ranges::count(roles.verbatim, variable.index) > 0) continue;
    for (const std::string& note :
         {note_on_marks(table, variable.index), note_on_spellings(table, variable)}) {
      if (!note.empty()) notes.push_back(note);
    }
  }
}

Variable class_target(const TableData& table, Index col, const Loss& loss, const ColumnRoles& roles) {
  const Column& column = table.columns[col];
  Variable variable{.name = column.name, .index = col, .classes = classes_in(table, col, roles)};
  const Index count = std::ssize(variable.classes);
  if (loss == logistic_loss()) {
    const auto all_numbers = [&](auto holds) {
      return !column.has_words() && !column.find([&](double x) { return !std::isnan(x) && !holds(x); });
    };
    if (all_numbers([](double x) { return x == 0 || x == 1; })) {
      variable.classes = {"0", "1"};
    } else if (all_numbers([](double x) { return x >= 0 && x <= 1; })) {
      variable.classes.clear();  // The targets are probabilities.
    } else {
      require(count == 2,
              "{} has {} different values, but the logistic loss needs two classes or numbers from 0 to 1",
              table.locate(col), count);
    }
    return variable;
  }
  if (count < 2) {
    std::vector<std::string> causes{table.locate(col) + " has only one class, so there is nothing to learn"};
    note_categories(table, {variable}, roles, causes);
    reject("{}", fmt::join(causes, ". "));
  }
  require(!has_too_many_classes(count, column),
          "{} has {} different values in {} rows, which are too many to be classes; is it the right target?",
          table.locate(col), count, table.rows());
  return variable;
}

void weigh_classes(const TableData& table, const ModelOptions& options, Preprocessing& preprocessing) {
  if (options.class_weights.empty() && !options.balances_classes) return;
  require(preprocessing.is_classification() && preprocessing.targets.size() == 1,
          "`class_weights` are for a classifier with one target");
  Variable& target = preprocessing.targets.front();
  target.class_weights = shares_of(table.columns[target.index], target.classes).first;
  for (double& share : target.class_weights)
    share =
        options.balances_classes && share > 0 ? 1 / (share * static_cast<double>(target.classes.size())) : 1;
  const ClassIndex positions(target.classes);
  for (const auto& [name, weight] : options.class_weights) {
    Column cell;
    cell.add_cell(name);
    const std::optional<Index> position = positions.find(cell, 0, cell.number(0));
    require(position.has_value(), "`class_weights` names '{}', but the classes are: {}", excerpt(name),
            short_list(target.classes));
    require(weight >= 0 && std::isfinite(weight), "`class_weights` must be numbers of 0 or more, not {}",
            weight);
    target.class_weights[*position] *= weight;
  }
}

Variable weights_variable(const TableData& table, Index col) {
  require_weights(table, col);
  return {table.columns[col].name, col, 0, table.columns[col].facts().mean};
}

bool leaves_net_open(const ModelOptions& options) {
  const Initialization usual, &given = options.network.initialization;
  const bool is_open = options.hidden.empty() && !options.activation && given.scheme == usual.scheme &&
                       given.scale == usual.scale && given.spectral_radius == usual.spectral_radius &&
                       given.orthogonal && options.network.connections.empty() &&
                       options.time_constants.empty() && !options.learns_initial_state &&
                       !rule_of(options.loss.value_or(Loss())).is_custom();
  require(is_open || options.cell != Cell::automatic,
          "`cell = \"auto\"` chooses the layers and their first weights, so it takes no option that "
          "describes them, "
          "and no loss of your own; name a cell instead");
  return is_open && (cell_of(options) == Cell::none || cell_of(options) == Cell::automatic);
}

}  // namespace

Task infer_task(const TableData& table, const ModelOptions& options) {
  validate_time_options(options);
  if (cell_of(options) != Cell::none && table.has_filed_columns())
    return infer_task(table.loaded(for_recurrent_model), options);
  Task task;
  const ColumnRoles roles = choose_columns(table, options, task.notes);
  for (const Index col : roles.targets) {
    require(!table.columns[col].is_empty(), "{} is the target, but is empty", table.locate(col));
  }
  task.leaves_net_open = leaves_net_open(options);
  ColumnSurvey survey(table, roles,
                      cell_of(options) != Cell::none ? Encoding::plain
                      : task.leaves_net_open         ? Encoding::with_tails
                                                     : Encoding::with_marks,
                      task.notes);
  task.loss = options.loss || options.horizon > 0 ? options.loss.value_or(squared_loss())
                                                  : choose_loss(table, roles, survey, task.notes);
  require(task.loss != softmax_loss() || roles.targets.size() == 1,
          "the softmax loss takes one target column of classes, not {} columns", roles.targets.size());

  Preprocessing& preprocessing = task.preprocessing;
  preprocessing.table_columns = std::ssize(table.columns);
  preprocessing.has_names = table.has_header;
  preprocessing.has_decimal_commas = table.has_decimal_commas;
  for (const Index col : roles.inputs) preprocessing.inputs.push_back(survey.input(col));
  for (const Index col : roles.targets) {
    const Variable& target = preprocessing.targets.emplace_back(
        rule_of(task.loss).takes_logits() ? class_target(table, col, task.loss, roles)
                                          : survey.numeric_target(col, rule_of(task.loss).is_robust()));
    require(target.classes.empty() != preprocessing.is_classification(),
            "{}: the targets must be all classes or all probabilities", table.locate(col));
  }
  weigh_classes(table, options, preprocessing);
  if (roles.weights) preprocessing.weights = weights_variable(table, *roles.weights);
  note_categories(table, preprocessing.targets, roles, task.notes);
  note_categories(table, preprocessing.inputs, roles, task.notes);
  if (cell_of(options) != Cell::none) choose_timing(table, roles, options, task);
  return task;
}

}  // namespace hf
