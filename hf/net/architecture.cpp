#include "hf/net/architecture.hpp"

#include <cmath>

#include "hf/core/require.hpp"
#include "hf/net/layout.hpp"

namespace hf {

Architecture mlp(const std::vector<Index>& widths, const Activation& hidden, const Loss& loss) {
  require(widths.size() >= 2, "a net needs at least two widths, the inputs and the outputs, but got {}",
          widths.size());
  Architecture architecture{.inputs = widths.front(), .loss = loss};
  for (std::size_t k = 1; k < widths.size(); ++k) architecture.layers.push_back({widths[k], hidden});
  architecture.layers.back().activation = linear();
  return architecture;
}

Architecture rnn(const std::vector<Index>& widths, Cell cell, const Activation& hidden, const Loss& loss) {
  require(cell != Cell::none, "a recurrent net needs a cell; for a net without, use mlp");
  require(widths.size() >= 3, "a recurrent net needs a hidden layer between its inputs and its outputs");
  Architecture architecture = mlp(widths, hidden, loss);
  for (Layer& layer : std::span(architecture.layers).first(widths.size() - 2)) {
    layer.cell = cell;
    if (cell != Cell::leaky || layer.width > widest_recurrent_layer) continue;
    for (Index unit = 0; unit < layer.width; ++unit) {
      layer.time_constants.push_back(
          std::pow(100, (static_cast<double>(unit) + 0.5) / static_cast<double>(layer.width)));
    }
  }
  return architecture;
}

std::string to_string(const Architecture& architecture) {
  std::string text = std::to_string(architecture.inputs);
  for (const Layer& layer : architecture.layers) {
    text += fmt::format(" -> {}", layer.width);
    if (shape_of(layer.cell).gates == 1) text += fmt::format(" {}", layer.activation.name());
    if (layer.cell != Cell::none) text += fmt::format(" {}", to_string(layer.cell));
  }
  return fmt::format("{}, {} loss", text, architecture.loss.name());
}

}  // namespace hf
