#pragma once

#include <string>
#include <vector>

#include "hf/core/types.hpp"
#include "hf/net/activation.hpp"
#include "hf/net/loss.hpp"

namespace hf {

/// activation(W x + b), where x is the output of the layer before. With a cell, the layer is recurrent.
struct Layer {
  Index width = 0;
  Activation activation{};  ///< A GRU's or LSTM's is always tanh.
  Cell cell = Cell::none;
  /// For a leaky cell: each unit's time constant, in steps, from 1 up. One value stands for all units.
  std::vector<double> time_constants{};
  /// Makes the state before a sequence's first step a parameter. Otherwise it is 0.
  bool learns_initial_state = false;

  bool operator==(const Layer&) const = default;
};

/// With a softmax or logistic loss the last layer is linear: it gives the logits, and prediction turns them
/// into probabilities.
struct Architecture {
  Index inputs = 0;
  std::vector<Layer> layers{};
  Loss loss{};

  bool operator==(const Architecture&) const = default;
};

/// `widths` runs from the inputs to the outputs. The last layer is linear, and the others have `hidden`.
Architecture mlp(const std::vector<Index>& widths, const Activation& hidden = tanh(), const Loss& loss = {});

/// As mlp, with recurrent hidden layers. Leaky units get time constants from 1 to 100, in equal ratios.
Architecture rnn(const std::vector<Index>& widths, Cell cell = Cell::elman, const Activation& hidden = tanh(),
                 const Loss& loss = {});

/// Such as "8 -> 64 tanh -> 1 linear, squared loss".
std::string to_string(const Architecture& architecture);

}  // namespace hf
