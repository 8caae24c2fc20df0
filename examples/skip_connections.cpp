// A residual net with a direct path from its input. That path carries the trend, so the net can extrapolate.

#include <cmath>
#include <cstdio>

#include <hf/hf.hpp>

int main() {
  const auto truth = [](double x) { return 3 * x + std::exp(-4 * x * x) * std::sin(6 * x); };
  hf::Matrix inputs(200, 1), targets(200, 1);
  for (hf::Index row = 0; row < inputs.rows(); ++row) {
    inputs(row, 0) = static_cast<double>(row) / 25 - 4;
    targets(row, 0) = truth(inputs(row, 0));
  }

  const hf::Architecture architecture{
      .inputs = 1,
      .layers = {{.width = 12, .activation = hf::gaussian(), .name = "bumps"},
                 {.width = 12, .activation = hf::tanh(), .name = "residual", .adds = {"bumps"}},
                 {.width = 1, .name = "out", .from = {"residual", "input"}}}};
  hf::Network net(hf::make_backend(), architecture,
                  {.dtype = hf::DType::f64, .connections = {{"input", "out", {.scale = 0}}}});
  const hf::Summary summary = hf::train(net, {inputs, targets}, {.weight_decay = 1e-7});

  const double far = net.predict(hf::Matrix{{20}})(0, 0);
  std::printf("%s\nloss %.1e; at 20 it predicts %.2f, and the truth is %.2f\n",
              hf::to_string(architecture).c_str(), summary.loss, far, truth(20));
  return summary.loss < 1e-5 && std::abs(far - truth(20)) < 3 ? 0 : 1;
}
