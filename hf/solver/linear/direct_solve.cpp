#include <cmath>

#include "hf/api/kernels.hpp"
#include "hf/core/backend/staged_call.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/solver/linear/conjugate_gradient.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf::kernels {

SolveReport conjugate_gradient(const BackendHandle& backend, ConstView a, ConstView b, View x,
                               SolveOptions options) {
  b = as_row(b);
  x = as_row(x);
  require(
      a.rows > 0 && a.rows == a.cols && b.rows == 1 && b.cols == a.cols && x.rows == 1 && x.cols == a.cols,
      "conjugate_gradient needs a square matrix and two vectors of its size, not {}x{}, {}x{} and {}x{}",
      a.rows, a.cols, b.rows, b.cols, x.rows, x.cols);
  require(std::isfinite(options.shift), "shift must be finite, not {}", options.shift);
  validate(CgOptions{.max_steps = options.max_steps, .residual_tolerance = options.tolerance});
  const CgSettings settings{.max_steps = options.max_steps,
                            .progress_tolerance = 0,
                            .residual_tolerance = options.tolerance,
                            .backtracking = false};

  StagedCall call(backend, x.dtype);
  DenseOperator matrix(call.backend(), call.in(a, "a"));
  ConjugateGradient cg(call.backend(), {.matrix = &matrix, .b = call.in(b, "b")}, settings);
  const CgResult result = cg.solve(options.shift);
  call.run_and_finish(op::Copy{result.last().x, call.out(x, "x", false)});
  backend.synchronize();
  return {result.exit, result.last().step};
}

}  // namespace hf::kernels
