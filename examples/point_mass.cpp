// A controller that brings a point mass to rest at a goal, with a bounded force and against drag. It is given
// no right forces to imitate: its loss is where the mass ends up.

#include <cmath>
#include <cstdio>
#include <random>

#include <hf/hf.hpp>

namespace {

constexpr hf::Index steps = 30;
constexpr double dt = 0.15, drag = 0.3;

/// The state is the position and the velocity.
void push(const hf::PlantStep& at) {
  const double position = at.state[0], velocity = at.state[1];
  at.next[0] = position + dt * velocity;
  at.next[1] = velocity + dt * (at.controls[0] - drag * velocity * std::abs(velocity));
  at.by_state = {{1, dt}, {0, 1 - 2 * dt * drag * std::abs(velocity)}};
  at.by_controls = {{0}, {dt}};
}

/// A row of inputs is the state and the goal. Only a case's last step has targets.
struct Trips {
  hf::Matrix inputs, targets;

  Trips(hf::Index count, unsigned seed) : inputs(count * steps, 3), targets(count * steps, 2) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> place(-1, 1);
    std::fill(targets.begin(), targets.end(), NAN);
    for (hf::Index first = 0; first < inputs.rows(); first += steps) {
      inputs(first, 0) = place(random);
      const double goal = place(random);
      for (hf::Index step = 0; step < steps; ++step) inputs(first + step, 2) = goal;
      targets(first + steps - 1, 0) = goal;
      targets(first + steps - 1, 1) = 0;
    }
  }

  hf::Dataset data() const {
    return {.inputs = inputs, .targets = targets, .steps = steps, .plant = {.states = 2, .advance = push}};
  }
};

}  // namespace

int main() {
  hf::Network controller(
      hf::make_backend(),
      {.inputs = 3,
       .layers = {{16, hf::tanh()}, {.width = 1, .activation = hf::tanh(), .name = "force"}},
       .terms = {hf::l2_penalty("force", 1e-5)}});
  const Trips training(100, 1), test(100, 2);
  const hf::Summary summary = hf::train(controller, training.data(), {.max_updates = 60});

  const hf::Matrix states = hf::layer_outputs(controller, test.data(), "plant");
  double worst = 0;
  for (hf::Index last = steps - 1; last < states.rows(); last += steps)
    worst = std::max(worst, std::hypot(states(last, 0) - test.targets(last, 0), states(last, 1)));
  std::printf("after %ld updates, the worst of 100 new trips ends %.1e from rest at its goal\n",
              summary.updates, worst);
  return worst < 0.02 ? 0 : 1;
}
