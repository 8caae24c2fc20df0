#pragma once

// The three passes through a net. With J the Jacobian of the outputs with respect to the parameters, the
// tangent sweep computes J v and the adjoint sweep J' u. Both are linear: they only use what the forward
// sweep left in its trace. They go a layer at a time, and suit any net. A feed-forward net also has them as
// whole operations (mlp_ops.hpp), which are faster.

#include "hf/net/trace.hpp"

namespace hf {

/// A feed-forward net and its trace, as the operand of whole sweeps.
op::Mlp as_mlp(const Layout& layout, const Tensor& parameters, const TraceView& trace);

/// What of the trace a later sweep will read.
enum class Keep { last_outputs, everything };

/// Fills the trace, and returns the last layer's outputs.
Tensor forward(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
               Keep keep);

/// Leaves in `derivatives` how each layer's outputs change along the direction. The last layer's is J
/// direction.
void tangent(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Tensor& direction, const Derivatives& derivatives);

/// Whether structural damping penalises changes in this layer's outputs.
bool is_hidden_state(const Layout& layout, std::size_t layer);

/// The optional result = factor J' u, with u in `derivatives.at_outputs`. Afterwards `derivatives` holds, for
/// each layer, the derivative with respect to its sums before the activation.
///
/// After a tangent sweep, the optional scalar `structural` adds that multiple of each hidden state's tangent
/// to its adjoint. With K the Jacobian of those states, the result then gains factor * structural * K'K
/// direction.
void adjoint(Backend& backend, const Layout& layout, const Tensor& parameters, const TraceView& trace,
             const Derivatives& derivatives, double factor, const op::Out& result,
             const Tensor& structural = {});

/// Follows `adjoint`: result = factor * the sum over rows of the squares of each row's own part of J' u.
/// It overwrites `derivatives` and the trace, and needs room for the squares of the inputs.
void squared_adjoint(Backend& backend, const Layout& layout, const TraceView& trace,
                     const Derivatives& derivatives, const Tensor& squared_inputs, double factor,
                     const op::Out& result);

}  // namespace hf
