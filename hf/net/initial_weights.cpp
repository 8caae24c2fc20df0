#include "hf/net/initial_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hf/core/host_algebra.hpp"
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

void draw_recurrent(std::span<double> weights, Index width, const Initialization& initialization,
                    Random& random) {
  Matrix square(width, width);
  const Initialization drawn = initialization.orthogonal ? Initialization{} : initialization;
  for (Index unit = 0; unit < width; ++unit)
    draw_unit({&square(unit, 0), &square(unit, 0) + width}, drawn, 1, random);
  if (initialization.orthogonal) square = orthogonal_factor(square);
  // Every unit has an input, so the connections have a cycle and the radius is not 0.
  const double factor =
      initialization.spectral_radius / (initialization.orthogonal ? 1 : spectral_radius(square));
  std::ranges::transform(square, weights.begin(), [&](double weight) { return factor * weight; });
}

void draw_layer(std::span<double> flat, const LayerLayout& layer, const Initialization& initialization,
                Random& random) {
  const double deviation = initialization.scale * default_deviation(layer, initialization.scheme);
  for (const FlatTensor& tensor : layer.tensors) {
    const std::span<double> values = flat.subspan(tensor.range.first, tensor.range.count);
    if (tensor.kind == FlatTensor::Kind::weights) {
      for (Index first = 0; first < tensor.range.count; first += layer.inputs)
        draw_unit(values.subspan(first, layer.inputs), initialization, deviation, random);
    } else if (tensor.kind == FlatTensor::Kind::recurrent_weights) {
      for (Index first = 0; first < tensor.range.count; first += layer.width * layer.width)
        draw_recurrent(values.subspan(first), layer.width, initialization, random);
    } else if (layer.cell == Cell::lstm && tensor.name == "bias_ih") {
      // An open forget gate lets the first gradients reach back in time.
      std::ranges::fill(values.subspan(layer.width, layer.width), 1);
    }
  }
}

}  // namespace

std::vector<double> initial_weights(const Layout& layout, const Initialization& initialization,
                                    std::uint64_t seed) {
  require(initialization.scale >= 0 && initialization.scale <= 1e30,
          "initialization.scale must be from 0 to 1e30, not {}", initialization.scale);
  require(initialization.connections >= 1, "initialization.connections must be 1 or more, not {}",
          initialization.connections);
  require(initialization.spectral_radius >= 0 && initialization.spectral_radius <= 1e6,
          "initialization.spectral_radius must be from 0 to 1e6, not {}", initialization.spectral_radius);
  std::vector<double> flat(layout.flat_size());
  std::uint64_t stream = 0;
  for (const LayerLayout& layer : layout.layers()) {
    Random random(seed, Random::Use::weights, stream++);
    draw_layer(flat, layer, initialization, random);
  }
  return flat;
}

}  // namespace hf
