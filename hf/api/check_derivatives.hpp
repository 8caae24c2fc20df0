#pragma once

#include "hf/api/dataset.hpp"
#include "hf/api/derivative_check.hpp"
#include "hf/api/network.hpp"

namespace hf {

/// Compares the gradient, the Gauss-Newton product and any exact Hessian product with finite differences,
/// along a random direction in each of the net's tensors. That covers the derivatives which your own
/// activations, losses and plant give. It works on a float64 copy of the net, on the net's own backend,
/// and on this rank's cases alone.
/// Within a step of a kink, such as a ReLU's, there is no derivative, and the check can fail.
DerivativeCheck check_derivatives(const Network& network, const Dataset& data,
                                  const DerivativeCheckOptions& options = {});

}  // namespace hf
