#pragma once

#include "tests/support/testing.hpp"

namespace hf::test {

/// What the public functions give for a net on some data.
struct Results {
  Results(const Network& net, const Dataset& data)
      : loss(mean_loss(net, data)), gradient(loss_gradient(net, data)) {
    const Matrix random = random_matrix(1, net.parameter_count(), 7);
    const std::vector<double> direction(random.begin(), random.end());
    const Curvature curvature(net, data);
    product = curvature.gauss_newton_product(direction);
    message_of([&] { hessian_product = curvature.hessian_product(direction); });
  }

  void check_against(const Results& expected, double tolerance) const {
    CHECK(loss == near(expected.loss, tolerance));
    CHECK(relative_distance(gradient, expected.gradient) < tolerance);
    CHECK(relative_distance(product, expected.product) < tolerance);
    CHECK(relative_distance(hessian_product, expected.hessian_product) < tolerance);
  }

  double loss;
  std::vector<double> gradient, product;
  std::vector<double> hessian_product;  ///< Empty if the net has none.
};

/// A noisy smooth function of three inputs, with gaps and weights.
struct Wave {
  explicit Wave(Index rows, std::uint64_t seed = 1)
      : inputs(random_matrix(rows, 3, seed)), targets(random_matrix(rows, 1, seed + 1)), weights(rows, 1) {
    for (Index row = 0; row < rows; ++row)
      targets(row, 0) = std::sin(inputs(row, 0)) + inputs(row, 1) * inputs(row, 2) / 2 + targets(row, 0) / 5;
    // Both lie in one chunk, and on one rank.
    targets(rows - 1, 0) = NAN;
    weights[1] = 3;
  }

  Dataset data() const { return {inputs, targets, weights}; }

  Matrix inputs, targets;
  std::vector<double> weights;
};

/// Between them they take every path of the solver that sums over cases or samples them.
inline std::vector<TrainOptions> varied_options() {
  return {{.max_updates = 8,
           .curvature_batch = 70,
           .preconditioner = Preconditioner::kronecker,
           .cg = {.max_steps = 4},
           .preconditioner_batch = 40},
          {.max_updates = 3,
           .weight_decay = 1e-3,
           .gradient_batch = 90,
           .curvature_batch = 30,
           .preconditioner = Preconditioner::low_rank,
           .cg = {.max_steps = 4},
           .preconditioner_batch = 20},
          {.max_updates = 3, .cg = {.max_steps = 5}, .method = Method::classic},
          {.max_updates = 2, .method = Method::adam, .first_order = {.batch = 32}}};
}

}  // namespace hf::test
