// A precise fit of a smooth curve, in float64.

#include <cmath>
#include <cstdio>
#include <vector>

#include <hf/hf.hpp>

namespace {

struct Samples {
  std::vector<double> x, y;
};

/// Points across [-1, 1].
Samples sample_curve(int count) {
  Samples samples;
  for (int k = 0; k < count; ++k) {
    const double x = -1 + 2.0 * k / (count - 1);
    samples.x.push_back(x);
    samples.y.push_back(std::exp(-x) * std::sin(4 * x));
  }
  return samples;
}

}  // namespace

int main() {
  const Samples training = sample_curve(128);
  hf::Network net(hf::make_backend(), hf::mlp({1, 16, 16, 1}), {.dtype = hf::DType::f64});
  // Data without noise needs no weight decay.
  const hf::Summary summary =
      hf::train(net, {training.x, training.y}, {.max_updates = 150, .weight_decay = 0});

  const Samples between = sample_curve(1000);
  const double rmse = std::sqrt(2 * hf::mean_loss(net, {between.x, between.y}));
  std::printf("RMSE %.1e on fresh points, after %ld updates and %.2f s\n", rmse, summary.updates,
              summary.seconds);
  return rmse < 1e-4 ? 0 : 1;
}
