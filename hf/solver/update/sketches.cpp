#include "hf/solver/update/sketches.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hf {
namespace {

constexpr Index lowest_rank = 128, highest_usual_rank = 2048;

}  // namespace

Index parameter_count(const ProblemShape& shape) {
  Index count = 0;
  for (const WeightMatrix& matrix : shape.matrices) count += matrix.rows * (matrix.cols + 1);
  return count;
}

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

// A product takes two passes forward and two back, and the sketch's rows or its factor take two more.
double work_of_cg_step(const ProblemShape& shape, Index cases, Sketch sketch) {
  const Index parameters = parameter_count(shape);
  return static_cast<double>(parameters) *
         static_cast<double>(8 * cases + 4 * (sketch.rank > 0 ? sketch.rank : parameters));
}

// A factorisation takes the cube of the rows, and a product the cases times the parameters.
Index affordable_rows(const ProblemShape& shape, Index cases) {
  const Index parameters = parameter_count(shape);
  const auto rows =
      static_cast<Index>(std::cbrt(5 * static_cast<double>(cases) * static_cast<double>(parameters)));
  return std::clamp(std::min(rows, 4 * parameters), lowest_rank, highest_usual_rank);
}

Sketch sketch_for_cholesky(const ProblemShape& shape, Index cases) {
  return {std::min(jacobian_rows(shape, cases), 8 * std::max<Index>(parameter_count(shape), 1024))};
}

std::vector<Sketch> low_rank_sketches(const ProblemShape& shape, Index cases) {
  constexpr Index rows_for_each_rank = 16;
  const Index rows = jacobian_rows(shape, cases), parameters = parameter_count(shape);
  const Sketch exact = rows <= parameters ? Sketch{rows, rows} : sketch_for_cholesky(shape, cases);
  if (has_few_rows(shape, cases)) return {exact};
  const Index first = affordable_rows(shape, cases);
  std::vector<Sketch> sketches{{first, first}};
  for (auto rank = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(first)));
       rank <= highest_usual_rank; rank *= 2) {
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
