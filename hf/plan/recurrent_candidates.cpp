#include "hf/plan/recurrent_candidates.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "hf/core/base/host_algebra.hpp"
#include "hf/core/base/tensor.hpp"

namespace hf {

std::string_view to_string(RecurrentKind kind) {
  constexpr std::array<std::string_view, recurrent_kinds> names{"none",  "linear", "blocks",
                                                                "elman", "leaky",  "gru"};
  return names.at(static_cast<std::size_t>(kind));
}

Architecture architecture_of(RecurrentKind kind, const Architecture& ends, Index steps) {
  const Index outputs = ends.layers.back().width,
              width = std::clamp<Index>(round_up(ends.inputs + outputs, 16), 16, 64);
  const Layer linear{.width = width / 2, .cell = Cell::elman, .name = "linear"},
      last{.width = outputs, .name = "output"};
  Architecture net{.inputs = ends.inputs, .loss = ends.loss};
  switch (kind) {
    case RecurrentKind::none: net.layers = {{.width = 1, .cell = Cell::elman}, last}; break;
    case RecurrentKind::linear: net.layers = {linear, last}; break;
    case RecurrentKind::blocks:
      net.layers = {linear,
                    {.width = width, .activation = tanh(), .name = "static"},
                    {.width = width / 2, .cell = Cell::elman, .name = "second", .from = {"linear", "static"}},
                    last};
      break;
    case RecurrentKind::elman: return rnn({ends.inputs, width, outputs}, Cell::elman, tanh(), ends.loss);
    case RecurrentKind::gru: return rnn({ends.inputs, width, outputs}, Cell::gru, tanh(), ends.loss);
    case RecurrentKind::leaky:
      net = rnn({ends.inputs, width, outputs}, Cell::leaky, tanh(), ends.loss);
      // The slowest unit settles within a case.
      for (Index unit = 0; double& time : net.layers.front().time_constants)
        time = std::pow(std::max(static_cast<double>(steps) / 6, 2.0),
                        static_cast<double>(unit++) / static_cast<double>(width - 1));
  }
  return net;
}

void silence_last_layer(Network& network) {
  std::vector<double> flat = network.parameters();
  const ParameterRange weights = network.weight_range(std::ssize(network.architecture().layers) - 1);
  std::fill_n(flat.begin() + weights.first, weights.count, 0);
  network.set_parameters(flat);
}

void stabilise_linear_layers(Network& network) {
  std::vector<double> flat = network.parameters();
  bool has_changed = false;
  for (Index k = 0; const Layer& layer : network.architecture().layers) {
    const ParameterRange weights = network.weight_range(k++);
    if (layer.cell != Cell::elman || layer.activation != Activation()) continue;
    // The recurrent weights are the last of the layer's.
    Matrix square(layer.width, layer.width);
    const auto first = flat.begin() + weights.first + weights.count - layer.width * layer.width;
    std::copy_n(first, layer.width * layer.width, square.begin());
    if (!(spectral_radius(square) > 1)) continue;
    std::ranges::copy(with_stable_eigenvalues(square), first);
    has_changed = true;
  }
  if (has_changed) network.set_parameters(flat);
}

}  // namespace hf
