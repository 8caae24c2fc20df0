#pragma once

#include <cstdint>
#include <string>

#include "hf/net/dataset.hpp"
#include "hf/net/network.hpp"

namespace hf {

struct DerivativeCheckOptions {
  double step = 1e-6;       ///< Of the central differences, relative to the size of the weights.
  double tolerance = 1e-5;  ///< For each relative error.
  std::uint64_t seed = 0;
};

/// The worst relative errors over all layers.
struct DerivativeCheck {
  bool passed = false;
  double gradient_error = 0;
  double curvature_error = 0;
  double asymmetry = 0;  ///< Between u'Gv and v'Gu.
  std::string report{};  ///< A table with a line for each of the net's tensors.
};

/// Compares the gradient and the Gauss-Newton product with finite differences, along a random direction in
/// each of the net's tensors. It works on a float64 copy of the net, on the net's own backend.
/// A ReLU within a step of its kink has no derivative there, and can fail the check.
DerivativeCheck check_derivatives(const Network& network, const Dataset& data,
                                  const DerivativeCheckOptions& options = {});

}  // namespace hf
