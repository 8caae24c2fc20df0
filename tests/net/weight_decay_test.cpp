// The weight decay that training chooses for itself.

#include <algorithm>
#include <cmath>

#include "hf/solver/update/step_solver.hpp"
#include "tests/net/computed.hpp"
#include "tests/net/recurrent_nets.hpp"

namespace hf::test {
namespace {

/// y = sin(a) b + noise
struct Samples {
  Matrix inputs, targets;

  Samples(Index rows, double noise, std::uint64_t seed)
      : inputs(random_matrix(rows, 2, seed)), targets(random_matrix(rows, 1, seed + 100)) {
    for (Index row = 0; row < rows; ++row)
      targets(row, 0) = noise * targets(row, 0) + std::sin(inputs(row, 0)) * inputs(row, 1);
  }

  Dataset data() const { return {inputs, targets}; }
};

/// Runs the rest of the test once for each of a few seeds, for both the data and the first weights.
std::uint64_t each_seed() {
  SUBCASE("seed 1") return 1;
  SUBCASE("seed 2") return 2;
  SUBCASE("seed 3") return 3;
  return 0;
}

}  // namespace

TEST_CASE("the effective parameters are the trace of G (G + shift I)^-1") {
  // Each case has an input of its own, and the bias is frozen. So G is diagonal, and one probe is exact.
  constexpr Index cases = 12;
  Matrix inputs(cases, cases);
  double expected = 0;
  for (Index k = 0; k < cases; ++k) {
    inputs(k, k) = static_cast<double>(1 + k % 2 * 2);
    const double curvature = inputs(k, k) * inputs(k, k) / cases;
    expected += curvature / (curvature + 0.2);
  }
  const Network net = random_net(mlp({cases, 1}));
  const NetworkState& state = state_of(net);
  Computed computed(net, {inputs, Vector(cases)});
  const Buffer mask = state.layout.make_vector(state.backend);
  state.backend.run(op::Fill{mask.slice_cols(0, cases), 1});
  const Variables variables{state.backend, state.parameters, mask};
  QuadraticModel model(variables);
  model.linearization = computed.linearization;
  const auto solver =
      make_step_solver(variables, model, computed.objective().shape(), {.tunes_weight_decay = true});
  CHECK(solver->effective_parameters(0.2) == near(expected, 1e-10));
  CHECK(model.products >= 2);
}

TEST_CASE("with no options, a wide net neither fits the noise nor needs a limit to stop") {
  const std::uint64_t seed = each_seed();
  const Samples training(150, 0.3, seed), truth(500, 0, seed + 10);
  const auto run = [&](const TrainOptions& options) {
    Network net(backend(), mlp({2, 32, 32, 1}), {.seed = seed});
    const Summary summary = train(net, training.data(), options);
    return std::pair{summary, mean_loss(net, truth.data())};
  };
  const auto [tuned, error] = run({});
  CHECK(tuned.stop == StopReason::converged);
  CHECK(tuned.updates < 150);
  CHECK(tuned.loss == near(0.045, 0.35));  // Half the noise's variance.
  CHECK(3 * error < run({.max_updates = 60, .weight_decay = 0}).second);
  CHECK(run({.max_updates = 8, .tunes_weight_decay = false}).first.history.back().weight_decay == 0);
}

TEST_CASE("the decay falls with the noise, and vanishes from an exact fit") {
  const std::uint64_t seed = each_seed();
  const auto decay_for = [&](double noise) {
    Network net(backend(), mlp({2, 16, 1}), {.seed = seed});
    return train(net, Samples(200, noise, seed).data()).weight_decay;
  };
  CHECK(decay_for(0.5) > 20 * decay_for(0.05));

  const Matrix inputs = random_matrix(60, 1, seed);
  Matrix targets = inputs;
  for (double& target : targets) target = 2 * target + 3;
  Network line(backend(), mlp({1, 1}), {.dtype = DType::f64});
  CHECK(train(line, {inputs, targets}).stop == StopReason::converged);
  CHECK(relative_distance(line.parameters(), Vector{2, 3}) < 1e-12);
}

TEST_CASE("a function that looks like noise at first is still learned") {
  Vector inputs(200), targets(200);
  for (int row = 0; row < 200; ++row) targets[row] = std::sin(24 * (inputs[row] = row / 100.0 - 1));
  Network net(backend(), mlp({1, 32, 32, 1}), {.seed = each_seed()});
  const Summary summary = train(net, {inputs, targets});
  CHECK(std::ranges::max(summary.history, {}, &Update::weight_decay).weight_decay > 1e-3);
  CHECK(summary.weight_decay == 0);
  CHECK(summary.loss == near(mean_loss(net, {inputs, targets}), 1e-5));
  CHECK(summary.loss < 0.02);  // A constant has 0.25.
  CHECK_FALSE(summary.validation_loss);
}

TEST_CASE("the scale of the rows' weights does not change a classifier") {
  const Samples samples(200, 0.3, 1);
  std::vector<int> labels(200);
  for (int row = 0; row < 200; ++row) labels[row] = samples.targets(row, 0) > 0 ? 1 : 0;
  const auto loss_after = [&](double weight) {
    Network net(backend(), mlp({2, 16, 2}, tanh(), softmax_loss()), {.dtype = DType::f64});
    train(net, {samples.inputs, labels, Vector(200, weight)}, {.max_updates = 30});
    return mean_loss(net, {samples.inputs, labels});
  };
  CHECK(loss_after(1.0 / 256) == near(loss_after(64), 0.02));
}

TEST_CASE("labels that are pure chance give even odds") {
  std::vector<int> labels(120);
  for (int row = 0; row < 120; ++row) labels[row] = row % 2;
  const std::uint64_t seed = each_seed();
  Network net(backend(), mlp({4, 32, 2}, tanh(), softmax_loss()), {.seed = seed});
  train(net, {random_matrix(120, 4, seed), labels});
  CHECK(mean_loss(net, {random_matrix(120, 4, seed + 10), labels}) == near(std::log(2), 0.03));
}

TEST_CASE("tuning is refused where it cannot work") {
  const Samples samples(60, 0.1, 1);
  Network plain(backend(), mlp({2, 1}));
  check_rejected([&] { train(plain, samples.data(), {.method = Method::adam, .tunes_weight_decay = true}); },
                 {"tunes_weight_decay", "Adam"});
}

}  // namespace hf::test
