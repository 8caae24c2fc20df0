#pragma once

#include "hf/net/trace.hpp"

namespace hf {

/// A recurrent layer from its sums to its outputs. Only the product with the previous outputs depends on the
/// step before, so this is one scan, and the layer's Connections take all steps at once. `room` holds its
/// values for the forward sweep, and otherwise their derivatives.
struct RecurrentLayer {
  Backend& backend;
  const LayerLayout& layer;
  const Tensor& parameters;
  const Inputs& inputs;
  const LayerTrace& trace;
  const LayerRoom& room;

  void begin_forward() const { write_initial_state(room.state); }
  void begin_tangent(const Tensor& direction) const { write_learned_state(direction, room.state); }
  /// It goes on from the state in the room.
  void scan(Sweep sweep, Stretch at, Index truncation = 0) const;
  /// Puts the previous outputs among what the matrix multiplies, for the linear sweeps.
  void end_forward() const;
  /// After an adjoint sweep: the derivatives at a learned initial state.
  void collect(double factor, const op::Out& result) const;

 private:
  bool starts_from_parameters() const { return layer.learns_initial_state && !inputs.states; }
  void write_learned_state(const Tensor& vector, const Tensor& target) const;
  void write_initial_state(const Tensor& target) const;
  void activate_step_by_step(const op::Scan& scan) const;
};

}  // namespace hf
