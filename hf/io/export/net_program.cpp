#include "hf/io/export/net_program.hpp"

#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/net/network_state.hpp"

namespace hf {
namespace {

/// One layer's formulas, which are PyTorch's.
struct LayerFormulas {
  VectorProgram& program;
  const NetLayer& layer;
  std::span<const double> parameters;  ///< Of the whole net.

  /// W x + b, by the positions of W and b among the layer's tensors.
  Slots affine(int weights, Slots x, int bias) const {
    const auto tensor = [&](int k) {
      return parameters.subspan(layer.tensors[k].range.first, layer.tensors[k].range.count);
    };
    return program.affine(tensor(weights), x, tensor(bias));
  }

  Slots activate(Slots sums, const std::vector<Slots>& addends) const {
    const ActivationRule& rule = layer.activation;
    require(!rule.is_custom(), "the activation '{}' is a function of your own, so it cannot be exported",
            excerpt(rule.name));
    for (const Slots& addend : addends) sums = sums + addend;
    const auto [sigma, tau_rc, tau_ref, amplitude] = rule.soft_lif;
    if (rule.kind != ActivationKind::soft_lif) return program.apply(rule.name, sums);
    return program.apply(rule.name, sums, {sigma, tau_rc, tau_ref, amplitude});
  }

  /// The next state, which begins with the outputs. The gates are in the order of cells.hpp.
  Slots advance(Cell cell, Slots x, const std::vector<Slots>& addends, Slots state) const {
    const Index width = layer.width;
    const Slots h = state.part(0, width), of_x = affine(0, x, 2), of_h = affine(1, h, 3);
    const auto gate = [&](Slots all, Index k) { return all.part(k * width, width); };
    if (cell == Cell::gru) {
      const Slots gates = program.apply("logistic", of_x.part(0, 2 * width) + of_h.part(0, 2 * width));
      const Slots candidate = program.apply("tanh", gate(of_x, 2) + gate(gates, 0) * gate(of_h, 2));
      return candidate + gate(gates, 1) * (h - candidate);
    }
    const Slots sums = of_x + of_h;
    if (cell == Cell::lstm) {
      const auto opening = [&](Index k) { return program.apply("logistic", gate(sums, k)); };
      const Slots c =
          opening(1) * state.part(width, width) + opening(0) * program.apply("tanh", gate(sums, 2));
      return program.join({opening(3) * program.apply("tanh", c), c});
    }
    const Slots y = activate(sums, addends);
    // A leaky layer's constants are 1 over its time constants.
    return cell == Cell::elman ? y : h + program.constant(layer.constants) * (y - h);
  }
};

}  // namespace

NetStep step_of_net(const Network& network, Slots inputs, Slots state) {
  VectorProgram& program = *inputs.program;
  const Layout& layout = state_of(network).layout;
  const std::vector<double> parameters = network.parameters();
  std::vector<Slots> outputs(layout.layers().size()), next_states(outputs.size());
  const auto values_of = [&](const std::vector<Node>& nodes) {
    std::vector<Slots> values;
    values.reserve(nodes.size());
    for (const Node node : nodes) values.push_back(node == input_node ? inputs : outputs[node]);
    return values;
  };
  for (const Node k : layout.graph().order()) {
    const NetLayer& layer = layout.layer(k);
    const LayerFormulas formulas{program, layer, parameters};
    const Slots x = program.join(values_of(layout.graph()[k].sources));
    if (layer.is_recurrent()) {
      next_states[k] = formulas.advance(network.architecture().layers[k].cell, x, values_of(layer.addends),
                                        state.part(layer.state_first, layer.buffers.state));
      outputs[k] = next_states[k].part(0, layer.width);
    } else {
      outputs[k] = formulas.activate(formulas.affine(0, x, 1), values_of(layer.addends));
    }
  }
  // The softmax and logistic losses have the names of the functions that give their probabilities.
  const LossRule& loss = layout.loss();
  return {program.apply(loss.takes_logits() ? loss.name : "linear", outputs.back()),
          program.join(next_states)};
}

}  // namespace hf
