// Learns to integrate a signal, and then runs one step at a time, for longer than it was trained on.

#include <cmath>
#include <cstdio>
#include <random>

#include <hf/hf.hpp>

int main() {
  constexpr hf::Index sequences = 64, steps = 30;
  constexpr double time_step = 0.1;
  std::mt19937 engine(0);
  const auto signal = [&] { return static_cast<double>(engine()) * 0x1p-31 - 1; };

  // A sequence's steps are adjacent rows.
  std::vector<double> inputs, integrals;
  for (hf::Index row = 0; row < sequences * steps; ++row) {
    inputs.push_back(signal());
    integrals.push_back((row % steps == 0 ? 0 : integrals.back()) + time_step * inputs.back());
  }

  hf::Network net(hf::make_backend(), hf::rnn({1, 8, 1}), {.dtype = hf::DType::f64});
  const hf::Summary summary =
      hf::train(net, {.inputs = inputs, .targets = integrals, .steps = steps}, {.max_updates = 60});

  hf::Matrix state = net.initial_state();
  double integral = 0, worst_error = 0;
  for (hf::Index step = 0; step < 3 * steps; ++step) {
    const double input = signal();
    integral += time_step * input;
    worst_error = std::max(worst_error, std::abs(net.advance({&input, 1, 1}, state)(0, 0) - integral));
  }
  std::printf("loss %.1e after %ld updates; worst error over %ld new steps: %.1e\n", summary.loss,
              summary.updates, 3 * steps, worst_error);
  return worst_error < 0.01 ? 0 : 1;
}
