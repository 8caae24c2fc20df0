#include "gpu/mlp/mlp_block_plan.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace hf::gpu {
namespace {

class Planner {
 public:
  Planner(const Limits& limits, const op::Mlp& net, MlpSweep sweep)
      : net_(net), sweep_(sweep), limits_(limits), pack_(16 / element_size(net.dtype())) {}

  std::optional<BlockPlan> plan(int tile_rows, bool streams_weights) {
    BlockPlan plan{};
    plan.layer_count = static_cast<int>(net_.layers.size());
    plan.tile_rows = tile_rows;
    plan.streams_weights = streams_weights;
    used_ = 0;
    place_layers(plan);
    place_rows(plan);
    share_out(plan);
    plan.shared_bytes = static_cast<std::size_t>(used_ * element_size(net_.dtype()));
    return plan.shared_bytes + (sweep_ == MlpSweep::forward ? 0 : BlockPlan::reserved_bytes) <=
                   limits_.shared_bytes
               ? std::optional(plan)
               : std::nullopt;
  }

 private:
  int stride_for(Index cols) const { return static_cast<int>((ceil_div(cols, pack_) | 1) * pack_); }

  int take(Index elements) { return static_cast<int>(std::exchange(used_, used_ + elements)); }

  void place_layers(BlockPlan& plan) {
    const Index gradient_tile_cols = BlockPlan::gradient_tile_bytes / element_size(net_.dtype());
    for (int k = 0; k < plan.layer_count; ++k) {
      const op::MlpLayer& layer = net_.layers[k];
      BlockPlan::Layer& placed = plan.layers[k];
      placed.inputs = static_cast<int>(layer.inputs);
      placed.width = static_cast<int>(layer.width);
      placed.activation = sweep_ == MlpSweep::forward ? layer.activation : net_.slopes_of(k).activation;
      placed.first = static_cast<int>(layer.first);
      placed.stride = static_cast<int>(layer.stride);
      placed.end = static_cast<int>(layer.end);
      placed.col = plan.units;
      placed.input_col = k == 0 ? 0 : plan.layers[k - 1].col;
      placed.first_gradient_tile = plan.gradient_tiles;
      plan.units += static_cast<int>(round_up(layer.width, 16));
      plan.gradient_tiles += static_cast<int>(ceil_div(layer.width, BlockPlan::gradient_tile_rows) *
                                              ceil_div(layer.inputs, gradient_tile_cols));
      if (plan.streams_weights) continue;
      placed.weight_stride = stride_for(round_up(layer.inputs, k == 0 ? 8 : 16));
      const Index size = round_up(layer.width, 16) * placed.weight_stride;
      if (k > 0 || sweep_ == MlpSweep::forward) placed.weights_at = take(size);
      if (sweep_ == MlpSweep::product) placed.direction_at = take(size);
    }
    plan.biases_at = take(plan.units);
    plan.bias_sums_at = take(plan.units);
  }

  void place_rows(BlockPlan& plan) {
    constexpr Index overhang = 32;  // A gradient tile may reach this far past the last row, and discards it.
    const bool is_forward = sweep_ == MlpSweep::forward;
    const Index tiles = ceil_div(net_.rows(), plan.tile_rows);
    const op::MlpLayer& last = net_.layers.back();
    // Linear last outputs are never fetched, so the head takes their place.
    plan.head_col = last.has_slopes() ? plan.units : plan.layers[plan.layer_count - 1].col;
    int next_col = plan.head_col + static_cast<int>(round_up(last.width, 16));
    for (int k = 0; k < plan.layer_count; ++k) {
      BlockPlan::Layer& layer = plan.layers[k];
      layer.slope_col = net_.layers[k].stores_slopes() ? next_col : layer.col;
      if (net_.layers[k].stores_slopes()) next_col += static_cast<int>(round_up(layer.width, 16));
    }
    plan.layers[0].input_col = is_forward ? 0 : next_col;
    // The last layer's gradient tiles must not reach into the next row, which is still being written.
    plan.results_stride = stride_for(plan.layers[plan.layer_count - 1].col +
                                     round_up(last.width, BlockPlan::gradient_tile_rows));
    plan.fetched_cols = plan.layers[0].input_col + static_cast<int>(round_up(net_.inputs.cols, 8));
    plan.fetched_stride = stride_for(plan.fetched_cols);
    plan.results_at = take(plan.tile_rows * Index{plan.results_stride} + overhang);
    const Index fetched_size = plan.tile_rows * Index{plan.fetched_stride} + overhang;
    plan.sources_at = take(plan.fetched_stride);
    plan.fetched_at = take(fetched_size);
    plan.second_fetched_at = tiles > limits_.multiprocessors ? take(fetched_size) : plan.fetched_at;
    // The system takes a kilobyte for each block.
    const bool two_fit = is_forward && 2 * (used_ + 256) * element_size(net_.dtype()) <=
                                           static_cast<Index>(limits_.shared_bytes);
    plan.blocks = static_cast<int>(std::min<Index>(tiles, (two_fit ? 2 : 1) * limits_.multiprocessors));
  }

  void share_out(BlockPlan& plan) const {
    constexpr int enough_warps = 8;  // Two for each scheduler. Taller tiles load less.
    const int warps = sweep_ == MlpSweep::forward ? BlockPlan::forward_warps : BlockPlan::linear_warps;
    int next_warp = 0;
    const auto share = [&](int cols) {
      const auto across = static_cast<int>(ceil_div(cols, 16));
      const int tile_rows = plan.tile_rows / 32 * across >= enough_warps ? 32 : 16,
                down = plan.tile_rows / tile_rows;
      return BlockPlan::Sharing{down * across, std::exchange(next_warp, (next_warp + down * across) % warps),
                                tile_rows, std::countr_zero(static_cast<unsigned>(down))};
    };
    for (int k = 0; k < plan.layer_count; ++k) plan.layers[k].upwards = share(plan.layers[k].width);
    for (int k = plan.layer_count - 1; k > 0; --k) plan.layers[k].downwards = share(plan.layers[k].inputs);
  }

  const op::Mlp& net_;
  MlpSweep sweep_;
  const Limits& limits_;
  Index pack_;
  Index used_ = 0;
};

}  // namespace

std::optional<BlockPlan> plan_blocks(const Limits& limits, const op::Mlp& net, MlpSweep sweep) {
  constexpr Index largest = 1 << 22;  // Keeps every place within an int.
  if (net.layers.size() > BlockPlan::most_layers ||
      std::max({net.parameters.cols, net.inputs.stride}) > largest)
    return {};
  if (sweep != MlpSweep::forward && !limits.can_cooperate) return {};
  const bool can_stream =
      std::ranges::none_of(net.layers, [](const op::MlpLayer& layer) { return layer.stride == 1; });
  Planner planner(limits, net, sweep);
  for (const bool streams_weights : {false, true}) {
    for (const int tile_rows : {64, 32, 16}) {
      // A taller tile uses each weight more often, but must not leave multiprocessors idle.
      const bool is_too_tall = tile_rows > 16 && net.rows() <= Index{tile_rows} / 2 * limits.multiprocessors;
      if (is_too_tall || (streams_weights && !can_stream)) continue;
      if (const std::optional<BlockPlan> plan = planner.plan(tile_rows, streams_weights)) return plan;
    }
  }
  return {};
}

}  // namespace hf::gpu
