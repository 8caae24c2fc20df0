#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "hf/api/model.hpp"
#include "hf/model/series/baseline.hpp"
#include "hf/model/series/clock.hpp"

namespace hf {

/// A further input that is made from a column's number x. The net gets (of(x) - mean) / scale.
struct Feature {
  enum class Kind {
    missing,  ///< 1 if the cell is missing, and else 0. The other kinds then give the net 0.
    asinh,    ///< asinh(x / constant)
    sine,     ///< sin(2 pi x / constant)
    cosine,
    weekday,  ///< 1 if the date x falls on that day of the week, from 0 for Monday, and else 0.
  };

  Kind kind = Kind::missing;
  double constant = 0;
  double mean = 0, scale = 1;

  double of(double x) const;
  double input_for(double x) const {
    return std::isnan(x) && kind != Kind::missing ? 0 : (of(x) - mean) / scale;
  }
  /// The derivative of input_for.
  double slope_at(double x) const;
};

/// A column of the training table, and how it becomes numbers for the net.
struct Variable {
  std::string name;
  Index index = 0;  ///< In the training table, from 0.
  double mean = 0;
  double scale = 1;  ///< 0 if the column is constant: it then teaches nothing, and the net always gets 0.
  /// A target's classes, of which the net gets a position, or an input's categories.
  std::vector<std::string> classes{};
  /// Of each category in the training rows. The net has an input for each, which is 1 or 0 less this share.
  std::vector<double> shares{};
  bool omits_rare_categories = false;
  std::vector<double> class_weights{};  ///< Optional, for a target.

  /// Makes it a column of dates, as parse_date reads them. Its numbers are then their days.
  std::optional<std::string> date_format{};
  std::vector<double> missing_codes{};      ///< Numbers that count as missing.
  double low = -INFINITY, high = INFINITY;  ///< The range of the training rows, if it is known.
  /// Whether a number beyond that range only grows as its logarithm does, which suits a heavy tail.
  bool is_clipped = false;
  std::vector<Feature> features{};  ///< They follow its own inputs.

  Index own_width() const { return std::max<Index>(std::ssize(classes), 1); }
  Index input_width() const { return own_width() + std::ssize(features); }

  double unless_code(double value) const {
    return std::ranges::count(missing_codes, value) > 0 ? NAN : value;
  }
  double standardise(double value) const;
  /// The derivative of standardise, or 0 for a missing value.
  double slope_at(double value) const;
  double restore(double output) const { return mean + scale * output; }
};

/// Finds a class by its name, or else in any letter case, or else in any spelling, since spreadsheets turn
/// true into TRUE and 007 into 7. A looser match only counts if it fits one class alone.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& classes);
  /// The class of a cell whose number is at hand. A mark of a missing cell only has one of just that name.
  std::optional<Index> find(const Column& column, Index row, double number) const;
  static std::string loosely_folded(const std::string& name);

 private:
  std::unordered_map<std::string, Index> exact_, in_any_case_, in_any_spelling_;
};

/// A target that is a running sum. The net answers (its standardised value's change - mean) / scale.
struct Integrator {
  Index target = 0;
  double mean = 0, scale = 1;
  double start = 0;  ///< Of the sum, if the warm-up shows no target.
};

/// A further input of the net, which is one of its encoded inputs from that many steps before.
struct Delay {
  Index input = 0, steps = 0;
};

struct Preprocessing {
  std::vector<Variable> inputs;
  std::vector<Variable> targets;
  Index table_columns = 0;
  bool has_names = false;
  // For recurrent models, as in ModelOptions.
  std::optional<Variable> sequence{};
  Index horizon = 0;
  Index warm_up = 0;
  bool has_decimal_commas = false;
  /// The column of the rows' weights. Its scale is their mean in training.
  std::optional<Variable> weights{};
  bool is_identity = false;  ///< Whether it only stands in for a net that was not made from a table.

  std::optional<Clock> clock{};
  std::vector<Baseline> baselines{};  ///< For each target of a forecast, unless it is of format 1.
  // For a recurrent model that does not forecast.
  /// For how many steps the net reads the targets. That is the warm-up of its training, since it would go
  /// astray in a longer one.
  Index read_steps = 0;
  Index memory = 0;  ///< Of its system, in steps.
  std::vector<Integrator> integrators{};
  std::vector<Delay> delays{};
  // For a solution of equations.
  std::vector<std::string> equations{};  ///< Each with its place.
  std::vector<NamedNumber> unknowns{};

  bool is_classification() const { return !targets.front().classes.empty(); }

  /// A softmax has an output for each class. Everything else has one for each target.
  Index outputs(const Loss& loss) const {
    return loss == softmax_loss() ? std::ssize(targets.front().classes)
                                  : std::ssize(targets) * std::max<Index>(horizon, 1);
  }

  /// After the inputs and their delays, a net may get some numbers that are made from each target.
  Index net_inputs() const {
    const Index of_target = !baselines.empty() ? BaselineRun::signal_count
                            : horizon > 0      ? 1
                            : read_steps > 0   ? 2
                                               : 0;
    return encoded_inputs() + std::ssize(delays) + of_target * std::ssize(targets);
  }
  Index encoded_inputs() const;

  /// The trivial model answers the target that many steps earlier or, with 0, its mean.
  Index naive_lag(Index target) const {
    return !baselines.empty() ? baselines[target].naive_lag : horizon > 0 ? 1 : 0;
  }

  bool fits(const Architecture& architecture) const;

  /// What the net predicts: the targets or, in a forecast, each target at each step ahead.
  std::vector<Variable> answers() const;
};

/// The preprocessing that changes nothing, for a net that was not made from a table.
Preprocessing identity_preprocessing(const Architecture& architecture);

/// The library's way into a Model.
struct ModelAccess {
  /// Throws InputError if the model's network has been replaced by one that does not fit.
  static const Preprocessing& preprocessing(const Model& model);

  /// Null unless the model has error bars for its present weights.
  static const ErrorBars* error_bars(const Model& model);
  static void set_error_bars(Model& model, std::optional<ErrorBars>&& bars);

  static Model assemble(Preprocessing preprocessing, Network network) {
    return {std::make_shared<const Preprocessing>(std::move(preprocessing)), std::move(network)};
  }
};

}  // namespace hf
