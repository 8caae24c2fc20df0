#pragma once

// The nets that a plan may try on series and sequences.

#include "hf/api/network.hpp"

namespace hf {

enum class RecurrentKind {
  none,    ///< It answers 0, and so leaves a forecast to its baseline.
  linear,  ///< A linear state-space model.
  /// Linear dynamics, a static nonlinearity with a bypass, and linear dynamics again. That covers the systems
  /// of Wiener and of Hammerstein, and both in series.
  blocks,
  elman,  ///< Its nonlinearity lies within the feedback, as an oscillator's may.
  leaky,  ///< Its slow units sum up their inputs, as masses and tanks do.
  gru,    ///< Its gates hold and switch.
};

inline constexpr Index recurrent_kinds = 6;

std::string_view to_string(RecurrentKind kind);

/// Between the inputs and the outputs of `ends`, and with its loss, for cases of that many steps.
Architecture architecture_of(RecurrentKind kind, const Architecture& ends, Index steps);

/// Makes the net answer 0, whatever its other layers do.
void silence_last_layer(Network& network);

/// Moves the poles of the net's linear recurrent layers onto the unit circle if they lie outside. A pole that
/// is too slow to show in a window would otherwise blow a long run up.
void stabilise_linear_layers(Network& network);

}  // namespace hf
