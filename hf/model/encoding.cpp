#include "hf/model/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"
#include "hf/model/classifier.hpp"
#include "hf/model/series.hpp"
#include "hf/model/time_column.hpp"

namespace hf {
namespace {

/// Whether the label is still the same as a number, which 007, 1.10 and NA are not.
bool is_plain_number(const std::string& label) {
  const std::optional<double> number = parse_cell(label);
  return number && std::isfinite(*number) && number_as_text(*number) == label;
}

}  // namespace

Encoded encode(const Model& model, const TableData& table, Targets targets, Notices notices) {
  const bool in_time = is_recurrent(model.network());
  if (in_time && table.has_filed_columns())
    return encode(model, table.loaded(for_recurrent_model), targets, notices);
  const Encoder encoder(model, table, targets, notices);
  require_host_memory(
      static_cast<double>(table.rows()) * static_cast<double>(encoder.input_cols()) * sizeof(double),
      "encoding " + table.source, "use fewer rows, or leave out a column with many categories");
  Encoded data = encoder.encode(Interval{0, table.rows()}.numbers());
  if (!in_time) return data;
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  data.sequences = find_sequences(table, encoder.sequence_column());
  require_time_order(table, data.sequences);
  arrange_in_time(preprocessing, data);
  const auto is_nan = [](double x) { return std::isnan(x); };
  require(targets == Targets::unneeded || !std::ranges::all_of(data.targets, is_nan),
          "{}: no sequence has a target {}after the warm-up of {} steps", table.source,
          preprocessing.horizon > 0 ? "to forecast " : "", preprocessing.warm_up);
  std::ranges::replace_if(data.inputs, is_nan, 0);
  return data;
}

TableData decode(const Model& model, const Matrix& predictions) {
  const std::vector<Variable> targets = ModelAccess::preprocessing(model).answers();
  const Classifier classifier(model, predictions);
  TableData answers{.source = "the predictions", .has_header = true};
  const auto add_column = [&](const std::string& name, auto add_cell) {
    Column& column = answers.columns.emplace_back(Column::named(name, std::ssize(answers.columns)));
    for (Index row = 0; row < predictions.rows(); ++row) add_cell(column, row);
  };
  for (Index k = 0; k < std::ssize(targets); ++k) {
    const bool are_numbers = std::ranges::all_of(targets[k].classes, is_plain_number);
    add_column(targets[k].name, [&](Column& column, Index row) {
      if (targets[k].classes.empty())
        return column.numbers.push_back(targets[k].restore(predictions(row, k)));
      const std::string& label = targets[k].classes[classifier.most_likely(row, k)];
      are_numbers ? column.add_cell(label) : column.add_word(label);
    });
  }
  for (Index k = 0; k < std::ssize(targets); ++k) {
    for (Index position = 0; position < std::ssize(targets[k].classes); ++position) {
      add_column(fmt::format("p({}={})", targets[k].name, targets[k].classes[position]),
                 [&](Column& column, Index row) {
                   column.numbers.push_back(classifier.probability(row, k, position));
                 });
    }
  }
  return answers;
}

}  // namespace hf
