#pragma once

// How a block lays a whole MLP out in its shared memory, to take a tile of rows through every layer.
//
// The layers' columns lie side by side, each padded to 16, in two matrices with a row for each row of the
// tile:
//
//     results   [ layer 0 | layer 1 | ... ]                       outputs or, in a linear sweep, derivatives
//     fetched   [ layer 0 | layer 1 | ... | head | stored slopes | inputs ]    what the sweep reads
//
// The head is the loss's curvature, or the gradient's deltas; a forward sweep fetches only the inputs. The
// weights stay in shared memory if they fit. Otherwise each warp streams the tiles that it needs from the L2
// cache.

#include <optional>

#include "gpu/runtime/context.hpp"
#include "hf/core/ops/mlp_ops.hpp"

namespace hf::gpu {

enum class MlpSweep { forward, gradient, product };

/// Places count elements. Its arrays are built in, because device code indexes them.
struct BlockPlan {
  static constexpr int most_layers = 16;
  static constexpr std::size_t reserved_bytes = 10 << 10;  ///< For the sums over blocks, and for CG.
  static constexpr int forward_warps = 8, linear_warps = 16;
  static constexpr int gradient_tile_rows = 32, gradient_tile_bytes = 128;

  /// How a layer's sums are shared among the warps, in tiles 16 wide. Each product starts with the warp after
  /// the last that the one before used, so that while some warps finish a layer, others prepare for the next.
  struct alignas(16) Sharing {
    int tiles, first_warp;
    int tile_rows;  ///< 16 or 32.
    int log_tiles_down;
  };

  struct Layer {
    Sharing upwards, downwards;  ///< For its own units, and for its inputs in the adjoint.
    int inputs, width;
    ActivationKind activation;  ///< In a linear sweep, that of its op::SlopeSource.
    int first, stride, end;     ///< In a vector of parameters.
    int col, input_col;         ///< Of its own units, and in `fetched` of its inputs.
    int slope_col;              ///< Of that source's values in `fetched`.
    int weights_at, direction_at, weight_stride;
    int first_gradient_tile;  ///< Counting through all layers.

    HF_PORTABLE int bias_first() const { return first + width * stride; }
  };

  Layer layers[most_layers];  // NOLINT(modernize-avoid-c-arrays)
  int layer_count;
  int units;  ///< The columns of `results`.
  int gradient_tiles;
  int tile_rows;
  int results_at, results_stride;
  int fetched_at, fetched_cols, fetched_stride;
  int second_fetched_at;  ///< Where the next tile arrives meanwhile.
  int sources_at;         ///< Says for each pack of a row of `fetched` where it comes from.
  int head_col;
  int biases_at, bias_sums_at;

  bool streams_weights;
  int blocks;
  std::size_t shared_bytes;
};

/// Nothing, if not even the smallest tile fits.
std::optional<BlockPlan> plan_blocks(const Limits& limits, const op::Mlp& net, MlpSweep sweep);

}  // namespace hf::gpu
