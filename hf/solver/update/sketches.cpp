#include "hf/solver/update/sketches.hpp"

#include <algorithm>
#include <cmath>

namespace hf {
namespace {

constexpr Index lowest_rank = 128, highest_usual_rank = 2048;

/// The floating-point operations of preparing it once.
double work_of(const ProblemShape& shape, Sketch sketch) {
  const auto rows = static_cast<double>(sketch.cases),
             order = static_cast<double>(sketch.rank > 0 ? sketch.rank : parameter_count(shape));
  const double inversion = 2 * order * order * order / 3;
  if (sketch.rank == 0) return rows * order * order + inversion;
  double units = 0;
  for (const WeightMatrix& matrix : shape.matrices) units += static_cast<double>(matrix.rows + matrix.cols);
  const double of_basis = units * order * order + inversion;
  return sketch.rank == sketch.cases ? of_basis
                                     : of_basis + rows * order * (2 * units + 3 * order) + inversion;
}

}  // namespace

Index parameter_count(const ProblemShape& shape) {
  Index count = 0;
  for (const WeightMatrix& matrix : shape.matrices) count += matrix.rows * (matrix.cols + 1);
  return count;
}

// A factorisation takes the cube of the rows, and a product the cases times the parameters.
bool has_few_rows(const ProblemShape& shape, Index cases) {
  const Index parameters = parameter_count(shape);
  const auto affordable =
      static_cast<Index>(std::cbrt(5 * static_cast<double>(cases) * static_cast<double>(parameters)));
  return jacobian_rows(shape, cases) <=
         std::clamp(std::min(affordable, 4 * parameters), lowest_rank, highest_usual_rank);
}

Sketch sketch_for_cholesky(const ProblemShape& shape, Index cases) {
  return {std::min(jacobian_rows(shape, cases), 8 * std::max<Index>(parameter_count(shape), 1024))};
}

std::vector<Sketch> low_rank_sketches(const ProblemShape& shape, Index cases) {
  constexpr Index rows_for_each_rank = 16;
  const Index rows = jacobian_rows(shape, cases), parameters = parameter_count(shape);
  const Sketch exact = rows <= parameters ? Sketch{rows, rows} : sketch_for_cholesky(shape, cases);
  if (has_few_rows(shape, cases)) return {exact};
  std::vector<Sketch> sketches;
  for (Index rank = lowest_rank; rank <= highest_usual_rank; rank *= 2) {
    const Sketch next{std::min(rows, rows_for_each_rank * rank), rank};
    if (std::min(rows, parameters) <= largest_factorization &&
        work_of(shape, exact) <= 2 * work_of(shape, next)) {
      sketches.push_back(exact);
      break;
    }
    sketches.push_back(next);
  }
  return sketches;
}

}  // namespace hf
