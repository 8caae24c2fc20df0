// What to do when you doubt a result: check the derivatives, and have the CPU repeat the backend's work.

#include <cmath>
#include <cstdio>

#include <hf/hf.hpp>

int main() {
  hf::Matrix inputs(200, 2), targets(200, 1);
  for (hf::Index row = 0; row < inputs.rows(); ++row) {
    inputs(row, 0) = std::sin(static_cast<double>(row));
    inputs(row, 1) = std::cos(3.0 * static_cast<double>(row));
    targets(row, 0) = inputs(row, 0) * inputs(row, 1);
  }
  const hf::Dataset data{inputs, targets};
  const hf::BackendHandle backend = hf::make_backend({.log = {}});
  hf::Network net(backend, hf::mlp({2, 16, 1}));

  // Is the mathematics right? Finite differences are the judge.
  const hf::DerivativeCheck derivatives = hf::check_derivatives(net, data);
  std::printf("%s\n", derivatives.report.c_str());

  // Are the kernels right? The check is slow, so switch it on only around the part in doubt.
  try {
    hf::train(net, data, {.max_updates = 10});
    backend.set_cross_check(true);
    hf::train(net, data, {.max_updates = 2});
    backend.set_cross_check(true, {"mlp_gradient", "mlp_product"});
    hf::train(net, data, {.max_updates = 2});
    backend.set_cross_check(false);
  } catch (const hf::CheckError& mismatch) {
    std::printf("%s\n", mismatch.what());
    return 1;
  }
  const std::string report = backend.cross_check_report();
  std::printf("%s\n", report.c_str());
  return derivatives.passed && report.find("cg_advance") != std::string::npos ? 0 : 1;
}
