#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "hf/core/base/host_algebra.hpp"
#include "hf/core/base/random.hpp"
#include "hf/core/base/require.hpp"
#include "hf/net/layer/layout.hpp"

namespace hf {
namespace {

using Scheme = Initialization::Scheme;

void validate(const Initialization& initialization) {
  require(initialization.scale >= 0 && initialization.scale <= 1e30,
          "`initialization.scale` must be from 0 to 1e30, not {}", initialization.scale);
  require(initialization.connections >= 1, "`initialization.connections` must be 1 or more, not {}",
          initialization.connections);
  require(initialization.spectral_radius >= 0 && initialization.spectral_radius <= 1e6,
          "`initialization.spectral_radius` must be from 0 to 1e6, not {}", initialization.spectral_radius);
}

/// The initialisation of each connection.
class Schemes {
 public:
  Schemes(const Layout& layout, const NetworkOptions& options) : usual_(options.initialization) {
    validate(usual_);
    for (const auto& [from, to, initialization] : options.connections) {
      validate(initialization);
      const Node source = layout.graph().find(from, "a connection to initialise comes from");
      const Node target = layout.graph().find_layer(to, "a connection to initialise goes to");
      const NetLayer& layer = layout.layer(target);
      require(source == target ? layer.is_recurrent()
                               : std::ranges::count(layer.sources, source, &Source::node) > 0,
              "there are no weights from '{}' to '{}' to initialise", from, to);
      require(exceptions_.emplace(std::pair(source, target), initialization).second,
              "the connection from '{}' to '{}' is initialised twice", from, to);
    }
  }

  const Initialization& operator()(Node from, Node to) const {
    const auto found = exceptions_.find({from, to});
    return found != exceptions_.end() ? found->second : usual_;
  }

 private:
  Initialization usual_;
  std::map<std::pair<Node, Node>, Initialization> exceptions_;
};

/// A variance of 1 / inputs keeps the variance of a unit's sum near that of its inputs. A ReLU and its smooth
/// forms pass on half of it, as a sine does, so they start with twice as much (He et al. 2015).
double deviation_for(const NetLayer& layer, const Initialization& initialization) {
  using enum ActivationKind;
  if (initialization.scheme == Scheme::sparse) return initialization.scale;
  const bool halves =
      std::ranges::count(std::array{relu, softplus, silu, gelu, sine}, layer.activation.kind) > 0;
  return initialization.scale * std::sqrt((halves ? 2.0 : 1.0) / static_cast<double>(layer.inputs));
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

void draw_layer(std::span<double> flat, const NetLayer& layer, Node node, const Schemes& schemes,
                Random& random) {
  for (const FlatTensor& tensor : layer.tensors) {
    const std::span<double> values = flat.subspan(tensor.range.first, tensor.range.count);
    if (tensor.kind == FlatTensor::Kind::weights) {
      for (const Source& source : layer.sources) {
        const Initialization& initialization = schemes(source.node, node);
        const double deviation = deviation_for(layer, initialization);
        for (Index first = source.first; first < tensor.range.count; first += layer.inputs)
          draw_unit(values.subspan(first, source.width), initialization, deviation, random);
      }
    } else if (tensor.kind == FlatTensor::Kind::recurrent_weights) {
      for (Index first = 0; first < tensor.range.count; first += layer.width * layer.width)
        draw_recurrent(values.subspan(first), layer.width, schemes(node, node), random);
    } else if (tensor.first_ones.count > 0) {
      std::ranges::fill(values.subspan(tensor.first_ones.first, tensor.first_ones.count), 1);
    }
  }
}

}  // namespace

std::vector<double> initial_weights(const Layout& layout, const NetworkOptions& options) {
  const Schemes schemes(layout, options);
  std::vector<double> flat(layout.flat_size());
  for (Node node = 0; node <= layout.last_layer(); ++node) {
    Random random(options.seed, Random::Use::weights, node);
    draw_layer(flat, layout.layer(node), node, schemes, random);
  }
  return flat;
}

}  // namespace hf
