#include "hf/model/columns.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/model/series/timeline.hpp"
#include "hf/model/series/timing.hpp"
#include "hf/table/column_kind.hpp"
#include "hf/table/dates.hpp"

namespace hf {
namespace {

/// Finds columns by their exact name or, failing that, in any letter case.
class NameIndex {
 public:
  explicit NameIndex(const TableData& table) : table_(table) {
    for (Index col = 0; col < std::ssize(table.columns); ++col) {
      exact_[table.columns[col].name].push_back(col);
      folded_[case_folded(table.columns[col].name)].push_back(col);
    }
  }

  std::optional<Index> find(const std::string& name) const {
    const auto exact = exact_.find(name), folded = folded_.find(case_folded(name));
    if (folded == folded_.end()) return std::nullopt;
    const std::vector<Index>& found = (exact != exact_.end() ? exact : folded)->second;
    if (found.size() > 1) {
      reject("{}: columns {} and {} are both called '{}'; rename one", table_.source, found[0] + 1,
             found[1] + 1, name);
    }
    return found.front();
  }

 private:
  const TableData& table_;
  std::unordered_map<std::string, std::vector<Index>> exact_, folded_;
};

[[noreturn]] void reject_unknown(const TableData& table, const std::string& name) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.push_back(column.name);
  reject("{} has no column '{}'; its {} columns {}", table.source, name, names.size(),
         table.has_header ? "are: " + short_list(names) : "have no names, so give a position from 1");
}

std::vector<Index> columns_of_group(const TableData& table, const std::string& group) {
  std::vector<Index> columns;
  for (Index col = 0; col < std::ssize(table.columns) && !group.empty(); ++col) {
    if (table.columns[col].group == group) columns.push_back(col);
  }
  return columns;
}

/// A name of a column or of an array, or a position.
std::vector<Index> resolve_one(const TableData& table, const NameIndex& names, const std::string& name) {
  if (const auto found = names.find(name)) return {*found};
  if (std::vector<Index> group = columns_of_group(table, name); !group.empty()) return group;
  Index position = 0;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data(), end, position).ptr != end || position < 1 ||
      position > std::ssize(table.columns))
    reject_unknown(table, name);
  return {position - 1};
}

std::vector<Index> resolve(const TableData& table, const NameIndex& names,
                           const std::vector<std::string>& wanted) {
  std::vector<Index> columns;
  for (const std::string& name : wanted) {
    for (const Index col : resolve_one(table, names, name)) {
      if (std::ranges::count(columns, col) > 0) reject("{} is given twice", table.locate(col));
      columns.push_back(col);
    }
  }
  return columns;
}

/// The last of the candidates or, of several arrays, all of the one that is named like a target, or else of
/// the last.
std::vector<Index> default_targets(const TableData& table, const std::vector<Index>& candidates) {
  constexpr std::array<std::string_view, 6> usual{"y", "label", "labels", "target", "targets", "outputs"};
  const auto is_usual = [&](Index col) {
    return std::ranges::count(usual, case_folded(table.columns[col].group)) > 0;
  };
  const auto named = std::ranges::find_if(candidates, is_usual);
  const std::string& group = table.columns[named != candidates.end() ? *named : candidates.back()].group;
  if (group.empty()) return {candidates.back()};
  std::vector<Index> targets = candidates;
  std::erase_if(targets, [&](Index col) { return table.columns[col].group != group; });
  require(named != candidates.end() || 2 * targets.size() <= candidates.size(),
          "{}: it is not clear which array holds the targets; name it (`targets`)", table.source);
  return targets;
}

/// A feed-forward model takes dates, if they can be read in just one way.
std::string reason_to_leave_out_input(const TableData& table, Index col, const ModelOptions& options) {
  const std::size_t readings = date_formats_of(table.columns[col]).size();
  if (readings == 0) return reason_to_leave_out(table, col);
  if (cell_of(options) != Cell::none)
    return "it holds dates or times, but is not the clock of the rows; if they are several series, name the "
           "column that "
           "tells them apart (`sequence`)";
  return readings == 1 ? "" : "its days cannot be told from its months; write its dates like 2020-03-31";
}

