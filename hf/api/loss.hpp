#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "hf/api/matrix.hpp"

namespace hf {

struct LossRule;

/// What a loss of your own gives for many rows of outputs.
struct LossValues {
  Matrix values{};      ///< One column.
  Matrix gradients{};   ///< Like the outputs.
  Matrix curvatures{};  ///< A square matrix for each row, on top of one another.
};

using BatchLoss = std::function<LossValues(const Matrix& outputs, const Matrix& targets)>;

/// How outputs are scored against targets: summed over outputs, and averaged over cases. A NaN target adds
/// nothing. The default is squared error.
class Loss {
 public:
  Loss() = default;

  /// "squared", "softmax", "logistic", "huber" or "absolute". Throws InputError for any other.
  static Loss named(std::string_view name);

  std::string_view name() const;
  /// Empty for any other loss than Huber's.
  std::optional<double> huber_delta() const;
  /// Empty for a built-in.
  const BatchLoss& custom_function() const;

  /// Custom losses are told apart by their names alone.
  bool operator==(const Loss& other) const;

 private:
  friend const LossRule& rule_of(const Loss& loss);
  friend Loss loss_with(LossRule rule);

  std::shared_ptr<const LossRule> rule_;
};

/// (output - target)^2 / 2
inline Loss squared_loss() { return {}; }

/// Cross-entropy of a softmax over the outputs. Targets are one column of class numbers, in which
/// hf::ignore_label or NaN marks a missing one, or else a column of probabilities for each class.
inline Loss softmax_loss() { return Loss::named("softmax"); }

/// Cross-entropy of a logistic function on each output. Targets are from 0 to 1.
inline Loss logistic_loss() { return Loss::named("logistic"); }

/// Squared error up to an error of `delta`, and beyond it delta (|error| - delta / 2), so that outliers pull
/// less.
Loss huber_loss(double delta = 1);

/// |output - target|
inline Loss absolute_loss() { return Loss::named("absolute"); }

// Your own functions run on the host, on the calling thread, and never inside CG. Training leaves out any
// negative part of their curvature. A saved net holds the name, and needs the function again when it is
// loaded.

/// One output's loss, and its first two derivatives by that output.
struct LossValue {
  double value = 0;
  double gradient = 0;
  double curvature = 0;
};

/// It is not called for a missing target.
using OutputLoss = std::function<LossValue(double output, double target)>;

/// Returns one row's loss, and writes its gradient and its Hessian by the outputs, which start as zeros. It
/// is not called for a row whose targets are all missing, but some may be NaN.
using RowLoss = std::function<double(std::span<const double> outputs, std::span<const double> targets,
                                     std::span<double> gradient, Matrix& curvature)>;

Loss custom_loss(std::string name, OutputLoss function);
/// `target_count` is the number of targets in a row, which may be 0. Default: one for each output.
Loss custom_loss(std::string name, RowLoss function, std::optional<Index> target_count = {});

/// The same two kinds, for a function that takes many at once. The first gets the outputs that are scored as
/// one column, and the second gets the rows that are scored.
Loss batch_loss(std::string name, BatchLoss function);
Loss batch_row_loss(std::string name, BatchLoss function, std::optional<Index> target_count = {});

}  // namespace hf
