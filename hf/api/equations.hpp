#pragma once

// Differential equations, inverse problems and known gradients (docs/equations.md).

#include <filesystem>
#include <functional>

#include "hf/api/derivative_check.hpp"
#include "hf/api/model.hpp"
#include "hf/api/problem.hpp"
#include "hf/api/summary.hpp"
#include "hf/api/table_file.hpp"

namespace hf {

/// A number, or an expression such as "2 * pi".
struct ExpressionText {
  ExpressionText(double number);
  ExpressionText(int number) : ExpressionText(static_cast<double>(number)) {}
  ExpressionText(const char* expression) : text(expression) {}
  ExpressionText(std::string expression) : text(std::move(expression)) {}

  std::string text;
};

/// One side of the box.
struct Axis {
  std::string variable;
  ExpressionText low, high;
};

struct Definition {
  std::string name;
  ExpressionText value;
};

/// The places where a variable has one of those values.
struct Faces {
  std::string variable;
  std::vector<ExpressionText> values;
};

/// It holds inside the domain, unless it has faces or points.
struct Condition {
  std::string equation;           ///< Such as "u_t = k * u_xx".
  std::vector<Faces> at{};        ///< It holds on each of these faces.
  std::optional<Table> points{};  ///< It has a column for each variable. Its other columns are names too.
  std::string where{};            ///< An inequality that limits the condition to a part of its place.
};

struct Equations {
  std::vector<std::string> fields;
  std::vector<Axis> domain;
  std::vector<Condition> conditions;
  std::vector<std::string> periodic{};  ///< The variables in which the fields repeat.
  std::string inside{};                 ///< An inequality that cuts the domain out of the box.
  /// Names for numbers or for any expressions. Each may use those before it.
  std::vector<Definition> constants{};
  /// What the measurements are to determine, with a first guess. A name such as "k(x)" is an unknown field.
  std::vector<Definition> unknowns{};
};

/// Reads a TOML file, and the tables that it names. Throws an InputError that gives the place of any fault.
/// `table_paths` gets the paths of those tables.
Equations read_equations(const std::filesystem::path& path, const ReadOptions& reading = {},
                         std::vector<std::filesystem::path>* table_paths = nullptr);

struct SolveOptions {
  /// The run ends once the relative residuals on fresh points are this small. Default: from 1e-8 for the
  /// smallest net to 1e-4 for large ones or, if there is a limit on the updates or the seconds, 0.
  std::optional<double> tolerance{};
  std::optional<Index>
      max_updates{};  ///< Counted over the whole run. Default: 1000 unless there is a limit on the seconds.
  std::optional<double> max_seconds{};
  std::uint64_t seed = 0;

  std::vector<Index> hidden{};             ///< The hidden layers' widths. Default: a small net that grows.
  std::optional<Activation> activation{};  ///< Default: chosen by a short trial.
  std::optional<Index> points{};           ///< Beside those of tables. Default: from the net's size.

  /// Called after each update. `best_model()` gives the best model so far, from which the run can be resumed.
  std::function<Next(const Update& update, const std::function<Model()>& best_model)> callback{};
  /// Optional: a model from an earlier call with the same equations and options, whose run then goes on.
  const Model* resumed = nullptr;
};

/// How well one condition holds, on points that the net was not trained on.
struct ConditionResidual {
  std::string equation;
  std::string place;    ///< Such as "inside", or "at x = 0 or x = 1".
  double rms = 0;       ///< Of the difference between its two sides.
  double relative = 0;  ///< The same, over the size of its terms.
  /// False if it has too few points to spare any. The figures are then those of its own points.
  bool is_on_fresh_points = true;
  bool is_met = false;
  /// Whether it is a table that the solution misses. Only you can tell whether `rms` is the noise of its
  /// numbers.
  bool may_be_noise = false;
};

struct Solution {
  Model model;  ///< It predicts the fields from the variables.
  Summary summary;
  std::vector<ConditionResidual> conditions;
  bool is_solved = false;  ///< Whether every condition is met.
};

/// Trains a net in float64 until it meets the conditions.
Solution solve(const BackendHandle& backend, const Equations& equations, const SolveOptions& options = {});

/// The first net of a solve, and its residuals at the first points.
struct Collocation {
  Model model;
  /// Its parameters are the net's flat vector, and then each unknown constant's change from its first guess,
  /// over the size of that guess.
  LeastSquares problem;
  std::vector<double> parameters;
};

/// The residuals are not weighted, and are in the order of the conditions.
Collocation collocate(const BackendHandle& backend, const Equations& equations,
                      const SolveOptions& options = {});

/// Checks the derivatives of that problem.
DerivativeCheck check_derivatives(const BackendHandle& backend, const Equations& equations,
                                  const SolveOptions& options = {});

}  // namespace hf
