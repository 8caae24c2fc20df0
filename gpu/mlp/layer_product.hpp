#pragma once

// The products of a sweep that goes a layer at a time, each with what follows it folded into its stores.
// Their operands are f64, f32 or bf16, with every row on 16 bytes; sums are never narrower than f32.

#include <span>

#include "gpu/runtime/context.hpp"
#include "hf/core/ops/mlp_ops.hpp"

namespace hf::gpu {

/// What becomes of a product's sums. With no operand, they are stored as they are. Except to activate, the
/// operand is read and the output written in whole packs, so both must have padded rows.
struct Finish {
  enum class Kind {
    activate,      ///< f(sums + operand), for a row of biases.
    apply_slopes,  ///< sums * f', where f took the values in the operand.
    multiply,      ///< sums * operand
  };

  Kind kind = Kind::multiply;
  Tensor operand{};
  ActivationKind activation = ActivationKind::linear;
};

/// out = finish(a b')
struct LayerProduct {
  Tensor a, b, out;
  Finish finish;
  Index side_by_side = 1;  ///< How many such products run at once.
};

/// [ dW | db ] = deltas' [ x | 1 ], for one layer's part of a vector of parameters.
struct LayerGradient {
  Tensor deltas;
  Tensor inputs;  ///< [ x | 1 ] or, for Hopper's kernel, its transpose.
  op::MlpLayer layer;
};

/// How a kernel cuts gradients up: into tiles, and the sum over the rows into stretches of whole slices.
struct GradientTiling {
  Index tile_rows, tile_cols, slice_depth;

  Index tiles_across(const op::MlpLayer& layer) const { return ceil_div(layer.inputs + 1, tile_cols); }
  Index tiles(const op::MlpLayer& layer) const {
    return ceil_div(layer.width, tile_rows) * tiles_across(layer);
  }
};

/// The most layers in one launch, since a kernel's arguments have 4 KB.
inline constexpr int most_gradients = 12;

// `sum_gradients` writes factor times each stretch's sums to its own row of `sums`, which is aligned.

/// layer_product_tiled.cu: f64, f32 and TF32 on any GPU, in small tiles that suit small products.
namespace tiled {
GradientTiling gradient_tiling(DType dtype);
void multiply(Context& context, const LayerProduct& product);
void sum_gradients(Context& context, std::span<const LayerGradient> gradients, const Tensor& sums,
                   double factor);
}  // namespace tiled

/// layer_product_hopper.cu: TF32 and bf16 on the tensor cores of sm_90.
namespace hopper {
GradientTiling gradient_tiling(DType dtype);
void multiply(Context& context, const LayerProduct& product);
void sum_gradients(Context& context, std::span<const LayerGradient> gradients, const Tensor& sums,
                   double factor);
}  // namespace hopper

}  // namespace hf::gpu
