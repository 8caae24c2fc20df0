#pragma once

// Where the conditions are imposed, and where they are tested. A matrix of points has a row for each.

#include "hf/core/base/random.hpp"
#include "hf/equation/system.hpp"

namespace hf {

/// Which rows of a table a set of points may have.
enum class RowChoice { training, held_out, all };

/// Whether its table has enough rows to hold some out.
bool holds_rows_out(const Requirement& condition);

/// How many points each condition gets, so that those without a table have about `total` together.
std::vector<Index> share_points(const System& system, Index total, RowChoice rows);

/// That many points, spread evenly over the place of the condition with that number, or rows of its table.
/// Throws InputError if the place is empty.
Matrix draw_points(const System& system, Index number, Index count, RowChoice rows, Random& random);
std::vector<Matrix> draw_points(const System& system, const std::vector<Index>& counts, RowChoice rows,
                                Random& random);

/// Whether its points can be moved.
bool is_continuous(const System& system, const Requirement& condition);

/// Those points, each moved at random by a twentieth of, up to all of, the distance between that many evenly
/// spread ones. One that would leave the condition's place stays where it is.
Matrix jittered(const System& system, const Requirement& condition, Matrix points, Index count,
                Random& random);

/// That many different rows, each with a chance in proportion to its squared residual (Wu, Zhu, Tan, Kartha
/// and Lu, "A comprehensive study of non-adaptive and residual-based adaptive sampling for PINNs", 2023).
Matrix draw_by_residual(const Matrix& points, const std::vector<double>& residuals, Index count,
                        Random& random);

/// Throws an InputError that gives the point, if a part of a condition that depends on no field is not finite
/// there.
void require_finite_terms(const System& system, const std::vector<Matrix>& points);

std::vector<Index> counts_of(const std::vector<Matrix>& points);
Matrix rows_of(const Matrix& all, Interval rows);
Matrix stacked(const Matrix& top, const Matrix& bottom);

}  // namespace hf
