// Error bars from a Laplace approximation: narrow among the data, and wide in the gap between its two parts.

#include <cmath>
#include <cstdio>
#include <random>

#include <hf/hf.hpp>

int main() {
  constexpr hf::Index cases = 100;
  constexpr double noise = 0.05,
                   weight_decay = noise * noise / cases;  // A prior of variance 1 on each weight.
  std::mt19937 random(0);
  std::normal_distribution<double> error(0, noise);
  hf::Matrix inputs(cases, 1), targets(cases, 1);
  for (hf::Index row = 0; row < cases; ++row) {
    inputs(row, 0) = (row % 2 == 0 ? 1 : -1) * (1 + static_cast<double>(row) / cases);
    targets(row, 0) = std::sin(3 * inputs(row, 0)) + error(random);
  }
  const hf::BackendHandle backend = hf::make_backend();
  hf::Network net(backend, hf::mlp({1, 20, 1}), {.dtype = hf::DType::f64});
  hf::train(net, {inputs, targets}, {.weight_decay = weight_decay});

  // The weights' covariance is noise^2 / cases * (G + weight_decay I)^-1.
  const hf::Curvature curvature(net, {inputs, targets});
  const auto deviation_at = [&](double x) {
    // With a target 1 below the output, the squared error's gradient is the output's.
    const hf::Matrix input{{x}}, below{{net.predict(input)(0, 0) - 1}};
    const std::vector<double> slope = hf::loss_gradient(net, {input, below});
    const double variance =
        noise * noise / cases * hf::kernels::dot(backend, slope, curvature.solve(slope, weight_decay).x);
    std::printf("at %4.1f: %6.3f +- %.3f\n", x, below(0, 0) + 1, std::sqrt(variance));
    return std::sqrt(variance);
  };
  const double among_data = deviation_at(1.5), in_gap = deviation_at(0);
  return among_data < noise && in_gap > 5 * among_data ? 0 : 1;
}
