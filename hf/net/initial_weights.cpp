#include "hf/net/initial_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hf/core/random.hpp"
#include "hf/core/require.hpp"

namespace hf {
namespace {

using Scheme = Initialization::Scheme;

/// A variance of 1 / inputs keeps the variance of a unit's sum near that of its inputs. A ReLU passes on
/// half of it, so it starts with twice as much (He et al. 2015).
double default_deviation(const LayerLayout& layer, Scheme scheme) {
  if (scheme == Scheme::sparse) return 1;
  return std::sqrt((layer.activation == ActivationKind::relu ? 2.0 : 1.0) /
                   static_cast<double>(layer.inputs));
}

void draw_unit(std::span<double> weights, const Initialization& initialization, double deviation,
               Random& random) {
  if (initialization.scheme == Scheme::sparse) {
    const auto inputs = static_cast<Index>(weights.size());
    for (const Index input : random.choose(std::min(initialization.connections, inputs), inputs)) {
      weights[input] = deviation * random.normal();
    }
    return;
  }
  for (double& weight : weights) {
    const bool uniform = initialization.scheme == Scheme::uniform;
    weight = deviation * (uniform ? std::numbers::sqrt3 * (2 * random.uniform() - 1) : random.normal());
  }
}

}  // namespace

std::vector<double> initial_weights(const Layout& layout, const Initialization& initialization,
                                    std::uint64_t seed) {
  require(initialization.scale >= 0 && initialization.scale <= 1e30,
          "initialization.scale must be from 0 to 1e30, not {}", initialization.scale);
  require(initialization.connections >= 1, "initialization.connections must be 1 or more, not {}",
          initialization.connections);
  std::vector<double> flat(layout.flat_size());
  std::uint64_t stream = 0;
  for (const LayerLayout& layer : layout.layers()) {
    Random random(seed, Random::Use::weights, stream++);
    const double deviation = initialization.scale * default_deviation(layer, initialization.scheme);
    for (Index unit = 0; unit < layer.width; ++unit) {
      draw_unit(std::span(flat).subspan(layer.flat_first + unit * layer.inputs, layer.inputs), initialization,
                deviation, random);
    }
  }
  return flat;
}

}  // namespace hf