std::vector<Index> indices_of(const std::vector<Variable>& variables) {
  std::vector<Index> indices;
  indices.reserve(variables.size());
  for (const Variable& variable : variables) indices.push_back(variable.index);
  return indices;
}

/// The table may have all the training table's columns, or only those that are needed. If the targets are
/// not, it may also have all but them.
ColumnRoles match_by_position(const TableData& table, const Preprocessing& model, Targets targets) {
  const std::vector<Index> all_targets = indices_of(model.targets);
  ColumnRoles roles{indices_of(model.inputs),
                    targets == Targets::needed ? all_targets : std::vector<Index>()};
  std::vector<Index*> needed;
  needed.reserve(roles.inputs.size() + roles.targets.size() + 1);
  for (Index& col : roles.inputs) needed.push_back(&col);
  for (Index& col : roles.targets) needed.push_back(&col);
  if (model.sequence) needed.push_back(&roles.sequence.emplace(model.sequence->index));
  std::ranges::sort(needed, {}, [](const Index* col) { return *col; });

  const Index cols = std::ssize(table.columns);
  if (cols == model.table_columns && model.weights && targets == Targets::needed)
    roles.weights = model.weights->index;
  if (cols == model.table_columns) {
    roles.clock = model.clock;
    if (model.read_steps > 0) roles.targets = all_targets;
    return roles;
  }
  const bool lacks_only_targets =
      targets == Targets::unneeded && cols == model.table_columns - std::ssize(all_targets);
  require(lacks_only_targets || cols == std::ssize(needed),
          "{} has {} columns, which must be matched by position, but the model expects {}{}", table.source,
          cols, model.table_columns,
          std::ssize(needed) == model.table_columns
              ? ""
              : fmt::format(", or {} {}alone", needed.size(),
                            targets == Targets::needed ? "inputs and targets " : "inputs "));
  for (Index k = 0; k < std::ssize(needed); ++k) {
    Index& col = *needed[k];
    col = lacks_only_targets ? col - std::ranges::count_if(all_targets, [&](Index t) { return t < col; }) : k;
  }
  return roles;
}

}  // namespace

