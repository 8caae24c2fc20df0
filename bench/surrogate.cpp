// Precise fits by tanh nets in f64. The surrogate is exp(sin(pi a) b) cos(2 a b) on a 64 x 64 grid over [-1,
// 1]^2, and the sine is the README's. The test points lie half way between the training points.

#include <cmath>
#include <numbers>

#include "bench/race.hpp"

namespace hf::bench {
namespace {

struct Points {
  Matrix inputs, targets;

  double rmse(const Network& net) const { return std::sqrt(2 * mean_loss(net, {inputs, targets})); }
};

Points surrogate_on_grid(Index side, double first) {
  constexpr double spacing = 2.0 / 63;
  Points grid{Matrix(side * side, 2), Matrix(side * side, 1)};
  for (Index row = 0; row < side * side; ++row) {
    const Index across = row / side, down = row % side;
    const double a = grid.inputs(row, 0) = -1 + (first + static_cast<double>(across)) * spacing;
    const double b = grid.inputs(row, 1) = -1 + (first + static_cast<double>(down)) * spacing;
    grid.targets(row, 0) = std::exp(std::sin(std::numbers::pi * a) * b) * std::cos(2 * a * b);
  }
  return grid;
}

Points sine_on_line(Index count, double first) {
  Points line{Matrix(count, 1), Matrix(count, 1)};
  for (Index row = 0; row < count; ++row)
    line.targets(row, 0) = std::sin(line.inputs(row, 0) = -3 + 0.03 * (first + static_cast<double>(row)));
  return line;
}

Race precise_fit(const Settings& settings, const std::vector<Index>& widths, const Points& training,
                 const Points& test) {
  return {.make_network =
              [widths, backend = make_backend(settings.backend)](std::uint64_t seed) {
                return Network(backend, mlp(widths, tanh()), {.dtype = DType::f64, .seed = seed});
              },
          .inputs = training.inputs,
          .targets = training.targets,
          .error = [&](const Network& net) { return test.rmse(net); },
          .other_error = [&](const Network& net) { return training.rmse(net); },
          .error_name = "test RMSE",
          .other_error_name = "train RMSE",
          .goals = {1e-3, 1e-4, 1e-5, 1e-6, 1e-7},
          .seconds = 20};
}

}  // namespace

Results race_on_surrogate(const Settings& settings) {
  const Points training = surrogate_on_grid(64, 0), test = surrogate_on_grid(63, 0.5);
  Race race = precise_fit(settings, {2, 32, 32, 1}, training, test);
  race.peer_script = "dense_lm.py";
  race.peer_arguments = {"--backend", std::string(to_string(settings.backend.device)), "--threads",
                         std::to_string(settings.backend.threads)};
  return run_race(race, settings);
}

Results race_on_sine(const Settings& settings) {
  const Points training = sine_on_line(200, 0), test = sine_on_line(199, 0.5);
  return run_race(precise_fit(settings, {1, 16, 1}, training, test), settings);
}

}  // namespace hf::bench
