#pragma once

// Copies into the layouts of mlp_layered.cpp. A source is f32 or f64; a target is of its type, or bf16 for
// f32.

#include <optional>
#include <span>

#include "gpu/runtime/context.hpp"
#include "hf/core/ops/mlp_ops.hpp"

namespace hf::gpu {

struct Repack {
  Tensor source;
  Tensor target;  ///< Aligned. Whatever of it lies beyond the source becomes 0.
  bool transposes = false;
  bool appends_ones = false;  ///< As one more column of the source.
  std::optional<ActivationKind>
      slopes_of{};  ///< The source holds its outputs, and the target gets its slopes.
};

void repack(Context& context, const Repack& copy);

/// Writes each layer's [ weights | bias ] from an aligned vector of parameters to the first columns of its
/// target.
void unflatten(Context& context, const Tensor& vector, std::span<const op::MlpLayer> layers,
               std::span<const Tensor> targets);

}  // namespace hf::gpu
