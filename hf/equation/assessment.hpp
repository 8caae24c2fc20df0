#pragma once

// What a net gives at points that it is not being trained on. It takes them a few at a time.

#include "hf/equation/point_batch.hpp"

namespace hf {

/// An expression's value at each point.
std::vector<double> values_at(Backend& backend, const FieldNet& net, const Expressions& expressions,
                              Expression expression, const Matrix& points);

/// How well a condition holds. All are roots of mean squares over some points.
struct Misfit {
  double residual = 0;
  double weighted_residual = 0;  ///< With Program::weights_for, which the terms have too.
  /// For each field, how much the residual would change if the field and its derivatives changed by as much
  /// as they are. None counts as smaller than the field's scale over the box makes it.
  std::vector<double> terms{};

  /// The weighted residual over all those terms. It has no unit.
  double relative() const;
};

Misfit misfit_at(Backend& backend, const FieldNet& net, const Expressions& expressions, Expression residual,
                 const Matrix& points);

/// A bound on the memory that those two take, unless a single point needs more.
double bytes_to_assess(const FieldNet& net);

}  // namespace hf
