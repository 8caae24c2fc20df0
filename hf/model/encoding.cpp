#include "hf/model/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend_access.hpp"
#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"
#include "hf/core/tensor.hpp"
#include "hf/model/column_kind.hpp"
#include "hf/model/series.hpp"
#include "hf/model/text.hpp"
#include "hf/model/time_column.hpp"

namespace hf {
namespace {

/// Turns some columns of a table into a net's numbers, and reports what it could not use.
class ColumnEncoder {
 public:
  ColumnEncoder(const Model& model, const TableData& table, Notices notices)
      : model_(model), table_(table), notices_(notices) {
    for (const std::string& note : table.notes) log(note);
  }

  Matrix inputs(const std::vector<Index>& columns) {
    const Preprocessing& preprocessing = ModelAccess::preprocessing(model_);
    require_host_memory(static_cast<double>(table_.rows()) *
                            static_cast<double>(preprocessing.encoded_inputs()) * sizeof(double),
                        "encoding " + table_.source,
                        "use fewer rows, or leave out a column with many categories");
    Matrix encoded(table_.rows(), preprocessing.encoded_inputs());
    for (Index slot = 0, k = 0; const Variable& variable : preprocessing.inputs) {
      const Index col = columns[k++];
      variable.classes.empty() ? add_numbers(col, variable, encoded, slot)
                               : add_categories(col, variable, encoded, slot);
      slot += variable.input_width();
    }
    report_missing(columns, preprocessing.inputs, "inputs get the training mean");
    return encoded;
  }

  Matrix targets(const std::vector<Index>& columns) {
    const Preprocessing& preprocessing = ModelAccess::preprocessing(model_);
    Matrix encoded(table_.rows(), std::ssize(columns));
    for (Index k = 0; k < encoded.cols(); ++k) {
      const Variable& variable = preprocessing.targets[k];
      variable.classes.empty() ? add_numbers(columns[k], variable, encoded, k)
                               : add_classes(columns[k], variable, encoded, k);
    }
    report_missing(columns, preprocessing.targets,
                   preprocessing.horizon > 0 ? "targets are not scored, and as inputs repeat the last one"
                                             : "targets are not scored");
    return encoded;
  }

 private:
  void log(const std::string& message) const {
    if (notices_ == Notices::logged) BackendAccess::log(model_.network().backend(), message);
  }

  /// A missing cell stays NaN.
  void add_numbers(Index col, const Variable& variable, Matrix& encoded, Index slot) const {
    require_numbers(table_, col);
    const DType dtype = model_.network().dtype();
    for (Index row = 0; const double value : table_.columns[col].numbers) {
      encoded(row, slot) = std::isnan(value) ? value : variable.standardise(value);
      if (std::abs(encoded(row, slot)) > largest_finite(dtype))
        reject("{}: {} is too far from the training data for {}", table_.locate(row, col), value,
               to_string(dtype));
      ++row;
    }
  }

  void add_classes(Index col, const Variable& variable, Matrix& encoded, Index slot) const {
    const Column& column = table_.columns[col];
    const ClassIndex positions(variable.classes);
    for (Index row = 0; row < table_.rows(); ++row) {
      const std::optional<Index> position = positions.find(column.text(row));
      if (!position && !column.is_missing(row)) {
        reject("{}: '{}' is not among the model's classes: {}", table_.locate(row, col),
               excerpt(column.text(row)), short_list(variable.classes));
      }
      encoded(row, slot) = position ? static_cast<double>(*position) : NAN;
    }
  }

  /// A missing or unseen category leaves zeros, which are the training mean.
  void add_categories(Index col, const Variable& variable, Matrix& encoded, Index slot) const {
    const Column& column = table_.columns[col];
    const ClassIndex positions(variable.classes);
    RowList unseen;
    for (Index row = 0; row < table_.rows(); ++row) {
      if (column.is_missing(row)) continue;
      if (const std::optional<Index> position = positions.find(column.text(row))) {
        std::ranges::transform(variable.shares, &encoded(row, slot), std::negate());
        encoded(row, slot + *position) += 1;
      } else {
        unseen.push_back(row);
      }
    }
    if (unseen.empty()) return;
    log(
        fmt::format("{}: the category '{}' was not in the training data; it counts as missing, as do all "
                    "unseen ones ({} row{})",
                    table_.locate(unseen.front(), col), excerpt(column.text(unseen.front())), unseen.size(),
                    unseen.size() == 1 ? "" : "s"));
  }

  void report_missing(const std::vector<Index>& columns, const std::vector<Variable>& variables,
                      std::string_view fate) const {
    std::vector<std::string> gaps;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      Index missing = 0;
      for (Index row = 0; row < table_.rows(); ++row)
        missing += table_.columns[columns[k]].is_missing(row) ? 1 : 0;
      if (missing > 0) gaps.push_back(fmt::format("{} in {}", missing, variables[k].name));
    }
    if (!gaps.empty()) log(fmt::format("{}: missing {}: {}", table_.source, fate, short_list(gaps)));
  }

  const Model& model_;
  const TableData& table_;
  Notices notices_;
};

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

/// Whether the label is still the same as a number, which 007, 1.10 and NA are not.
bool is_plain_number(const std::string& label) {
  const std::optional<double> number = parse_cell(label);
  return number && std::isfinite(*number) && number_as_text(*number) == label;
}

}  // namespace

Encoded encode(const Model& model, const TableData& table, Targets targets, Notices notices) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const ColumnRoles roles =
      match_columns(table, preprocessing, preprocessing.horizon > 0 ? Targets::needed : targets);
  ColumnEncoder encoder(model, table, notices);
  Encoded data{encoder.inputs(roles.inputs), encoder.targets(roles.targets),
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
