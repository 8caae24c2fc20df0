// Training on samples of the cases, which a step can fit better than it fits the rest.

#include <algorithm>
#include <cmath>

#include "tests/support/testing.hpp"

namespace hf::test {

TEST_CASE("steps that only fit their own batch do not lower the damping") {
  // A linear net's ratio is 1 on the step's own batch, which has fewer rows than the net has weights.
  const Matrix inputs = random_matrix(2000, 40, 1);
  Matrix targets = random_matrix(2000, 1, 2);
  for (Index row = 0; row < 2000; ++row) targets(row, 0) += inputs(row, 0);
  for (const Preconditioner kind : {Preconditioner::none, Preconditioner::automatic}) {
    Network net(backend(), mlp({40, 1}), {.dtype = DType::f64});
    const Summary summary =
        train(net, {inputs, targets}, {.max_updates = 100, .gradient_batch = 30, .preconditioner = kind});
    CHECK(summary.history.back().reduction_ratio == near(1, 1e-6));
    CHECK(summary.history.back().damping > summary.history.front().damping / 100);
  }
}

TEST_CASE("a curvature batch that misleads is doubled, unless the user chose its size") {
  // Each input but the first is non-zero in two rows, which a quarter of the rows mostly misses.
  constexpr Index rows = 17'000, rare = 20;
  Matrix inputs(rows, rare + 1), targets(rows, 1);
  for (Index row = 0; row < rows; ++row)
    targets(row, 0) = inputs(row, 0) = std::sin(static_cast<double>(row));
  for (Index row = 0; row < 2 * rare; ++row) targets(row, 0) += inputs(row, 1 + row / 2) = 30;
  const auto run = [&](std::optional<Index> curvature_batch) {
    Network net(backend(), mlp({rare + 1, 1}), {.dtype = DType::f64});
    return train(net, {inputs, targets},
                 {.max_updates = 40, .weight_decay = 0, .curvature_batch = curvature_batch});
  };
  const Summary free = run({}), fixed = run(rows / 4);
  CHECK(free.history.front().curvature_batch == rows / 4);
  CHECK(std::ranges::max(free.history, {}, &Update::curvature_batch).curvature_batch == rows);
  CHECK(fixed.history.back().curvature_batch == rows / 4);
  CHECK(free.loss < 1e-3 * fixed.loss);
}

TEST_CASE("steps from a small curvature batch are tried at the length that suits them") {
  // With n cases for d weights, the inverse of their curvature is too large by about n / (n - d).
  const Matrix inputs = random_matrix(4000, 40, 1);
  Matrix targets(4000, 1);
  for (Index k = 0; k < 4000 * inputs.cols(); ++k) targets(k / inputs.cols(), 0) += inputs.data()[k];
  const auto run = [&](Index curvature_batch, bool backtracking) {
    Network net(backend(), mlp({40, 1}), {.dtype = DType::f64});
    return train(net, {inputs, targets},
                 {.max_updates = 20,
                  .weight_decay = 0,
                  .curvature_batch = curvature_batch,
                  .preconditioner = Preconditioner::kronecker,
                  .cg = {.backtracking = backtracking}});
  };
  const Summary learned = run(100, false);
  CHECK(learned.history.back().step_length < 0.8);
  // Backtracking always begins with the whole step.
  CHECK(learned.loss < 0.1 * run(100, true).loss);
  CHECK(run(4000, false).history[3].step_length == 1);
}

}  // namespace hf::test
