#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hf/api/network.hpp"
#include "hf/api/table.hpp"

namespace hf {

struct ClassWeight {
  std::string name;
  double weight = 1;
};

struct NamedNumber {
  std::string name;
  double value = 0;
};

struct ModelOptions {
  /// The columns to predict, by name or by position from 1. Default: the last.
  std::vector<std::string> targets{};
  /// Columns that are neither inputs nor targets.
  std::vector<std::string> ignore{};
  /// The hidden layers' widths, or {0} for none. If this, the activation and the initialization are all left
  /// out, the first fit of a feed-forward model chooses its net (docs/plan.md). Otherwise the default is 64
  /// and 64, or for a recurrent model one layer of 32.
  std::vector<Index> hidden{};
  std::optional<Activation>
      activation{};  ///< Of the hidden layers. Default: tanh, for a net that is not chosen.
  /// Default: classification if the target is text, or whole numbers that behave like labels, and otherwise
  /// squared error.
  std::optional<Loss> loss{};
  NetworkOptions network{};

  // A recurrent model takes the rows as steps in time, in the order of a column of dates or times if it has
  // one.

  /// Makes the hidden layers recurrent. With Cell::automatic, the first fit chooses them, and a model that
  /// does not forecast may read the targets of its warm-up. Default: a forecast's layers are chosen too,
  /// unless another option describes them. Otherwise they have GRU cells if there is a `sequence` or a
  /// `horizon`.
  std::optional<Cell> cell{};
  /// A column in which rows with one value form one sequence. Default: the table is one series.
  std::optional<std::string> sequence{};
  /// Above 0, the model forecasts: at each row it has seen the targets so far, and predicts this many after
  /// them.
  Index horizon = 0;
  /// How many steps at the start of each sequence, and of each training window, are not scored. Default: a
  /// twentieth of the series but at most 50, or for a forecast at least its season, or 0 for sequences of up
  /// to 1000 rows.
  std::optional<Index> warm_up{};
  /// As in Layer, for every hidden layer. Default: as hf::rnn chooses.
  std::vector<double> time_constants{};
  bool learns_initial_state = false;

  /// Columns whose values are categories or classes, even if they are numbers, dates or very many. Other
  /// columns of text are categories anyway.
  std::vector<std::string> categorical{};
  /// Columns of categories in which every different text is a category of its own. Elsewhere letter case does
  /// not count, and a mark such as NA is a missing cell.
  std::vector<std::string> verbatim{};
  /// Columns in which every number counts. Elsewhere one that lies far from all others, such as the code
  /// -9999, is a missing cell.
  std::vector<std::string> literal{};

  // For feed-forward models.

  /// A column that says how much each row counts, with numbers of 0 or more. Only their ratios matter.
  std::optional<std::string> weights{};
  /// For a classifier: factors on the weights of those classes' rows.
  std::vector<ClassWeight> class_weights{};
  /// For a classifier: makes all classes count equally in training, however many rows each has.
  bool balances_classes = false;

  /// For a recurrent model that does not forecast: whether each target is the running sum of what the net
  /// answers, as a position is of a speed. Default: the data decides under Cell::automatic, and otherwise no.
  std::optional<bool> integrates{};
};

/// One target's RMSE in its own units or, for classes, its accuracy.
struct TargetScore {
  std::string name;
  double model = 0;
  double trivial = 0;  ///< Of always giving the trivial answer.
  /// "the mean" of the training rows, "the commonest class" or, for a forecast, an earlier value.
  std::string trivial_answer{};
};

struct Metrics {
  Index rows = 0;                ///< Of a series, only those that are scored.
  double loss = 0;               ///< What training lowers, so in standardised units, without weight decay.
  std::optional<double> rmse{};  ///< In the targets' own units, pooled over targets.
  std::optional<double> accuracy{};  ///< From 0 to 1. A classifier has this instead of rmse.
  std::vector<TargetScore> targets{};
};

/// A forecast, or a feed-forward model of quantities, has error bars once it is fitted. Their columns come
/// last.
struct PredictOptions {
  /// Above 0 and below 1: adds NAME.low and NAME.high, between which that share of the targets should lie.
  std::optional<double> interval{};
  /// Adds NAME.std, the standard deviation of the prediction's error.
  bool has_deviation = false;
  /// For a forecast: answers with a row for each step after the end of each sequence. It has the sequence,
  /// the step's time or else its number "ahead", and each target with its interval, which is then 0.9 by
  /// default.
  bool is_future = false;
  /// For a solution of equations: adds a column for each of these expressions, such as "u_x" or
  /// "laplacian(u)".
  std::vector<std::string> derivatives{};
};

/// A column that a model reads.
struct ModelInput {
  std::string name;
  /// If it holds categories: each with the number that stands for it in an exported model. That is the label
  /// itself if all labels are different numbers, and otherwise its position from 0.
  std::vector<NamedNumber> categories{};
};

struct ErrorBars;
struct Preprocessing;

/// A network together with what turns a table's raw columns into its inputs, and its outputs into answers.
/// A table's columns are matched by name if both it and the training table have names, and else by position.
class Model {
 public:
  /// An untrained model that suits the table: its columns, their scales and the task. Train it with hf::fit.
  Model(const BackendHandle& backend, const Table& table, const ModelOptions& options = {});

  /// A fit that chooses the net replaces it.
  Network& network() { return network_; }
  const Network& network() const { return network_; }

  /// A row for each row of the table, which need not have the targets. The predicted columns come first, in
  /// the targets' own units or classes, and then each class's probability. A forecasting model needs the
  /// targets, and answers in the columns NAME+1, NAME+2 and so on, in the order of time, so that its last row
  /// looks beyond the table.
  Table predict(const Table& table, PredictOptions options = {}) const;

  Metrics evaluate(const Table& table) const;

  /// In the order of the training table.
  std::vector<ModelInput> inputs() const;
  /// The names of the predicted quantities or, for a classifier, of its probabilities, as `predict` has them.
  std::vector<std::string> outputs() const;

  /// The derivatives of those outputs by those inputs, in the table's units, and stacked as by
  /// Network::jacobian. Those by a category or a missing cell are 0, and a date counts in days. Throws
  /// InputError for a forecast.
  Matrix jacobian(const Table& table) const;

  /// Of a recurrent model, as in ModelOptions.
  Index warm_up() const;
  void set_warm_up(Index steps);

  /// Whether its network takes the raw numbers, as that of a bare network's file does.
  bool is_bare() const;

  /// Of a solution of equations: its unknown constants, as they were found.
  const std::vector<NamedNumber>& unknowns() const;

  /// A few lines on the task, the columns and the net.
  std::string describe() const;

 private:
  friend struct ModelAccess;
  Model(std::shared_ptr<const Preprocessing> preprocessing, Network network)
      : preprocessing_(std::move(preprocessing)), network_(std::move(network)) {}

  std::shared_ptr<const Preprocessing> preprocessing_;
  Network network_;
  std::shared_ptr<const ErrorBars> error_bars_;
};

}  // namespace hf
