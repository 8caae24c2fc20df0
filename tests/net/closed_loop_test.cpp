#include <cmath>

#include "tests/net/computed.hpp"
#include "tests/net/custom_parts.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// x -> growth x + u
Plant scalar_plant(double growth) {
  return {1, [=](const PlantStep& at) {
            at.next[0] = growth * at.state[0] + at.controls[0];
            at.by_state(0, 0) = growth;
            at.by_controls(0, 0) = 1;
          }};
}

/// u = gain x
Network proportional(double gain, const std::vector<LossTerm>& terms = {}) {
  Network net(backend(), {1, {{.width = 1, .name = "u"}}, squared_loss(), terms}, {.dtype = DType::f64});
  net.set_parameters({gain, 0});
  return net;
}

}  // namespace

TEST_CASE("the plant's state is the net's next input, and the data's only at the first step") {
  const Matrix inputs{{8}, {NAN}, {1e300}};
  const Dataset data{.inputs = inputs, .steps = 3, .plant = scalar_plant(1)};
  const Network net = proportional(-0.5);
  CHECK(layer_outputs(net, data, "plant") == Matrix{{4}, {2}, {1}});
  CHECK(layer_outputs(net, data, "u") == Matrix{{-4}, {-2}, {-1}});
}

TEST_CASE("the net sees the given columns, and not the hidden states") {
  const Plant plant{2,
                    [](const PlantStep& at) {
                      at.next[0] = at.state[0] + static_cast<double>(at.step);
                      at.next[1] = at.state[0] + at.given[0] + at.controls[0];
                    },
                    1};
  Network net(backend(), mlp({2, 1}), {.dtype = DType::f64});
  net.set_parameters({2, 3, 0});
  const Matrix inputs{{100, 1, 10}, {0, 0, 20}};
  CHECK(layer_outputs(net, {.inputs = inputs, .steps = 2, .plant = plant}, "plant") ==
        Matrix{{100, 142}, {101, 464}});
}

TEST_CASE("derivatives flow through the loop, as far as the truncation lets them") {
  // With r = growth + gain, the last state is r^4. Cut after two steps, its slope is r^2 times that of r^2.
  const Matrix inputs{{1}, {0}, {0}, {0}}, targets{{NAN}, {NAN}, {NAN}, {0}};
  const Dataset data{.inputs = inputs, .targets = targets, .steps = 4, .plant = scalar_plant(1.5)};
  const Network net = proportional(-0.25);
  const double r = 1.25;
  for (const Index truncation : {0, 2}) {
    Computed computed(net, data, {.truncation = truncation});
    const double slope = (truncation == 0 ? 4 : 2) * std::pow(r, 3);
    CHECK(computed.gradient[0] == near(std::pow(r, 4) * slope, 1e-14));
    CHECK(computed.curvature()(0, 0) == near(slope * slope, 1e-14));
  }
}

TEST_CASE("a linear controller of an unstable plant learns the gain of the Riccati equation") {
  constexpr Index steps = 40;
  constexpr double growth = 1.2, effort = 2;
  double cost = 1;
  for (int k = 0; k < 200; ++k) cost = 1 + growth * growth * cost * effort / (effort + cost);
  Matrix inputs(2 * steps, 1);
  inputs(0, 0) = 1;
  inputs(steps, 0) = -1;
  const Matrix zeros(2 * steps, 1);
  const Dataset data{.inputs = inputs, .targets = zeros, .steps = steps, .plant = scalar_plant(growth)};
  Network net = proportional(0, {l2_penalty("u", effort)});
  train(net, data, data, {.patience = 0});
  CHECK(net.parameters()[0] == near(-growth * cost / (effort + cost), 1e-6));
}

TEST_CASE("further terms may be on the plant's states") {
  const Matrix inputs{{8}, {0}}, targets{{1}, {1}};
  const Network net = proportional(-0.5, {{"plant", absolute_loss(), 10}, l2_penalty("plant", 100, 4)});
  const Dataset data{.inputs = inputs, .targets = targets, .steps = 2, .plant = scalar_plant(1)};
  CHECK(mean_loss(net, data) == (9 + 1) / 2.0 + 10 * (3 + 1) + 100 * 2);
  CHECK(check_derivatives(net, data).passed);
  check_rejected([&] { mean_loss(net, {inputs, targets}); }, {"no plant"});
}

TEST_CASE("the derivative check notices a wrong Jacobian of the plant") {
  const Matrix inputs{{1}, {0}, {0}}, zeros(3, 1);
  Plant plant = scalar_plant(0.9);
  CHECK(
      check_derivatives(proportional(-0.3), {.inputs = inputs, .targets = zeros, .steps = 3, .plant = plant})
          .passed);
  plant.advance = [right = plant.advance](const PlantStep& at) {
    right(at);
    at.by_state(0, 0) = 1;
  };
  CHECK(
      check_derivatives(proportional(-0.3), {.inputs = inputs, .targets = zeros, .steps = 3, .plant = plant})
          .gradient_error > 0.01);
}

TEST_CASE("a plant that does not fit is an error that says why") {
  const Matrix one(4, 1), two(4, 2);
  const std::array lengths{1, 2};
  Network net = proportional(0);
  const auto check_loop = [&](const Plant& plant, const Matrix& targets,
                              const std::vector<std::string>& parts) {
    check_rejected([&] { train(net, {.inputs = one, .targets = targets, .steps = 2, .plant = plant}); },
                   parts);
  };
  check_loop({1}, one, {"no function"});
  check_loop({0, scalar_plant(1).advance}, one, {"states, not 0"});
  check_loop(tangled_plant(2, 0), two, {"shows 2 states", "only 1 inputs"});
  check_loop(tangled_plant(2, 3), two, {"cannot hide 3"});
  check_loop(tangled_plant(2, 1), two, {"1 hidden states", "4 x 1"});
  check_loop(scalar_plant(1), two, {"the plant has 1 states", "2 columns"});
  check_loop({1,
              [](const PlantStep& at) {
                at.by_controls = {{1, 2}};
              }},
             one, {"by_controls must be 1 x 1, not 1 x 2"});
  const Dataset closed{.inputs = one, .targets = one, .steps = 2, .plant = scalar_plant(1)};
  Dataset ragged = closed;
  ragged.lengths = lengths;
  check_rejected([&] { train(net, ragged); }, {"no lengths"});
  check_rejected([&] { train(net, closed, {one, one}, {}); }, {"validation", "plants"});
  check_rejected(
      [&] {
        mean_loss(Network(backend(), mlp({1, 1}, tanh(), logistic_loss())), closed);
      },
      {"cannot be logistic"});
  check_rejected([&] { layer_outputs(net, {one}, "plant"); }, {"no plant"});
}

}  // namespace hf::test
