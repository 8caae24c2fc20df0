#pragma once

#include <functional>
#include <span>

#include "hf/api/matrix.hpp"

namespace hf {

/// One step of one case. What the plant writes starts as zeros.
struct PlantStep {
  Index step;  ///< From 0.
  std::span<const double> state;
  std::span<const double> given;     ///< The columns of this step's inputs that follow the state.
  std::span<const double> controls;  ///< The net's outputs.
  std::span<double> next;            ///< The state after this step.
  Matrix& by_state;                  ///< (i, j) is the derivative of next[i] by state[j].
  Matrix& by_controls;               ///< (i, j) is the derivative of next[i] by controls[j].
};

/// A system that the net controls in a closed loop: at each step the net sees the state, and the plant turns
/// its outputs into the next state.
struct Plant {
  Index states = 0;
  /// It runs on the host, on the calling thread, and never inside CG. It must depend on nothing but its
  /// argument.
  std::function<void(const PlantStep&)> advance{};
  /// The net does not see this many states, which are the first.
  Index hidden = 0;
};

}  // namespace hf
