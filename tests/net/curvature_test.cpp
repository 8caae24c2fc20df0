#include <cmath>

#include "tests/net/computed.hpp"
#include "tests/net/custom_parts.hpp"
#include "tests/net/random_problem.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {

TEST_CASE("the public curvature of a line through three points, and a solve with it") {
  for_both_types([](DType dtype) {
    Network net(backend(), mlp({1, 1}), {.dtype = dtype});
    net.set_parameters({0, 0});
    const Matrix inputs{{1}, {2}, {3}}, targets{{5}, {7}, {9}};
    const Curvature curvature(net, {inputs, targets});
    CHECK(relative_distance(curvature.gauss_newton_product({1, 0}), Vector{14.0 / 3, 2}) < 1e-6);
    CHECK(relative_distance(curvature.hessian_product({0, 1}), Vector{2, 1}) < 1e-6);
    const CurvatureSolution solution =
        curvature.solve(loss_gradient(net, {inputs, targets}), 1, {.tolerance = 1e-5});
    CHECK(solution.exit == CgExit::residual);
    CHECK(relative_distance(solution.x, Vector{-25.0 / 11, -27.0 / 22}) < 1e-4);
  });
}

TEST_CASE("the Hessian has the terms that the Gauss-Newton matrix lacks") {
  // The loss is (v sin(w x + b) + c - t)^2 / 2.
  const double w = 0.7, v = -1.3, x = 2, t = 0.5, sum = w * x, error = v * std::sin(sum) - t;
  Network net(backend(), mlp({1, 1, 1}, sine()), {.dtype = DType::f64});
  net.set_parameters({w, 0, v, 0});
  const Curvature curvature(net, {Matrix{{x}}, Matrix{{t}}});
  net.set_parameters({9, 9, 9, 9});  // It has its own copy.
  const Vector gauss_newton = curvature.gauss_newton_product({1, 0, 0, 0}),
               hessian = curvature.hessian_product({1, 0, 0, 0});
  CHECK(gauss_newton[0] == near(std::pow(v * x * std::cos(sum), 2), 1e-13));
  CHECK(hessian[0] - gauss_newton[0] == near(-error * v * x * x * std::sin(sum), 1e-13));
  CHECK(hessian[2] - gauss_newton[2] == near(error * x * std::cos(sum), 1e-13));
}

TEST_CASE("solves reach their tolerance on random graphs, again and again, with any preconditioner") {
  const BackendHandle handle = backend();
  for (std::uint64_t seed = 6000; seed < 6020; ++seed) {
    const RandomProblem problem(seed);
    INFO("seed ", seed, ": ", to_string(problem.architecture));
    const Curvature curvature(problem.network(handle), problem.data);
    const Index size = problem.network(handle).parameter_count();
    std::uint64_t draws = 0;
    for (const Preconditioner kind :
         {Preconditioner::automatic, Preconditioner::none, Preconditioner::diagonal}) {
      for (const double damping : {0.01, 0.01, 3.0}) {
        const Matrix drawn = random_matrix(size, 1, ++draws);
        const Vector b(drawn.begin(), drawn.end());
        const CurvatureSolution solution =
            curvature.solve(b, damping, {.tolerance = 1e-9, .preconditioner = kind});
        Vector product = curvature.gauss_newton_product(solution.x);
        for (Index k = 0; k < size; ++k) product[k] += damping * solution.x[k];
        CHECK(solution.exit == CgExit::residual);
        CHECK(relative_distance(product, b) <= 1e-9);
      }
    }
  }
}

TEST_CASE("the public curvature uses every case, and reports a solve that falls short") {
  const Matrix inputs = random_matrix(20'000, 2, 1), targets = random_matrix(20'000, 1, 2);
  const Curvature curvature(Network(backend(), mlp({2, 1}), {.dtype = DType::f64}), {inputs, targets});
  double mean_square = 0;
  for (Index row = 0; row < inputs.rows(); ++row) mean_square += inputs(row, 0) * inputs(row, 0) / 20'000;
  CHECK(curvature.gauss_newton_product({1, 0, 0})[0] == near(mean_square, 1e-12));
  const CurvatureSolution solution =
      curvature.solve({1, 2, 3}, 0.1, {.max_steps = 1, .preconditioner = Preconditioner::none});
  CHECK(solution.exit == CgExit::step_limit);
  CHECK(solution.residual > 1e-4);
  CHECK(curvature.solve({0, 0, 0}, 1).x == Vector{0, 0, 0});
}

TEST_CASE("what the public curvature cannot do is an error that says why") {
  const Matrix inputs = random_matrix(4, 1, 1);
  const auto hessian_of = [&](const Architecture& architecture) {
    const Network net(backend(), architecture);
    return message_of([&] {
      Curvature(net, {.inputs = inputs, .targets = inputs, .steps = 2}).hessian_product(net.parameters());
    });
  };
  check_contains(hessian_of(rnn({1, 2, 1})), {"feed-forward"});
  check_contains(hessian_of(mlp({1, 2, 1}, gated_ring())), {"'ring' of layer 0", "Jacobian"});
  check_contains(hessian_of(mlp({1, 2, 1}, custom_activation("plain",
                                                             [](double x) {
                                                               return ActivationValue{x, 1};
                                                             }))),
                 {"'plain' of layer 0", "second_derivative"});
  const Curvature curvature(Network(backend(), mlp({1, 1})), {inputs, inputs});
  check_rejected([&] { curvature.gauss_newton_product({1}); }, {"2 parameters, but got 1"});
  check_rejected([&] { curvature.solve({1, NAN}, 1); }, {"right-hand side's element 1"});
  check_rejected([&] { curvature.solve({1, 1}, 0); }, {"damping", "not 0"});
}

TEST_CASE("a function that watches a solve changes nothing, and may abandon it") {
  const Network net(backend(), mlp({2, 6, 1}), {.dtype = DType::f64});
  const Matrix inputs = random_matrix(30, 2, 1), targets = random_matrix(30, 1, 2);
  const Curvature curvature(net, {inputs, targets});
  const Vector b = loss_gradient(net, {inputs, targets});
  // With so many steps allowed, a GPU calls the function too.
  const CurvatureSolveOptions options{.tolerance = 1e-11, .max_steps = 1'000'000};
  const CurvatureSolution unwatched = curvature.solve(b, 0.1, options);
  CHECK(message_of<std::range_error>(
            [&] { curvature.solve(b, 0.1, options, [] { throw std::range_error("mine"); }); }) == "mine");
  Index calls = 0;
  const CurvatureSolution watched = curvature.solve(b, 0.1, options, [&] { ++calls; });
  CHECK(calls >= watched.steps);
  CHECK(relative_distance(watched.x, unwatched.x) < 1e-8);
}

}  // namespace hf::test
