#pragma once

// How large the samples and the factorisations of the low-rank and Cholesky preconditioners are. The work is
// counted, so the choice is the same on every device. `cases` are those of the curvature batch.

#include "hf/solver/objective/objective.hpp"

namespace hf {

/// What a preconditioner takes of the curvature.
struct Sketch {
  Index cases = 0;  ///< That it samples.
  Index rank = 0;   ///< Of a low-rank one. 0 if it factorises a matrix with a row for each parameter.

  bool operator==(const Sketch&) const = default;
};

/// The largest matrix that is factorised unless the user asks for more.
inline constexpr Index largest_factorization = 4096;

Index parameter_count(const ProblemShape& shape);

/// The rows of the Jacobian, which has one for each output of each case.
inline Index jacobian_rows(const ProblemShape& shape, Index cases) { return cases * shape.outputs; }

/// The floating-point operations of preparing it once, and of one step of CG with it.
double work_of(const ProblemShape& shape, Sketch sketch);
double work_of_cg_step(const ProblemShape& shape, Index cases, Sketch sketch);

/// How many rows of the Jacobian can be factorised for the cost of a few products.
Index affordable_rows(const ProblemShape& shape, Index cases);
inline bool has_few_rows(const ProblemShape& shape, Index cases) {
  return jacobian_rows(shape, cases) <= affordable_rows(shape, cases);
}

/// For J'J. It has all the rows, unless there are very many.
Sketch sketch_for_cholesky(const ProblemShape& shape, Index cases);

/// Ever stronger sketches, for a run to move through as its system gets harder. The first is just some
/// affordable rows. The others project many more rows on a span, whose rank doubles until it costs about as
/// much to factorise the smaller of J'J and J J'.
std::vector<Sketch> low_rank_sketches(const ProblemShape& shape, Index cases);

}  // namespace hf
