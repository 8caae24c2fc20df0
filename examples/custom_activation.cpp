// Two activations of our own: one that works unit by unit, and one that keeps a layer's outputs on the unit
// circle.

#include <cmath>
#include <cstdio>
#include <filesystem>

#include <hf/hf.hpp>

namespace {

hf::ActivationValue softsign(double x) {
  const double shrink = 1 / (1 + std::abs(x));
  return {.value = x * shrink, .slope = shrink * shrink};
}

void normalise(std::span<const double> sums, std::span<double> outputs, hf::Matrix& jacobian) {
  const double length = std::hypot(sums[0], sums[1]), x = sums[0] / length, y = sums[1] / length;
  outputs[0] = x;
  outputs[1] = y;
  jacobian = {{y * y / length, -x * y / length}, {-x * y / length, x * x / length}};
}

}  // namespace

int main() {
  hf::Matrix angles(64, 1), directions(64, 2);
  for (hf::Index row = 0; row < angles.rows(); ++row) {
    angles(row, 0) = (static_cast<double>(row) - 31.5) / 12;
    directions(row, 0) = std::cos(angles(row, 0));
    directions(row, 1) = std::sin(angles(row, 0));
  }

  const hf::Activation hidden = hf::custom_activation("softsign", softsign);
  const hf::Activation on_circle = hf::custom_activation("on_circle", normalise);
  const hf::BackendHandle backend = hf::make_backend();
  hf::Network net(backend, {.inputs = 1, .layers = {{16, hidden}, {2, on_circle}}});
  const hf::DerivativeCheck check = hf::check_derivatives(net, {angles, directions});
  const hf::Summary summary = hf::train(net, {angles, directions}, {.target_loss = 1e-5, .weight_decay = 0});
  std::printf("%sloss %.1e after %ld updates\n", check.report.c_str(), summary.loss, summary.updates);

  // The file has only their names.
  hf::save(net, "directions.safetensors");
  const hf::Network loaded =
      hf::load_network(backend, "directions.safetensors", {.activations = {hidden, on_circle}});
  std::filesystem::remove("directions.safetensors");
  return check.passed && summary.loss < 1e-4 && loaded.predict(angles) == net.predict(angles) ? 0 : 1;
}
