#pragma once

// The memory that sweeps work in.

#include <vector>

#include "hf/net/layer/layout.hpp"

namespace hf {

/// The values of a whole net on some rows, or their derivatives.
struct Activations {
  std::vector<LayerActivations> layers;
  Tensor inputs;  ///< They have derivatives only in a closed loop.
  // In a closed loop: each step's row of data with its true state, of which `inputs` is a part, and the next
  // state.
  Tensor plant_inputs, plant_outputs;

  const Tensor& operator[](Node node) const {
    return node == input_node ? inputs : node == plant_node ? plant_outputs : layers[node].outputs;
  }
};

/// The nodes whose derivatives an adjoint sweep has written, so that the next writer must add.
class WrittenNodes {
 public:
  explicit WrittenNodes(const Activations& d) : is_written_(d.layers.size() - plant_node) {}

  /// `target` is the node's derivatives, or a stretch of them.
  op::Out write(Node node, const Tensor& target) {
    const bool adds = is_written_[node - plant_node];
    mark(node);
    return {target, adds};
  }
  void mark(Node node) { is_written_[node - plant_node] = true; }

 private:
  std::vector<bool> is_written_;
};

/// Owns the memory that Activations point to.
class ActivationBuffers {
 public:
  /// For up to that many rows, in cases of `fewest_steps` or more.
  ActivationBuffers(Backend& backend, const Layout& layout, Index rows, Index fewest_steps);

  Activations at(Interval chunk, Index steps) const;
  /// For the derivatives of a trace with those inputs. The tangent and adjoint sweeps take turns with it.
  Activations like(const Inputs& inputs) const { return at({0, inputs.rows.rows}, inputs.steps); }
  /// All layers' states side by side.
  const Tensor& states() const { return states_; }

 private:
  const Layout& layout_;
  std::vector<Buffer> outputs_, sums_, scratch_;
  Buffer states_, plant_inputs_, plant_outputs_;
};

/// Fused sweeps only need the slopes that do not follow from a layer's outputs.
enum class Slopes { dropped, for_fused_sweeps, kept, with_second_derivatives };

/// What the forward sweep leaves of a whole net for the other sweeps.
struct TraceView {
  Inputs inputs;
  Activations values;
  std::vector<LayerTrace> layers;
  Tensor by_state, by_controls;  ///< A plant's Jacobians, if slopes are kept.

  TraceView without_slopes() const;
};

/// Owns the memory that a TraceView points to.
class Trace {
 public:
  Trace(Backend& backend, const Layout& layout, Index rows, Index fewest_steps, Slopes slopes);

  /// As many rows as `inputs` has, from `first` on.
  TraceView over(const Inputs& inputs, Index first = 0) const;
  /// After a forward sweep, the state that each case ended in.
  const Tensor& states() const { return values_.states(); }

 private:
  const Layout& layout_;
  ActivationBuffers values_;
  std::vector<Buffer> joined_, slopes_, second_derivatives_, constants_;
  Buffer by_state_, by_controls_;
};

}  // namespace hf
