#include "hf/api/architecture.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "hf/core/base/require.hpp"
#include "hf/net/graph/graph.hpp"
#include "hf/net/layer/layout.hpp"

namespace hf {
namespace {

std::string describe(const Loss& loss) {
  const LossRule& rule = rule_of(loss);
  return rule.kind == LossKind::huber ? fmt::format("huber({}) loss", rule.delta) : rule.name + " loss";
}

}  // namespace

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

bool Architecture::operator==(const Architecture& other) const {
  const Architecture a = spelled_out(*this), b = spelled_out(other);
  return a.inputs == b.inputs && a.layers == b.layers && a.loss == b.loss && a.terms == b.terms;
}

std::string to_string(const Architecture& architecture) {
  const bool is_chain = std::ranges::all_of(without_defaults(architecture).layers, [](const Layer& layer) {
    return layer.name.empty() && layer.from.empty() && layer.adds.empty();
  });
  const Architecture whole = spelled_out(architecture);
  std::string text = fmt::format("{}{}", whole.inputs, is_chain ? "" : " inputs");
  for (const Layer& layer : whole.layers) {
    if (!is_chain) text += fmt::format("; {}: {}", layer.name, fmt::join(layer.from, ", "));
    text += fmt::format(" -> {}", layer.width);

    if (shape_of(layer.cell).gates == 1) text += fmt::format(" {}", layer.activation.name());
    if (layer.cell != Cell::none) text += fmt::format(" {}", to_string(layer.cell));
    if (!layer.adds.empty()) text += fmt::format(" (adds {})", fmt::join(layer.adds, ", "));
  }
  text += fmt::format("{} {}", is_chain ? "," : ";", describe(whole.loss));
  for (const LossTerm& term : whole.terms)
    text += fmt::format(" + {} {} on {}{}", term.weight, describe(term.loss), term.layer,
                        term.level ? fmt::format(" from {}", *term.level) : "");
  return text;
}

}  // namespace hf
