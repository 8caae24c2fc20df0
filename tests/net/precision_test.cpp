// Precise fits: geodesic corrections, and the sketches that keep their solves short.

#include <cmath>

#include "hf/solver/update/sketches.hpp"
#include "tests/net/computed.hpp"
#include "tests/net/recurrent_nets.hpp"

namespace hf::test {
namespace {

struct SineCurve {
  SineCurve() {
    for (int k = 0; k < 200; ++k) targets.push_back(std::sin(inputs.emplace_back(-3 + 0.03 * k)));
  }

  Vector inputs, targets;
};

double loss_at_rmse(double rmse) { return rmse * rmse / 2; }

/// Of one square weight matrix with its biases.
ProblemShape square_layer(Index width) { return {.matrices = {{0, width, width, width, 0}}, .outputs = 1}; }

}  // namespace

// With the targets y(w) - r(p), the residuals at w are r(p), so the plain gradient there is J(w)' r(p).
TEST_CASE("the chord gradient takes the residuals at one point through the Jacobian of another") {
  const Matrix inputs = random_matrix(30, 3, 1), targets = random_matrix(30, 2, 2);
  for (const Activation& activation : {tanh(), Activation::named("gelu"), Activation::named("soft_lif")}) {
    const Network net = random_net(mlp({3, 6, 4, 2}, activation)),
                  other(net.backend(), net.architecture(), {.dtype = DType::f64, .seed = 5});
    const Matrix here = net.predict(inputs), there = other.predict(inputs);
    Matrix moved = targets;
    for (Index k = 0; k < 60; ++k) moved.data()[k] += here.data()[k] - there.data()[k];

    const NetworkState& state = state_of(net);
    const Buffer gradient = state.layout.make_vector(state.backend);
    const Computed computed(net, {inputs, targets});
    CHECK(computed.linearization.chord_gradient(state_of(other).parameters, gradient) ==
          near(mean_loss(other, {inputs, targets}), 1e-12));
    CHECK(relative_distance(state.layout.read(state.backend, gradient), loss_gradient(net, {inputs, moved})) <
          1e-12);
  }
}

TEST_CASE("a sine is fitted to five digits within 150 updates, none of which raises the loss") {
  const SineCurve curve;
  for (const Preconditioner kind : {Preconditioner::automatic, Preconditioner::cholesky}) {
    Network net(backend(), mlp({1, 16, 1}), {.dtype = DType::f64});
    const Summary summary = train(
        net, {curve.inputs, curve.targets},
        {.max_updates = 150, .target_loss = loss_at_rmse(1e-5), .weight_decay = 0, .preconditioner = kind});
    CHECK(summary.stop == StopReason::target_loss);
    CHECK(std::ranges::is_sorted(summary.history, std::greater(), &Update::loss));
    CHECK(std::abs(net.predict(Matrix{{1.005}})(0, 0) - std::sin(1.005)) < 1e-4);
  }
}

TEST_CASE("a noisy fit, and the quick start of any fit, spend nothing on corrections") {
  SineCurve curve;
  const auto only_solves = [&](Index updates) {
    Network net(backend(), mlp({1, 16, 1}), {.dtype = DType::f64});
    const Summary summary =
        train(net, {curve.inputs, curve.targets}, {.max_updates = updates, .weight_decay = 0});
    Index products = 1;  // It gives the damping its scale.
    for (const Update& update : summary.history) products += update.cg_steps;
    return summary.products == products;
  };
  CHECK(only_solves(5));
  CHECK_FALSE(only_solves(60));
  const Matrix noise = random_matrix(200, 1, 1);
  for (Index k = 0; k < 200; ++k) curve.targets[k] += noise(k, 0) / 10;
  CHECK(only_solves(60));
}

TEST_CASE("corrected steps leave frozen parameters alone, and end where the decayed cost is flat") {
  constexpr double decay = 1e-7;
  const SineCurve curve;
  Network net(backend({.cross_check = true}), mlp({1, 5, 1}), {.dtype = DType::f64});
  const Vector before = net.parameters();
  train(net, {curve.inputs, curve.targets},
        {.max_updates = 300,
         .weight_decay = decay,
         .frozen = {{0, 2}},
         .preconditioner = Preconditioner::cholesky});
  const Vector after = net.parameters(), gradient = loss_gradient(net, {curve.inputs, curve.targets});
  for (std::size_t k = 0; k < after.size(); ++k)
    CHECK((k < 2 ? after[k] == before[k] : std::abs(gradient[k] + decay * after[k]) < 1e-3 * decay));
}

TEST_CASE("the sketches double in rank, and end with the smaller Gram matrix if that can be factorised" *
          doctest::test_suite("host")) {
  using Sketches = std::vector<Sketch>;
  CHECK(low_rank_sketches(square_layer(40), 100) == Sketches{{100, 100}});
  CHECK(low_rank_sketches(square_layer(7), 100) == Sketches{{100, 0}});
  CHECK(low_rank_sketches(square_layer(40), 4096) ==
        Sketches{{322, 322}, {4096, 256}, {4096, 512}, {4096, 0}});
  CHECK(low_rank_sketches(square_layer(140), 100'000).back() == Sketch{32768, 2048});
}

}  // namespace hf::test
