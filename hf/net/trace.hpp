#pragma once

// The memory that sweeps work in.

#include <vector>

#include "hf/core/selection.hpp"
#include "hf/net/layout.hpp"

namespace hf {

/// What goes into a net. A case is `steps` adjacent rows. Only recurrent layers and plants look at more than
/// the rows.
struct Inputs {
  Tensor rows;
  Index steps = 1;
  Tensor lengths{};  ///< Optional, for each case.
  Tensor states{};   ///< Optional: the net's state before each case.
  const Plant* plant = nullptr;

  Inputs slice(Interval chunk) const {
    const auto of_cases = [&](const Tensor& all) {
      return all.slice_rows(chunk.first / steps, chunk.count / steps);
    };
    return {rows.slice_rows(chunk.first, chunk.count), steps, of_cases(lengths), of_cases(states), plant};
  }
};

/// The steps of each case that go through the layers together: all of them or, in a closed loop, one.
struct Stretch {
  Index number = 0;
  Index count = 1;  ///< Of stretches in a case.

  Tensor of(const Tensor& rows) const { return rows.at_step(number, count); }
  /// For Jacobians, which have several rows for each row of data, and are stored stretch after stretch.
  Tensor of_stack(const Tensor& stack) const {
    return stack.slice_rows(number * (stack.rows / count), stack.rows / count);
  }
};

/// Where one layer puts its values or, in the linear sweeps, their derivatives.
struct LayerRoom {
  Tensor outputs;
  Tensor sums;  ///< A dense layer's are in the place of its outputs.
  // For a recurrent layer, with a row for each case.
  Tensor state;
  Tensor products;  ///< Scratch for a scan.
};

/// The values of a whole net on some rows, or their derivatives.
struct NetRoom {
  std::vector<LayerRoom> layers;
  Tensor inputs;  ///< They have derivatives only in a closed loop.
  // In a closed loop: each step's row of data with its true state, of which `inputs` is a part, and the next
  // state.
  Tensor plant_inputs, plant_outputs;

  const Tensor& operator[](Node node) const {
    return node == input_node ? inputs : node == plant_node ? plant_outputs : layers[node].outputs;
  }
};

/// The nodes whose room an adjoint sweep has written to, so that the next writer must add.
class Reached {
 public:
  explicit Reached(const NetRoom& d) : is_reached_(d.layers.size() - plant_node) {}

  /// `room` is the node's, or a stretch of it.
  op::Out write(Node node, const Tensor& room) {
    const bool adds = is_reached_[node - plant_node];
    mark(node);
    return {room, adds};
  }
  void mark(Node node) { is_reached_[node - plant_node] = true; }

 private:
  std::vector<bool> is_reached_;
};

/// The memory of a NetRoom.
class Rooms {
 public:
  /// For up to that many rows, in cases of `fewest_steps` or more.
  Rooms(Backend& backend, const Layout& layout, Index rows, Index fewest_steps);

  NetRoom at(Interval chunk, Index steps) const;
  /// For the derivatives of a trace with those inputs. The tangent and adjoint sweeps take turns with it.
  NetRoom like(const Inputs& inputs) const { return at({0, inputs.rows.rows}, inputs.steps); }
  /// All layers' states side by side.
  const Tensor& states() const { return states_; }

 private:
  const Layout& layout_;
  std::vector<Buffer> outputs_, sums_, products_;
  Buffer states_, plant_inputs_, plant_outputs_;
};

enum class Slopes { dropped, kept, kept_with_bends };

/// What the forward sweep leaves of one layer, beside its room.
struct LayerTrace {
  Tensor inputs;  ///< What its whole matrix multiplies (LayerLayout).
  Tensor slopes;  ///< Left out if there are none, or they are not kept.
  Tensor bends;   ///< An element-wise activation's second derivatives, likewise.
  Tensor rates;
};

struct TraceView {
  Inputs inputs;
  NetRoom values;
  std::vector<LayerTrace> layers;
  Tensor by_state, by_controls;  ///< A plant's Jacobians, if slopes are kept.

  TraceView without_slopes() const;
};

class Trace {
 public:
  Trace(Backend& backend, const Layout& layout, Index rows, Index fewest_steps, Slopes slopes);

  /// As many rows as `inputs` has, from `first` on.
  TraceView over(const Inputs& inputs, Index first = 0) const;
  /// After a forward sweep, the state that each case ended in.
  const Tensor& states() const { return rooms_.states(); }

 private:
  const Layout& layout_;
  Rooms rooms_;
  std::vector<Buffer> joined_, slopes_, bends_, rates_;
  Buffer by_state_, by_controls_;
};

}  // namespace hf
