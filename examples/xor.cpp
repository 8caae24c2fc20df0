// The smallest problem that needs a hidden layer.

#include <cmath>
#include <cstdio>

#include <hf/hf.hpp>

int main() {
  const hf::Matrix inputs{{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  const hf::Matrix targets{{0}, {1}, {1}, {0}};

  hf::Network net(hf::make_backend(), hf::mlp({2, 8, 1}, hf::tanh(), hf::logistic_loss()));
  const hf::Summary summary = hf::train(net, {inputs, targets}, {.target_loss = 1e-4});
  std::printf("loss %.1e after %ld updates\n", summary.loss, summary.updates);

  const hf::Matrix chances = net.predict(inputs);
  bool all_right = true;
  for (hf::Index row = 0; row < inputs.rows(); ++row) {
    std::printf("%g xor %g = %.4f\n", inputs(row, 0), inputs(row, 1), chances(row, 0));
    all_right = all_right && std::abs(chances(row, 0) - targets(row, 0)) < 0.01;
  }
  return all_right ? 0 : 1;
}
