#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "hf/api/matrix.hpp"
#include "hf/core/base/selection.hpp"
#include "hf/model/columns.hpp"

namespace hf {

Matrix select_rows(const Matrix& all, const RowList& rows);

/// A table as a net's numbers.
struct Encoded {
  Matrix inputs;       ///< Standardised, with a missing cell at the training mean.
  Matrix targets;      ///< Standardised, or positions among the classes. NaN where missing or not scored.
  Matrix raw_targets;  ///< As in the table, for errors in its own units.
  std::vector<RowList> sequences{};  ///< For a recurrent net.
  // Each is one column, or has none if all are 1. The second includes the weight of the row's class.
  Matrix row_weights{}, training_weights{};
  // For a recurrent net, where they apply.
  /// What the outputs are added to: a baseline's forecasts, or an integrator's standardised targets.
  Matrix anchors{};
  Matrix spreads{};          ///< Of a baseline's errors, which are the units of the outputs.
  Matrix observed{};         ///< The targets, with those of the warm-up, for a net that reads these.
  Matrix trivial_answers{};  ///< The naive forecasts, in the table's units.
  std::multimap<Index, Index> repeats{};  ///< As in Steps.

  double row_weight(Index row) const { return row_weights.cols() > 0 ? row_weights(row, 0) : 1; }
  double training_weight(Index row) const {
    return training_weights.cols() > 0 ? training_weights(row, 0) : 1;
  }
  /// Gives both their column, if they have none.
  void add_weights();
  /// Without the sequences and the weights.
  Encoded select(const RowList& rows) const;
  RowList rows_with_a_target() const;
};

enum class Notices { logged, none };

/// Turns any rows of a table into a net's numbers. The model and the table must outlive it.
class Encoder {
 public:
  /// Checks every cell, so that encoding cannot fail. Tells the model's log what the reader skipped, and
  /// which cells are missing or unseen.
  Encoder(const Model& model, const TableData& table, Targets targets, Notices notices = Notices::logged);

  Index rows() const { return table_.rows(); }
  Index input_cols() const { return input_cols_; }
  Index target_cols() const { return std::ssize(targets_); }
  const ColumnRoles& roles() const { return roles_; }

  /// Without sequences. Any thread may call it.
  Encoded encode(std::span<const Index> rows) const;
  /// For each of those rows, the derivative of each of the net's inputs by the cell that it is made from.
  Matrix slopes(std::span<const Index> rows) const;
  /// Intervals of that many rows, each of which takes a few megabytes to encode and predict.
  std::vector<Interval> blocks(Interval rows) const;

  /// Without those whose weight is 0.
  Selection rows_with_a_target() const;
  /// Throws InputError if the model has a column of weights, and the table lacks it.
  void require_weights() const;
  /// Tells the model's log, unless notices are off.
  void log(const std::string& message) const;
  /// A few words that differ for different tables, all but surely.
  std::string digest() const;

 private:
  struct Coded {
    const Variable& variable;
    Index col;
    ClassIndex classes;
    std::unordered_map<double, std::optional<Index>> class_of_number{};  ///< It saves writing each as text.
    Index missing = 0;
    double checksum = 0;
    ColumnFacts facts{};  ///< Of numbers or dates.
  };

  void check_all(const std::vector<Variable>& variables, const std::vector<Index>& cols,
                 std::vector<Coded>& all, std::string_view fate_of_missing);
  void check_numbers(Coded& coded) const;
  ColumnFacts check_dates(const Coded& coded) const;
  void check_classes(Coded& coded) const;
  void note_far_inputs() const;
  /// What a cell of numbers or dates counts as, or NaN.
  double value_in(const Coded& coded, Index row, double number) const;
  /// Nothing if the cell is missing or unseen.
  std::optional<Index> class_in(const Coded& coded, Index row, double number) const;
  void weigh(std::span<const Index> rows, Encoded& encoded) const;
  void encode_block(std::span<const Index> rows, Index first, Encoded& encoded) const;

  const Model& model_;
  const Preprocessing& preprocessing_;
  const TableData& table_;
  Notices notices_;
  ColumnRoles roles_;
  Index input_cols_;
  std::vector<Coded> inputs_, targets_;
};

/// The table that Model::predict describes, from the net's predictions.
TableData decode(const Model& model, const Matrix& predictions);

}  // namespace hf
