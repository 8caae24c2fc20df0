#pragma once

// What a sweep hands to one layer.

#include "hf/api/plant.hpp"
#include "hf/core/backend/backend.hpp"
#include "hf/core/base/selection.hpp"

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

/// One layer's values in the forward sweep, or their derivatives in the tangent and adjoint sweeps.
struct LayerActivations {
  Tensor outputs;
  Tensor sums;  ///< They may lie in the place of the outputs.
  // These two have a row for each case.
  Tensor state;
  Tensor scratch;
};

/// What the forward sweep leaves of one layer for the other sweeps.
struct LayerTrace {
  Tensor inputs;  ///< What the layer's whole matrix multiplies.
  Tensor outputs;
  Tensor slopes;              ///< Left out if there are none, or they are not kept.
  Tensor second_derivatives;  ///< Of an element-wise activation, if they are kept.
  Tensor constants;           ///< NetLayer::constants, in backend memory.
};

struct LayerPass {
  Backend& backend;
  const Tensor& parameters;
  const Inputs& inputs;
  const LayerTrace& trace;
  const LayerActivations& own;
  Stretch at{};
  Index truncation = 0;  ///< As in op::Timeline.
};

}  // namespace hf
