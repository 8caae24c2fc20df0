#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hf/api/activation.hpp"
#include "hf/api/loss.hpp"
#include "hf/api/types.hpp"

namespace hf {

/// activation(W x + b), where x is the outputs of its sources side by side. With a cell, the layer is
/// recurrent.
struct Layer {
  Index width = 0;
  Activation activation{};  ///< A GRU's or LSTM's is always tanh.
  Cell cell = Cell::none;
  /// For a leaky cell: each unit's time constant, in steps, from 1 up. One value stands for all units.
  std::vector<double> time_constants{};
  /// Makes the state before a sequence's first step a parameter. Otherwise it is 0.
  bool learns_initial_state = false;

  /// What other layers, loss terms, messages and the layer's tensors call it. Default: "layers.K", from 0.
  std::string name{};
  /// Its sources: names of layers, or "input". Default: the layer before it in the list, or else the input.
  std::vector<std::string> from{};
  /// Layers of its own width, or the input, that are added to W x + b as they are. Not for a GRU or LSTM.
  std::vector<std::string> adds{};
  /// If not, b is 0 from the start, and training leaves it as it is.
  bool learns_bias = true;

  bool operator==(const Layer&) const = default;
};

/// A further part of what training lowers: a multiple of a loss on any layer's outputs.
struct LossTerm {
  std::string layer{};  ///< Default: the last. In a closed loop, "plant" stands for its states.
  Loss loss{};
  double weight = 1;
  /// The target of every output. Without it, the targets come with the Dataset.
  std::optional<double> level{};

  bool operator==(const LossTerm&) const = default;
};

/// weight * |output - level|, for each of the layer's outputs.
inline LossTerm l1_penalty(std::string layer, double weight, double level = 0) {
  return {std::move(layer), absolute_loss(), weight, level};
}

/// weight * (output - level)^2 / 2, for each of the layer's outputs.
inline LossTerm l2_penalty(std::string layer, double weight, double level = 0) {
  return {std::move(layer), squared_loss(), weight, level};
}

/// Any graph of layers without a cycle. The last in the list gives the outputs, and the others may come in
/// any order. With a softmax or logistic loss the last layer is linear: it gives the logits, and prediction
/// turns them into probabilities.
struct Architecture {
  Index inputs = 0;
  std::vector<Layer> layers{};
  Loss loss{};
  std::vector<LossTerm> terms{};  ///< They are added to `loss`.

  /// It makes no difference whether a default name or source is spelled out.
  bool operator==(const Architecture& other) const;
};

/// `widths` runs from the inputs to the outputs. The last layer is linear, and the others have `hidden`.
Architecture mlp(const std::vector<Index>& widths, const Activation& hidden = tanh(), const Loss& loss = {});

/// As mlp, with recurrent hidden layers. Leaky units get time constants from 1 to 100, in equal ratios.
Architecture rnn(const std::vector<Index>& widths, Cell cell = Cell::elman, const Activation& hidden = tanh(),
                 const Loss& loss = {});

/// Such as "8 -> 64 tanh -> 1 linear, squared loss".
std::string to_string(const Architecture& architecture);

}  // namespace hf
