#pragma once

#include "hf/core/backend/backend.hpp"
#include "hf/core/ops/op.hpp"

namespace hf {

class Backend;

/// Whether the operation is a fusion of simpler ones.
bool is_composite(const Op& op);

/// Runs a composite as primitives. This is its specification, its fallback on a backend that does not fuse
/// it, and the cross-check's oracle.
void lower(Backend& backend, const Op& op);

/// The elements of `workspace` with which the lowering allocates nothing. 0 for an operation without one.
Index workspace_for_lowering(const Op& op);

// The lowerings of mlp_ops.hpp: a layer at a time, with a matrix product for each term.

/// out = in W'
inline op::MatMul apply_weights(const Tensor& in, const Tensor& weights, const op::Out& out) {
  return {.a = in, .b = weights, .out = out, .transpose_b = true};
}

/// out = factor * deltas' inputs, the derivative at the weights that multiply those inputs
inline op::MatMul sum_outer_products(const Tensor& deltas, const Tensor& inputs, double factor,
                                     const op::Out& out) {
  return {.a = deltas, .b = inputs, .out = out, .transpose_a = true, .factor = factor};
}

/// tangents = H tangents, row by row
void apply_curvature(Backend& backend, const op::LossCurvature& curvature, const Tensor& tangents);

/// The workspace with which the lowering of a linear sweep allocates nothing.
Index workspace_for_lowering(const op::Mlp& net);

void steps(Backend& backend, const op::MlpForward& op);
void steps(Backend& backend, const op::MlpGradient& op);
void steps(Backend& backend, const op::MlpProduct& op);

/// The elements of `scratch` that it needs.
Index scratch_for(const op::JetResiduals& op);
void steps(Backend& backend, const op::JetResiduals& op);

}  // namespace hf
