#include "hf/net/architecture.hpp"

#include "hf/core/require.hpp"

namespace hf {

Architecture mlp(const std::vector<Index>& widths, const Activation& hidden, const Loss& loss) {
  require(widths.size() >= 2, "mlp needs at least two widths, the inputs and the outputs, but got {}",
          widths.size());
  Architecture architecture{.inputs = widths.front(), .loss = loss};
  for (std::size_t k = 1; k < widths.size(); ++k) architecture.layers.push_back({widths[k], hidden});
  architecture.layers.back().activation = linear();
  return architecture;
}

std::string to_string(const Architecture& architecture) {
  std::string text = std::to_string(architecture.inputs);
  for (const Layer& layer : architecture.layers) {
    text += fmt::format(" -> {} {}", layer.width, layer.activation.name());
  }
  return fmt::format("{}, {} loss", text, architecture.loss.name());
}

}  // namespace hf
