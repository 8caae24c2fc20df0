#pragma once

// The lowerings of mlp_ops.hpp: a layer at a time, with a matrix product for each term.

#include "hf/core/backend.hpp"

namespace hf {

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

/// The room with which the lowering of a linear sweep allocates nothing.
Index room_for_lowering(const op::Mlp& net);

void steps(Backend& backend, const op::MlpForward& op);
void steps(Backend& backend, const op::MlpGradient& op);
void steps(Backend& backend, const op::MlpProduct& op);

}  // namespace hf
