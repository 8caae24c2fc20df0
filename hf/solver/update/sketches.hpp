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

/// Whether the exact inverse costs no more than a few products do.
bool has_few_rows(const ProblemShape& shape, Index cases);

/// For J'J. It has all the rows, unless there are very many.
Sketch sketch_for_cholesky(const ProblemShape& shape, Index cases);

/// Ever stronger sketches, for a run to move through as its system gets harder. The rank doubles from one to
/// the next, until it costs about as much to factorise the smaller of J'J and J J'.
std::vector<Sketch> low_rank_sketches(const ProblemShape& shape, Index cases);

}  // namespace hf
