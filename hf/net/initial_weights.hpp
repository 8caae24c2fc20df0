#pragma once

#include <vector>

#include "hf/net/layout.hpp"
#include "hf/net/network.hpp"

namespace hf {

/// The flat parameter vector that a net starts from. It is drawn on the host, so a seed gives the same
/// weights on every backend.
std::vector<double> initial_weights(const Layout& layout, const NetworkOptions& options);

}  // namespace hf
