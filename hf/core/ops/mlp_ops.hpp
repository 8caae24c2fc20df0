#pragma once

// Fused sweeps through a chain of dense layers, y = f(x W' + b). All are composites, and no output overlaps
// an input. J is the Jacobian of the last layer's outputs with respect to the parameters.

#include <tuple>
#include <vector>

#include "hf/core/ops/formulas.hpp"
#include "hf/core/ops/operand.hpp"

namespace hf::op {

/// One layer, and its place in a vector of parameters: `width` padded rows of weights, and then the bias.
/// Padding is 0 in every vector, and stays 0.
struct MlpLayer {
  Index inputs;
  Index width;
  ActivationKind activation;
  Index first;   ///< On 16 bytes.
  Index stride;  ///< From one row of weights to the next.
  Index end;     ///< Where the next layer starts.

  MlpLayer(Index input_count, Index unit_count, ActivationKind kind, DType dtype, Index first_element)
      : inputs(input_count),
        width(unit_count),
        activation(kind),
        first(first_element),
        stride(padded_stride(inputs, dtype)),
        end(round_up(bias_first() + width, 16 / element_size(dtype))) {}

  bool has_slopes() const { return activation != ActivationKind::linear; }
  bool stores_slopes() const { return !has_slope_in_output(activation); }
  Index bias_first() const { return first + width * stride; }

  Tensor weights(const Tensor& vector) const { return vector.carve(first, width, inputs, stride); }
  Tensor bias(const Tensor& vector) const { return vector.slice_cols(bias_first(), width); }
};

/// A layer's slopes are those of this activation where it takes these values.
struct SlopeSource {
  ActivationKind activation;
  Tensor values;
};

/// A net on some rows of inputs.
struct Mlp {
  std::vector<MlpLayer> layers;
  In parameters, inputs;
  std::vector<Tensor> outputs;  ///< Of each layer. The forward sweep writes them, and the others read them.
  /// Empty, or an optional one for each layer. The forward sweep writes those that are there. The others need
  /// them of the layers that store slopes, and ignore the rest.
  std::vector<Tensor> slopes{};

  DType dtype() const { return parameters.dtype; }
  Index rows() const { return inputs.rows; }
  const Tensor& inputs_of(std::size_t layer) const { return layer == 0 ? inputs : outputs[layer - 1]; }
  Tensor stored_slopes(std::size_t layer) const { return slopes.empty() ? Tensor{} : slopes[layer]; }

  /// The exponential's slope is its value, so stored slopes can pass for its outputs.
  SlopeSource slopes_of(std::size_t layer) const {
    if (layers[layer].stores_slopes()) return {ActivationKind::exponential, stored_slopes(layer)};
    return {layers[layer].activation, outputs[layer]};
  }

  /// The last layer's outputs only count for their slopes, so the linear sweeps ignore them if it has none.
  bool reads_outputs_of(std::size_t layer) const {
    return layer + 1 < layers.size() || layers[layer].has_slopes();
  }
};

/// Writes the last layer's outputs, and the others' too if they are kept. Otherwise those are scratch.
struct MlpForward {
  Mlp net;
  bool keeps_hidden = true;

  static constexpr Signature signature{"mlp_forward", {"parameters", "inputs"}};
  auto operands() { return std::tie(net.parameters, net.inputs); }
};

/// result = factor * J' deltas
struct MlpGradient {
  Mlp net;
  In deltas;
  Out result;
  double factor = 1;
  Scratch workspace{};  ///< As many elements as Backend::workspace_for asks for.

  static constexpr Signature signature{"mlp_gradient",
                                       {"result", "parameters", "inputs", "deltas", "workspace"}};
  auto operands() { return std::tie(result, net.parameters, net.inputs, deltas, workspace); }
};

/// A loss's Hessian H in each row's outputs: diag(diagonal[i, :]), or that of SoftmaxCurvature for rows that
/// sum to 1, or with every operand left out the identity.
struct LossCurvature {
  In diagonal{};
  In probabilities{}, weights{};
};

/// result = factor * J' H J direction
struct MlpProduct {
  Mlp net;
  LossCurvature curvature;
  In direction;
  Out result;
  double factor = 1;
  /// As many elements as Backend::workspace_for asks for. Backend::prepare must have seen it since the net or
  /// the curvature last changed, so that the backend can keep them there in the form that suits it.
  Scratch workspace{};

  static constexpr Signature signature{
      "mlp_product",
      {"result", "parameters", "inputs", "diagonal", "probabilities", "weights", "direction", "workspace"}};
  auto operands() {
    return std::tie(result, net.parameters, net.inputs, curvature.diagonal, curvature.probabilities,
                    curvature.weights, direction, workspace);
  }
};

}  // namespace hf::op
