#pragma once

#include "hf/net/sweep/trace.hpp"

namespace hf {

/// What a plant adds to one step of a sweep. With x its state and u the net's outputs, the next state changes
/// by A dx + B du. The forward sweep stores A and B, so the linear sweeps stay on the backend.
/// `own` holds the values for the forward sweep, and otherwise their derivatives.
struct ClosedLoop {
  Backend& backend;
  const TraceView& trace;
  const Activations& own;
  Stretch at;

  /// Before the net's step: its state is what the step before left.
  void take_state() const;
  /// After it: calls the plant.
  void forward() const;
  void tangent() const;

  /// The adjoint of `tangent`. The derivatives of the plant's inputs must start as zeros.
  void adjoint(WrittenNodes& written) const;
  /// The adjoint of `take_state`.
  void return_state() const;

 private:
  Tensor state() const { return at.of(own.plant_inputs).slice_cols(0, own.plant_outputs.cols); }
  Tensor controls() const { return at.of(own.layers.back().outputs); }
  Tensor next() const { return at.of(own.plant_outputs); }
  Tensor previous() const { return own.plant_outputs.at_step(at.number - 1, at.count); }
};

}  // namespace hf