ColumnRoles choose_columns(const TableData& table, const ModelOptions& options,
                           std::vector<std::string>& notes) {
  const NameIndex names(table);
  ColumnRoles roles{{}, resolve(table, names, options.targets)};
  const std::vector<Index> ignored = resolve(table, names, options.ignore);
  roles.categorical = resolve(table, names, options.categorical);
  roles.verbatim = resolve(table, names, options.verbatim);
  roles.categorical.insert(roles.categorical.end(), roles.verbatim.begin(), roles.verbatim.end());
  roles.literal = resolve(table, names, options.literal);
  if (options.weights) {
    roles.weights = resolve(table, names, {*options.weights}).front();
    require(std::ranges::count(roles.targets, *roles.weights) == 0,
            "{} cannot be both a target and the weights", table.locate(*roles.weights));
    names.find(table.columns[*roles.weights].name);
  }
  if (options.sequence) {
    roles.sequence = resolve(table, names, {*options.sequence}).front();
    require(std::ranges::count(roles.targets, *roles.sequence) == 0,
            "{} cannot be both a target and the sequence", table.locate(*roles.sequence));
    names.find(table.columns[*roles.sequence].name);
  }
  for (Index col = 0; col < std::ssize(table.columns); ++col) {
    const bool is_target = std::ranges::count(roles.targets, col) > 0,
               is_ignored = std::ranges::count(ignored, col) > 0;
    if (is_target && is_ignored) reject("{} cannot be both a target and ignored", table.locate(col));
    if (!is_target && !is_ignored && col != roles.sequence && col != roles.weights)
      roles.inputs.push_back(col);
  }
  if (roles.targets.empty() && !roles.inputs.empty()) {
    roles.targets = default_targets(table, roles.inputs);
    std::erase_if(roles.inputs, [&](Index col) { return std::ranges::binary_search(roles.targets, col); });
    const std::string reason = reason_to_leave_out(table, roles.targets.back());
    require(reason.empty() || table.columns[roles.targets.back()].has_words(),
            "{} is the default target, but {}; name the target (`targets`)",
            table.locate(roles.targets.back()), reason);
  }
  // As an input, the time would leave the range that the net has seen as soon as the training data ends.
  const bool extends_in_time = cell_of(options) != Cell::none && (!roles.sequence || options.horizon > 0);
  const std::vector<RowList> sequences =
      cell_of(options) != Cell::none ? find_sequences(table, roles.sequence) : std::vector<RowList>();
  std::vector<Index> times = sequences.empty() ? std::vector<Index>() : roles.inputs;
  // Within a separate sequence, a number such as the time since some event is an input like any other.
  std::erase_if(times, [&](Index col) {
    return std::ranges::count(roles.categorical, col) > 0 ||
           !(extends_in_time || table.columns[col].has_words());
  });
  roles.clock = find_clock(table, times, sequences, extends_in_time);
  if (roles.clock) {
    std::erase(roles.inputs, roles.clock->index);
    names.find(roles.clock->name);
    if (extends_in_time && roles.clock->step == 0)
      notes.push_back(table.locate(roles.clock->index) +
                      " has uneven gaps, but each row is taken as one step");
  }
  std::erase_if(roles.inputs, [&](Index col) {
    const std::string reason = table.columns[col].is_empty()                    ? "it is empty"
                               : std::ranges::count(roles.categorical, col) > 0 ? ""
                               : extends_in_time && counts_time(table.columns[col], sequences)
                                   ? "it only counts time"
                                   : reason_to_leave_out_input(table, col, options);
    if (!reason.empty()) notes.push_back(table.locate(col) + " is left out: " + reason);
    return !reason.empty();
  });
  require(!roles.targets.empty(), "{} has no column left to be the target", table.source);
  require(!roles.inputs.empty() || options.horizon > 0,
          "{} has {} column(s), which leaves no input beside the target{}; to forecast it from its own past, "
          "give a horizon",
          table.source, table.columns.size(), notes.empty() ? "" : " (" + notes.back() + ")");
  // Later tables are matched by these names, so they must be told apart.
  for (const Index col : roles.inputs) names.find(table.columns[col].name);
  for (const Index col : roles.targets) names.find(table.columns[col].name);
  return roles;
}

ColumnRoles match_columns(const TableData& table, const Preprocessing& preprocessing, Targets targets) {
  if (!table.has_header || !preprocessing.has_names) return match_by_position(table, preprocessing, targets);
  const NameIndex names(table);
  const auto find_all = [&](const std::vector<Variable>& variables) {
    std::vector<Index> columns;
    for (const Variable& variable : variables) {
      const std::optional<Index> found = names.find(variable.name);
      if (!found) reject_unknown(table, variable.name);
      columns.push_back(*found);
    }
    return columns;
  };
  ColumnRoles roles{find_all(preprocessing.inputs), {}};
  const auto is_there = [&](const Variable& target) { return names.find(target.name).has_value(); };
  if (targets == Targets::needed ||
      (preprocessing.read_steps > 0 && std::ranges::any_of(preprocessing.targets, is_there)))
    roles.targets = find_all(preprocessing.targets);
  if (const std::optional<Index> col =
          preprocessing.clock ? names.find(preprocessing.clock->name) : std::nullopt)
    roles.clock.emplace(*preprocessing.clock).index = *col;
  if (targets == Targets::needed && preprocessing.weights)
    roles.weights = names.find(preprocessing.weights->name);
  if (preprocessing.sequence) roles.sequence = find_all({*preprocessing.sequence}).front();
  return roles;
}

}  // namespace hf
