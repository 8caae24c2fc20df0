// A curve of which every tenth point is wrong, under three losses. An L1 penalty switches most hidden units
// off.

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <hf/hf.hpp>

namespace {

hf::LossValue cauchy(double output, double target) {
  constexpr double scale = 0.3;
  const double error = (output - target) / scale, spread = 1 + error * error;
  return {.value = scale * scale * std::log(spread) / 2,
          .gradient = scale * error / spread,
          .curvature = (1 - error * error) / (spread * spread)};
}

}  // namespace

int main() {
  hf::Matrix inputs(300, 1), clean(300, 1), targets(300, 1);
  for (hf::Index row = 0; row < inputs.rows(); ++row) {
    inputs(row, 0) = static_cast<double>(row) / 75 - 2;
    clean(row, 0) = std::sin(2 * inputs(row, 0));
    targets(row, 0) = clean(row, 0) + (row % 10 == 5 ? 4 : 0);
  }

  const hf::BackendHandle backend = hf::make_backend();
  bool all_as_expected = true;
  for (const hf::Loss& loss : {hf::squared_loss(), hf::huber_loss(0.1), hf::custom_loss("cauchy", cauchy)}) {
    hf::Architecture architecture = hf::mlp({1, 20, 1}, hf::logistic(), loss);
    architecture.terms = {hf::l1_penalty("layers.0", 1e-4)};
    hf::Network net(backend, architecture);
    hf::train(net, {inputs, targets}, {.max_updates = 100, .weight_decay = 1e-6});

    const double error = hf::kernels::distance(backend, net.predict(inputs), clean) / std::sqrt(300.0);
    const hf::Matrix hidden = hf::layer_outputs(net, {inputs}, "layers.0");
    std::printf("%-8s RMSE %.3f, with %.1f of 20 units above 0.1 on average\n",
                std::string(loss.name()).c_str(), error,
                static_cast<double>(std::ranges::count_if(hidden, [](double y) { return y > 0.1; })) / 300);
    all_as_expected = all_as_expected && (loss == hf::squared_loss() ? error > 0.3 : error < 0.05);
  }
  return all_as_expected ? 0 : 1;
}
