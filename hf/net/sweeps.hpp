#pragma once

// The three passes through a net. With J the Jacobian of the outputs with respect to the parameters, the
// tangent sweep computes J v and the adjoint sweep J' u. Both are linear: they only use what the forward
// sweep left in its trace.

#include <vector>

#include "hf/net/layout.hpp"

namespace hf {

enum class Slopes { dropped, kept };

/// The part of a Trace that belongs to some cases. Slopes are left out where they are 1, or are not kept.
struct TraceView {
  Tensor inputs;
  std::vector<Tensor> outputs;
  std::vector<Tensor> slopes;

  const Tensor& input_of(std::size_t layer) const { return layer == 0 ? inputs : outputs[layer - 1]; }
};

/// Room for each layer's outputs, and the slopes of its activation, for a number of rows.
class Trace {
 public:
  Trace(Backend& backend, const Layout& layout, Index rows, Slopes slopes);

  /// As many rows as `inputs` has, from `first` on.
  TraceView over(const Tensor& inputs, Index first = 0) const;

 private:
  std::vector<Buffer> outputs_;
  std::vector<Buffer> slopes_;
};

/// Room for a derivative at each layer's outputs. The tangent and adjoint sweeps take turns with it.
class Derivatives {
 public:
  Derivatives(Backend& backend, const Layout& layout, Index rows);

  Tensor at(std::size_t layer, Index rows) const { return layers_[layer].top(rows); }
  Tensor at_outputs(Index rows) const { return layers_.back().top(rows); }

 private:
  std::vector<Buffer> layers_;
};

/// Fills the trace, and returns the last layer's outputs.
Tensor forward(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace);

/// Leaves J direction in `derivatives.at_outputs`.
void tangent(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Tensor& direction, const Derivatives& derivatives);

/// result = factor J' u, with u in `derivatives.at_outputs`. Afterwards `derivatives` holds, for each layer,
/// the derivative with respect to its sums before the activation.
void adjoint(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Derivatives& derivatives, double factor, const op::Out& result);

/// Follows `adjoint`: result = factor * the sum over rows of the squares of each row's own part of J' u.
/// It overwrites `derivatives` and the trace's outputs, and needs room for the squares of the inputs.
void squared_adjoint(Backend& backend, const Layout& layout, const TraceView& trace,
                     const Derivatives& derivatives, const Tensor& squared_inputs, double factor,
                     const op::Out& result);

struct Chunk {
  Index first = 0;
  Index rows = 0;
};

/// Covers the rows with chunks of `chunk_rows`, and a shorter last one.
std::vector<Chunk> chunks(Index rows, Index chunk_rows);

}  // namespace hf
