// Properties that hold for every architecture, on seeded random ones.

#include "hf/core/base/host_algebra.hpp"
#include "tests/net/computed.hpp"
#include "tests/net/custom_parts.hpp"
#include "tests/net/random_problem.hpp"
#include "tests/support/replaying.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

void for_random_problems(std::uint64_t first, std::uint64_t count,
                         const std::function<void(const RandomProblem&)>& body) {
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const RandomProblem problem(seed);
    INFO("seed ", seed, ": ", to_string(problem.architecture),
         std::string(problem.data.plant.advance ? ", closed" : ""));
    body(problem);
  }
}

Matrix times_transpose(const Matrix& a) {
  Matrix product(a.rows(), a.rows());
  kernels::matmul(make_backend({.device = Device::cpu}), a, a, product, {.transpose_b = true});
  return product;
}

}  // namespace

TEST_CASE("random graphs pass the gradient, symmetry and finite-difference checks") {
  const BackendHandle handle = backend();
  Index with_hessian = 0, closed = 0, recurrent = 0;
  for_random_problems(0, 300, [&](const RandomProblem& problem) {
    const Network net = problem.network(handle);
    const DerivativeCheck check = check_derivatives(net, problem.data);
    CHECK_MESSAGE(check.passed, check.report);
    with_hessian += check.hessian_error ? 1 : 0;
    closed += problem.data.plant.advance ? 1 : 0;
    recurrent += net.initial_state().cols() > 0 ? 1 : 0;
  });
  CHECK(std::min({with_hessian, closed, recurrent}) > 50);
}

TEST_CASE("on random graphs the curvature is positive semidefinite, and chunks change nothing") {
  const BackendHandle handle = backend();
  for_random_problems(1000, 40, [&](const RandomProblem& problem) {
    const Network net = problem.network(handle);
    const bool has_memory = problem.data.plant.advance || net.initial_state().cols() > 0;
    const Index truncation = has_memory && net.parameter_count() % 2 == 0 ? 2 : 0;
    Computed whole(net, problem.data, {.truncation = truncation});
    Computed chunked(net, problem.data, {.chunk_size = 2, .truncation = truncation});
    const Matrix curvature = whole.curvature();
    CHECK(relative_distance(times_transpose(semidefinite_root(curvature)), curvature) < 1e-12);
    CHECK(relative_distance(chunked.curvature(), curvature) < 1e-12);
    CHECK(relative_distance(chunked.gradient, whole.gradient) < 1e-12);
    CHECK(relative_distance(chunked.squares, whole.squares) < 1e-12);
  });
}

TEST_CASE("random graphs train under the cross-check") {
  const BackendHandle handle = backend({.cross_check = true});
  for_random_problems(2000, 24, [&](const RandomProblem& problem) {
    Network net = problem.network(handle, problem.architecture.inputs == 2 ? DType::f32 : DType::f64);
    const double before = mean_loss(net, problem.data);
    CHECK(train(net, problem.data, {.max_updates = 3, .cg = {.max_steps = 3}}).loss < before);
  });
  check_contains(handle.cross_check_report(),
                 {"0 mismatches", "activate_any", "jacobian_product", "cell_step"});
}

TEST_CASE("random graphs train with every preconditioner, on sampled batches") {
  const BackendHandle handle = backend();
  for_random_problems(3000, 30, [&](const RandomProblem& problem) {
    for (const Preconditioner kind : {Preconditioner::automatic, Preconditioner::none,
                                      Preconditioner::diagonal, Preconditioner::kronecker}) {
      Network net = problem.network(handle, DType::f32);
      const double before = mean_loss(net, problem.data);
      CHECK(train(net, problem.data,
                  {.max_updates = 5, .curvature_batch = 4, .preconditioner = kind, .cg = {.max_steps = 8}})
                .loss < before);
    }
  });
}

TEST_CASE("on random graphs CG needs nothing of the host, so a recorded loop gives the same bits" *
          doctest::test_suite("host")) {
  const auto replaying = std::make_shared<Replaying>();
  for_random_problems(4000, 40, [&](const RandomProblem& problem) {
    Network driven = problem.network(backend({.threads = 1})),
            recorded = problem.network(BackendAccess::wrap(replaying, {}));
    for (Network* net : {&driven, &recorded})
      train(*net, problem.data, {.max_updates = 4, .curvature_batch = 4});
    CHECK(driven.parameters() == recorded.parameters());
  });
  CHECK(replaying->replays > 400);
}

TEST_CASE("random graphs come back whole from a file") {
  const BackendHandle handle = backend();
  const Folder folder;
  for_random_problems(5000, 40, [&](const RandomProblem& problem) {
    const Network net = problem.network(handle);
    save(net, folder.path("net"));
    const Network loaded =
        load_network(handle, folder.path("net"), {{snake(), gated_ring()}, {cauchy_loss(), radial_loss()}});
    CHECK(loaded.architecture() == problem.architecture);
    CHECK(mean_loss(loaded, problem.data) == mean_loss(net, problem.data));
  });
}

}  // namespace hf::test
