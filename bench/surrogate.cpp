// A precise fit: exp(sin(pi a) b) cos(2 a b) on a 64 x 64 grid over [-1, 1]^2, by a 2-32-32-1 tanh net in
// f64. The test points are the centres of the cells.

#include <cmath>
#include <numbers>

#include "bench/race.hpp"

namespace hf::bench {
namespace {

struct Grid {
  Matrix inputs, targets;

  Grid(Index side, double first) : inputs(side * side, 2), targets(side * side, 1) {
    constexpr double spacing = 2.0 / 63;
    for (Index row = 0; row < inputs.rows(); ++row) {
      const Index across = row / side, down = row % side;
      const double a = inputs(row, 0) = -1 + (first + static_cast<double>(across)) * spacing;
      const double b = inputs(row, 1) = -1 + (first + static_cast<double>(down)) * spacing;
      targets(row, 0) = std::exp(std::sin(std::numbers::pi * a) * b) * std::cos(2 * a * b);
    }
  }

  double rmse(const Network& net) const { return std::sqrt(2 * mean_loss(net, {inputs, targets})); }
};

}  // namespace

Results race_on_surrogate(const Settings& settings) {
  const BackendHandle backend = make_backend(settings.backend);
  const Grid training(64, 0), test(63, 0.5);
  return run_race(
      {.make_network =
           [&](std::uint64_t seed) {
             return Network(backend, mlp({2, 32, 32, 1}, tanh()), {.dtype = DType::f64, .seed = seed});
           },
       .inputs = training.inputs,
       .targets = training.targets,
       .error = [&](const Network& net) { return test.rmse(net); },
       .other_error = [&](const Network& net) { return training.rmse(net); },
       .error_name = "test RMSE",
       .other_error_name = "train RMSE",
       .goals = {1e-3, 1e-4, 2e-5, 1e-6},
       .seconds = 20,
       .peer_script = "dense_lm.py",
       .peer_arguments = {"--backend", std::string(to_string(backend.device())), "--threads",
                          std::to_string(settings.backend.threads)}},
      settings);
}

}  // namespace hf::bench
