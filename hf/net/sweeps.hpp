#pragma once

#include "hf/net/activation_step.hpp"
#include "hf/net/connections.hpp"
#include "hf/net/recurrent_layer.hpp"

namespace hf {

/// What of the trace will be read after a forward sweep.
enum class Keep { last_outputs, all_outputs, everything };

/// The three passes through a net. With J the Jacobian of its nodes' outputs with respect to the parameters,
/// the tangent sweep computes J v and the adjoint sweep J' u. Both are linear: they only use what the forward
/// sweep left in the trace. They go a layer at a time, and in a closed loop also a step at a time, so they
/// suit any net. A plain feed-forward net also has them as whole operations (mlp_ops.hpp), which are faster.
struct Sweeps {
  Backend& backend;
  const Layout& layout;
  Tensor parameters;
  const TraceView& trace;
  Index truncation = 0;  ///< As in op::Timeline.

  /// The operand of whole sweeps.
  op::Mlp as_mlp() const;

  /// Fills the trace.
  void forward(Keep keep) const;

  /// Leaves in `d` how each node's outputs change along the direction.
  void tangent(const Tensor& direction, const NetRoom& d) const;

  /// Takes u from the nodes of `d` that are `seeded`, and leaves in `d` the derivatives at each layer's sums.
  void adjoint(const NetRoom& d, const Reached& seeded) const;
  /// Follows `adjoint`: result = factor J' u.
  void collect(const NetRoom& d, double factor, const op::Out& result) const;
  /// As `collect`, with the square of each row's own part. A whole sequence's would take a product for each
  /// case. It overwrites `d`, and needs room for any layer's inputs.
  void collect_squares(const NetRoom& d, const Tensor& room, double factor, const op::Out& result) const;

  Connections connections(Node layer, Stretch at = {}) const { return {backend, layout.layers()[layer], at}; }
  /// Of a dense layer.
  ActivationStep activation(Node layer, Stretch at = {}) const;

 private:
  RecurrentLayer recurrent(Node layer, const NetRoom& room) const;
  bool is_recurrent(Node layer) const { return layout.layers()[layer].is_recurrent(); }
  Index stretches() const { return layout.has_plant() ? trace.inputs.steps : 1; }
  bool is_cut_before(Stretch at) const { return truncation > 0 && at.number % truncation == 0; }
  void forward_by_layers() const;
  void forget_states(const NetRoom& d) const;
};

/// Whether structural damping penalises changes in this layer's outputs.
bool is_hidden_state(const Layout& layout, Node layer);

}  // namespace hf
