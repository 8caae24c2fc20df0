#include <algorithm>
#include <array>
#include <cmath>

#include "hf/core/base/require.hpp"
#include "hf/net/graph/graph.hpp"
#include "hf/net/layer/layout.hpp"

namespace hf {
namespace {

/// Far beyond any memory, and low enough that no size computed from it can overflow.
constexpr Index widest_layer = Index{1} << 30;

void validate(const Layer& layer, const std::string& name) {
  require(layer.cell != Cell::automatic, "{} needs a certain cell; only a model can choose its own", name);
  const Index widest = layer.cell == Cell::none ? widest_layer : widest_recurrent_layer;
  require(layer.width >= 1 && layer.width <= widest, "{} must have from 1 to {} units, not {}", name, widest,
          layer.width);
  require(shape_of(layer.cell).gates == 1 || layer.activation == tanh(),
          "{} has {} cells, so its activation must be tanh, not {}", name, to_string(layer.cell),
          layer.activation.name());
  require(layer.cell != Cell::none || !layer.learns_initial_state,
          "{} is not recurrent, so it has no initial state to learn", name);
  require(layer.cell == Cell::none || rule_of(layer.activation).is_elementwise(),
          "{} is recurrent, so its activation must work unit by unit, which {} does not; put that in a dense "
          "layer after it",
          name, layer.activation.name());
  require(shape_of(layer.cell).gates == 1 || layer.adds.empty(),
          "{} has {} cells, with several sums for each unit, so nothing can be added to it; add both to a "
          "later layer",
          name, to_string(layer.cell));
  require(layer.activation != softmax() || layer.width >= 2, "{} has one unit, whose softmax is always 1",
          name);
  const Index constants = std::ssize(layer.time_constants);
  require(layer.cell == Cell::leaky || constants == 0, "{} has time constants, which only leaky cells use",
          name);
  require(layer.cell != Cell::leaky || constants == 1 || constants == layer.width,
          "{} needs one time constant, or one for each of its {} units, but has {}", name, layer.width,
          constants);
  for (const double constant : layer.time_constants) {
    require(constant >= 1 && std::isfinite(constant),
            "{} has a time constant of {}, but each must be 1 step or more", name, constant);
  }
}

void validate_connections(const Architecture& architecture, const Graph& graph, Node layer) {
  const auto width_of = [&](Node node) {
    return node == input_node ? architecture.inputs : architecture.layers[node].width;
  };
  Index inputs = 0;
  for (const Node source : graph[layer].sources) inputs += width_of(source);
  require(inputs <= widest_layer, "{} has {} inputs, but the limit is {}", graph.label_of(layer), inputs,
          widest_layer);
  for (const Node addend : graph[layer].addends) {
    require(width_of(addend) == width_of(layer),
            "{} has {} units, so it cannot add {}, which has {}; to give that weights, list it in `from`",
            graph.label_of(layer), width_of(layer), graph.label_of(addend), width_of(addend));
  }
}

void validate(const Loss& loss, const Layer& layer, const std::string& name) {
  require(!rule_of(loss).takes_logits() || layer.activation == linear(),
          "the {0} loss applies the {0} function itself, so {1} must be linear, not {2}", loss.name(), name,
          layer.activation.name());
  require(loss != softmax_loss() || layer.width >= 2,
          "a softmax over the one output of {} is always 1: use two outputs, or the logistic loss", name);
}

void validate(const LossTerm& term, const std::string& name) {
  require(term.weight >= 0 && term.weight <= 1e30,
          "the weight of a loss term on {} must be from 0 to 1e30, not {}", name, term.weight);
  if (!term.level) return;
  require(!rule_of(term.loss).target_count,
          "the loss '{}' on {} has its own number of targets, so it takes no level", term.loss.name(), name);
  require(term.loss != softmax_loss(), "the softmax loss on {} needs targets, not a level", name);
  const bool is_chance = term.loss == logistic_loss();
  const double low = is_chance ? 0 : -1e30, high = is_chance ? 1 : 1e30;
  require(*term.level >= low && *term.level <= high,
          "the level of a loss term on {} must be from {} to {}, not {}", name, low, high, *term.level);
}

/// `value(part)` is what a custom part gives at some argument.
template <class Part, class Value>
void require_one_function_for_each_name(std::string_view what, const std::vector<Part>& parts,
                                        const Value& value) {
  std::map<std::string_view, const Part*> first;
  for (const Part& part : parts) {
    if (!rule_of(part).is_custom()) continue;
    const Part& known = *first.emplace(part.name(), &part).first->second;
    const auto agrees_at = [&](double x) {
      return !(std::abs(value(rule_of(known), x) - value(rule_of(part), x)) > 0);
    };
    require(&rule_of(known) == &rule_of(part) ||
                (known == part && std::ranges::all_of(std::array{-2.7, -0.3, 0.6, 3.1}, agrees_at)),
            "two different custom {} are both named '{}', and a file could not tell them apart", what,
            part.name());
  }
}

// Functions cannot be compared, but those of single numbers can be tried.
void require_unique_names(const Architecture& architecture) {
  std::vector<Activation> activations;
  std::vector<Loss> losses{architecture.loss};
  std::ranges::transform(architecture.layers, std::back_inserter(activations), &Layer::activation);
  std::ranges::transform(architecture.terms, std::back_inserter(losses), &LossTerm::loss);
  require_one_function_for_each_name("activations", activations, [](const ActivationRule& rule, double x) {
    return rule.is_elementwise() ? rule.call(Matrix{{x}}).values(0, 0) : 0;
  });
  require_one_function_for_each_name("losses", losses, [](const LossRule& rule, double x) {
    return rule.kind == LossKind::custom_output ? rule.call(Matrix{{x}}, Matrix{{1.0}}).values(0, 0) : 0;
  });
}

}  // namespace

void validate(const Architecture& architecture, const Graph& graph) {
  require(architecture.inputs >= 1 && architecture.inputs <= widest_layer,
          "a net must have from 1 to {} inputs, not {}", widest_layer, architecture.inputs);
  for (const Node layer : graph.order()) {
    validate(architecture.layers[layer], graph.label_of(layer));
    validate_connections(architecture, graph, layer);
  }
  validate(architecture.loss, architecture.layers.back(), "the last layer");
  for (const LossTerm& term : architecture.terms) {
    const Node node = graph.node_of(term);
    require(node != plant_node || !rule_of(term.loss).takes_logits(),
            "a loss on the plant's states cannot be {}", term.loss.name());
    if (node != plant_node) validate(term.loss, architecture.layers[node], graph.label_of(node));
    validate(term, graph.label_of(node));
  }
  require_unique_names(architecture);
}

}  // namespace hf
