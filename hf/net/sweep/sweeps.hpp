#pragma once

#include "hf/net/sweep/trace.hpp"

namespace hf {

/// The linear part of a layer: from its sources and addends to its sums. `vector` is the parameters, or a
/// direction among them.
struct Connections {
  Backend& backend;
  const NetLayer& layer;
  Stretch at{};

  /// sums = x W' + the addends, where x is the sources side by side. `inputs` is x, and is filled first if it
  /// is not a source itself.
  void forward(const Tensor& parameters, const Activations& values, const Tensor& inputs,
               const Tensor& sums) const;

  /// sums += dx W' + the addends' changes
  void tangent(const Tensor& parameters, const Activations& d, const Tensor& sums) const;

  /// Gives each source its part of `deltas` W.
  void pass_to_sources(const Tensor& vector, const Tensor& deltas, const Activations& d,
                       WrittenNodes& written) const;
  /// Also gives each addend the deltas.
  void adjoint(const Tensor& parameters, const Tensor& deltas, const Activations& d,
               WrittenNodes& written) const;

  /// The derivatives at the matrix, over all rows.
  void collect(const Tensor& deltas, const Tensor& inputs, double factor, const op::Out& result) const;

 private:
  void add_addends(const Activations& values, const Tensor& sums) const;
};

/// What of the trace will be read after a forward sweep.
enum class Keep { last_outputs, all_outputs, everything };

/// The three passes through a net. With J the Jacobian of its nodes' outputs with respect to the parameters,
/// the tangent sweep computes J v and the adjoint sweep J' u. Both are linear: they only use what the forward
/// sweep left in the trace. They go a layer at a time, and in a closed loop also a step at a time, so they
/// suit any net. A plain feed-forward net also has them as fused operations (mlp_ops.hpp), which are faster.
struct Sweeps {
  Backend& backend;
  const Layout& layout;
  Tensor parameters;
  const TraceView& trace;
  Index truncation = 0;  ///< As in op::Timeline.

  /// The operand of the fused operations.
  op::Mlp as_mlp() const;

  /// Fills the trace.
  void forward(Keep keep) const;

  /// Leaves in `d` how each node's outputs change along the direction.
  void tangent(const Tensor& direction, const Activations& d) const;

  /// Takes u from the nodes of `d` that are `seeded`, and leaves in `d` the derivatives at each layer's sums.
  void adjoint(const Activations& d, const WrittenNodes& seeded) const;
  /// Follows `adjoint`: result = factor J' u.
  void collect(const Activations& d, double factor, const op::Out& result) const;
  /// As `collect`, with the square of each row's own part. Squaring a whole sequence's gradient would cost a
  /// product for each case. It overwrites `d`, and `scratch` must be as large as any layer's inputs.
  void collect_squares(const Activations& d, const Tensor& scratch, double factor,
                       const op::Out& result) const;

  Connections connections(Node layer, Stretch at = {}) const { return {backend, layout.layer(layer), at}; }
  /// `own` is the trace's values for the forward sweep, and otherwise their derivatives.
  LayerPass pass(Node layer, const Activations& own, Stretch at = {}) const {
    return {backend, parameters, trace.inputs, trace.layers[layer], own.layers[layer], at, truncation};
  }

 private:
  Index stretches() const { return layout.has_plant() ? trace.inputs.steps : 1; }
  bool is_cut_before(Stretch at) const { return truncation > 0 && at.number % truncation == 0; }
  void forward_by_layers() const;
  void forget_states(const Activations& d) const;
};

/// Whether structural damping penalises changes in this layer's outputs.
bool is_hidden_state(const Layout& layout, Node layer);

}  // namespace hf
