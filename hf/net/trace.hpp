#pragma once

// The memory that sweeps work in.

#include <vector>

#include "hf/net/layout.hpp"

namespace hf {

struct Chunk {
  Index first = 0;
  Index rows = 0;
};

/// Covers the rows with chunks of `chunk_rows`, and a shorter last one.
std::vector<Chunk> chunks(Index rows, Index chunk_rows);

/// What goes into a net. A case is `steps` adjacent rows. Only recurrent layers look at more than the rows.
struct Inputs {
  Tensor rows;
  Index steps = 1;
  Tensor lengths{};  ///< Optional, for each case.
  Tensor states{};   ///< Optional: the net's state before each case.

  Inputs slice(Chunk chunk) const {
    const auto of_cases = [&](const Tensor& all) {
      return all.slice_rows(chunk.first / steps, chunk.rows / steps);
    };
    return {rows.slice_rows(chunk.first, chunk.rows), steps, of_cases(lengths), of_cases(states)};
  }
};

/// Where one layer puts its values or, in the linear sweeps, their derivatives. A dense layer has only
/// outputs.
struct LayerRoom {
  Tensor outputs;
  Tensor sums;
  Tensor state;     ///< A row for each case.
  Tensor products;  ///< Scratch for a scan.
};

/// A LayerRoom for each layer.
class Rooms {
 public:
  /// For up to that many rows, in cases of `fewest_steps` or more.
  Rooms(Backend& backend, const Layout& layout, Index rows, Index fewest_steps);

  LayerRoom at(std::size_t layer, Chunk chunk, Index steps) const;
  /// All layers' states side by side.
  const Tensor& states() const { return states_; }

 private:
  const Layout& layout_;
  std::vector<Buffer> outputs_, sums_, products_;
  Buffer states_;
};

enum class Slopes { dropped, kept };

/// What the forward sweep leaves of one layer. Slopes are left out where they are 1, or are not kept.
struct LayerTrace {
  Inputs inputs;  ///< With this layer's own part of the states.
  LayerRoom room;
  Tensor slopes;
  Tensor joined;  ///< What a recurrent layer's whole matrix multiplies (LayerLayout).
  Tensor rates;
};

using TraceView = std::vector<LayerTrace>;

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
  std::vector<Buffer> slopes_, joined_, rates_;
};

/// Room for the derivatives of a trace. The tangent and adjoint sweeps take turns with it.
class Derivatives {
 public:
  Derivatives(Backend& backend, const Layout& layout, Index rows, Index steps, Index truncation)
      : rooms_(backend, layout, rows, steps), truncation_(truncation) {}

  LayerRoom at(std::size_t layer, const TraceView& trace) const {
    const Inputs& inputs = trace.front().inputs;
    return rooms_.at(layer, {0, inputs.rows.rows}, inputs.steps);
  }
  Tensor at_outputs(const TraceView& trace) const { return at(trace.size() - 1, trace).outputs; }
  /// As in op::Timeline.
  Index truncation() const { return truncation_; }

 private:
  Rooms rooms_;
  Index truncation_;
};

}  // namespace hf
