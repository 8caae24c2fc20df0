#pragma once

#include "hf/api/equations.hpp"
#include "hf/equation/parser.hpp"

namespace hf {

/// A variable's range. The net sees it as -1 to 1 or, if it is periodic, as a point on a circle.
struct Side {
  double centre = 0, half_width = 1;
  bool is_periodic = false;
};

struct Face {
  int variable = 0;
  double value = 0;
};

/// A condition, checked and parsed.
struct Requirement {
  std::string equation, place;
  Expression residual = 0;
  Expression region = 0;  ///< A point counts where this is above 0.
  std::vector<Face> faces{};
  Matrix
      table{};  ///< The variables, and then the columns that the equation names. No rows if it has no table.

  bool has_table() const { return table.rows() > 0; }
};

/// Equations, checked and parsed.
struct System {
  /// Throws an InputError that names the part and the cause.
  explicit System(const Equations& equations);

  Index dimensions() const { return std::ssize(sides); }
  /// Whether its tables are measurements, which may have noise, and not just the places of a condition.
  bool has_measurements() const;

  Expressions expressions;
  Names names;
  std::vector<Side> sides;
  std::vector<std::string> fields;             ///< The unknown ones come last.
  std::vector<std::optional<double>> guesses;  ///< For each of those that is unknown.
  std::vector<NamedNumber> unknowns;           ///< The constants, at their first guesses.
  std::vector<Requirement> conditions;
  Expression inside = 0;  ///< As Requirement::region, for the domain.
};

}  // namespace hf
