#include "hf/model/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "hf/core/backend_access.hpp"
#include "hf/core/require.hpp"
#include "hf/core/tensor.hpp"
#include "hf/model/series.hpp"
#include "hf/model/text.hpp"
#include "hf/model/time_column.hpp"

namespace hf {
namespace {

/// Fills one column of `encoded`, with NaN for missing cells.
void encode_column(const TableData& table, Index col, const Variable& variable, DType dtype, Matrix& encoded,
                   Index slot) {
  const Column& column = table.columns[col];
  std::unordered_map<std::string_view, double> positions;
  for (const std::string& name : variable.classes)
    positions.emplace(name, static_cast<double>(&name - variable.classes.data()));
  if (positions.empty()) require_numbers(table, col);
  for (Index row = 0; row < table.rows(); ++row) {
    double& cell = encoded(row, slot);
    if (column.is_missing(row)) {
      cell = column.numbers[row];
    } else if (positions.empty()) {
      cell = variable.standardise(column.numbers[row]);
      if (std::abs(cell) <= largest_finite(dtype)) continue;
      reject("{}: {} is too far from the training data for {}", table.locate(row, col), column.numbers[row],
             to_string(dtype));
    } else if (const auto found = positions.find(column.text(row)); found != positions.end()) {
      cell = found->second;
    } else {
      reject("{}: '{}' is not among the model's classes: {}", table.locate(row, col), column.text(row),
             short_list(variable.classes));
    }
  }
}

Matrix encode_columns(const Model& model, const TableData& table, const std::vector<Index>& columns,
                      const std::vector<Variable>& variables, std::string_view fate_of_missing) {
  Matrix encoded(table.rows(), std::ssize(columns));
  std::vector<std::string> gaps;
  for (Index slot = 0; slot < encoded.cols(); ++slot) {
    encode_column(table, columns[slot], variables[slot], model.network().dtype(), encoded, slot);
    Index missing = 0;
    for (Index row = 0; row < table.rows(); ++row)
      missing += table.columns[columns[slot]].is_missing(row) ? 1 : 0;
    if (missing > 0) gaps.push_back(fmt::format("{} in {}", missing, variables[slot].name));
  }
  if (!gaps.empty()) {
    BackendAccess::log(model.network().backend(),
                       fmt::format("{}: missing {}: {}", table.source, fate_of_missing, short_list(gaps)));
  }
  return encoded;
}

/// A softmax has an output for each class of the one target. A logistic output is the second class's chance.
class Classifier {
 public:
  Classifier(const Model& model, const Matrix& predictions)
      : predictions_(predictions), is_softmax_(model.network().architecture().loss == softmax_loss()) {}

  double probability(Index row, Index target, Index position) const {
    if (is_softmax_) return predictions_(row, position);
    return position == 1 ? predictions_(row, target) : 1 - predictions_(row, target);
  }

  Index most_likely(Index row, Index target) const {
    if (!is_softmax_) return predictions_(row, target) > 0.5 ? 1 : 0;
    const double* first = predictions_.data() + row * predictions_.cols();
    return std::max_element(first, first + predictions_.cols()) - first;
  }

 private:
  const Matrix& predictions_;
  bool is_softmax_;
};

}  // namespace

void require_numbers(const TableData& table, Index col) {
  const Column& column = table.columns[col];
  for (Index row = 0; row < table.rows(); ++row) {
    if (std::isinf(column.numbers[row])) reject("{}: the value is infinite", table.locate(row, col));
    if (!column.is_word(row)) continue;
    reject(
        "{}: '{}' is not a number; write numbers like -1234.5, leave a missing one empty, or ignore the "
        "column",
        table.locate(row, col), column.words[row].substr(0, 60));
  }
}

Encoded encode(const Model& model, const TableData& table, Targets targets) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const ColumnRoles roles =
      match_columns(table, preprocessing, preprocessing.horizon > 0 ? Targets::needed : targets);
  Encoded data{
      encode_columns(model, table, roles.inputs, preprocessing.inputs, "inputs get the training mean"),
      encode_columns(model, table, roles.targets, preprocessing.targets,
                     preprocessing.horizon > 0 ? "targets are not scored, and as inputs repeat the last one"
                                               : "targets are not scored"),
      Matrix(table.rows(), std::ssize(roles.targets))};
  for (Index row = 0; row < table.rows(); ++row) {
    for (Index k = 0; k < data.targets.cols(); ++k)
      data.raw_targets(row, k) = table.columns[roles.targets[k]].numbers[row];
  }
  const auto is_nan = [](double x) { return std::isnan(x); };
  const auto is_unusable = [&] {
    return targets == Targets::needed && std::ranges::all_of(data.targets, is_nan);
  };
  require(!is_unusable(), "{}: every target is missing", table.source);
  if (is_recurrent(model.network())) {
    data.sequences = find_sequences(table, roles.sequence);
    require_time_order(table, data.sequences);
    arrange_in_time(preprocessing, data);
    require(!is_unusable(), "{}: no sequence has a target {}after the warm-up of {} steps", table.source,
            preprocessing.horizon > 0 ? "to forecast " : "", preprocessing.warm_up);
  }
  std::ranges::replace_if(data.inputs, is_nan, 0);
  return data;
}

TableData decode(const Model& model, const Matrix& predictions) {
  const std::vector<Variable> targets = ModelAccess::preprocessing(model).answers();
  const Classifier classifier(model, predictions);
  TableData answers{.source = "the predictions", .has_header = true, .columns = {}, .lines = {}};
  const auto add_column = [&](const std::string& name, auto add_cell) {
    Column& column = answers.columns.emplace_back(Column::named(name, std::ssize(answers.columns)));
    for (Index row = 0; row < predictions.rows(); ++row) add_cell(column, row);
  };
  for (Index k = 0; k < std::ssize(targets); ++k) {
    add_column(targets[k].name, [&](Column& column, Index row) {
      if (targets[k].classes.empty())
        return column.numbers.push_back(targets[k].restore(predictions(row, k)));
      column.add_cell(targets[k].classes[classifier.most_likely(row, k)]);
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

Metrics measure(const Model& model, const Encoded& data) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const std::vector<Variable> answers = preprocessing.answers();
  const Matrix predictions = predict_rows(model.network(), data);
  const Classifier classifier(model, predictions);
  double scored = 0, correct = 0, error_norm = 0;
  for (Index row = 0; row < predictions.rows(); ++row) {
    for (Index k = 0; k < data.targets.cols(); ++k) {
      const double target = data.targets(row, k);
      if (std::isnan(target)) continue;
      ++scored;
      if (preprocessing.is_classification()) {
        correct += classifier.most_likely(row, k) == static_cast<Index>(target) ? 1 : 0;
      } else {
        error_norm =
            std::hypot(error_norm, answers[k].restore(predictions(row, k)) - data.raw_targets(row, k));
      }
    }
  }
  Metrics metrics{.rows = data.sequences.empty() ? predictions.rows() : std::ssize(data.rows_with_a_target()),
                  .loss = mean_row_loss(model.network(), data)};
  if (preprocessing.is_classification()) {
    metrics.accuracy = correct / scored;
  } else {
    metrics.rmse = error_norm / std::sqrt(scored);
  }
  return metrics;
}

}  // namespace hf
