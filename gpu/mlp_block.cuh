#pragma once

// What the kernels that take a tile of rows through a whole MLP have in common. mlp_block_plan.hpp has the
// layout.

#include "gpu/any_activation.cuh"
#include "gpu/mlp_block_plan.hpp"
#include "gpu/shared_memory.cuh"
#include "gpu/warp_tile.cuh"

namespace hf::gpu {

/// Weights in global memory, as the operand of a warp's tile. Beyond the layer they are 0.
template <class T>
struct StreamedWeights {
  const T* data;
  int stride;
  int rows_left, cols_left;

  __device__ StreamedWeights from(int row, int col) const {
    return {data + row * stride + col, stride, rows_left - row, cols_left - col};
  }

  template <int n>
  __device__ Run<T, n> run(int row, int col) const {
    if (row >= rows_left || col >= cols_left) return {};
    return *reinterpret_cast<const Run<T, n>*>(data + row * stride + col);
  }
};

/// Each layer's outputs as a kernel argument. Those for which `is_wanted(layer)` is false are left out.
template <class T>
struct LayerOutputs {
  Grid<T> of[BlockPlan::most_layers];

  template <class IsWanted>
  LayerOutputs(const op::Mlp& net, IsWanted is_wanted) {
    for (std::size_t k = 0; k < net.outputs.size(); ++k) of[k] = is_wanted(k) ? net.outputs[k] : Tensor{};
  }
};

__device__ inline int padded(int count, int multiple) { return (count + multiple - 1) & -multiple; }

/// Calls `work(row, col)` with the block's threads, for every `step`th column. It needs no division.
template <class Work>
__device__ void for_each_in_block(int rows, int cols, int step, Work work) {
  const int shift = min(32 - __clz((cols + step - 1) / step - 1), 5);
  for (int row = threadIdx.x >> shift; row < rows; row += blockDim.x >> shift) {
    for (int col = (threadIdx.x & ((1 << shift) - 1)) * step; col < cols; col += step << shift)
      work(row, col);
  }
}

/// Starts to fill rows x cols of the sheet with the source's rows from `first_row` on, and with zeros.
template <class T>
__device__ void fetch_rows(Sheet<T> sheet, int rows, int cols, const Grid<T>& source, Index first_row) {
  for_each_in_block(rows, cols, pack_size<T>,
                    [&](int row, int col) { fetch_pack(&sheet(row, col), source, first_row + row, col); });
}

/// A block's view of its shared memory.
template <class Real, bool on_tensor_cores, bool streams_weights>
struct BlockNet {
  using T = Real;
  using Layer = BlockPlan::Layer;
  template <int M, int N, Sum in_a, Sum in_b>
  using Tile = WarpTile<T, on_tensor_cores, M, N, in_a, in_b>;

  const BlockPlan& plan;

  __device__ static T* at(int place) { return shared_elements<T>() + place; }
  __device__ Sheet<T> results() const { return {at(plan.results_at), plan.results_stride}; }
  __device__ Sheet<T> results(const Layer& layer) const { return results().from(0, layer.col); }

  /// A layer's weights in a vector, which `fetch_weights` has put at that place.
  __device__ static auto weights(const Layer& layer, const Grid<T>& vector, [[maybe_unused]] int place) {
    if constexpr (streams_weights) {
      return StreamedWeights<T>{vector.data + layer.first, layer.stride, layer.width, layer.stride};
    } else {
      return Sheet<T>{at(place), layer.weight_stride};
    }
  }

  __device__ static void fetch_weights([[maybe_unused]] const Layer& layer, [[maybe_unused]] Grid<T> vector,
                                       [[maybe_unused]] int place) {
    if constexpr (!streams_weights) {
      vector.data += layer.first;
      vector.rows = layer.width;
      vector.cols = layer.inputs;
      vector.stride = layer.stride;
      vector.aligned = layer.stride > 1;
      fetch_rows<T>({at(place), layer.weight_stride}, padded(layer.width, 16), layer.weight_stride, vector,
                    0);
    }
  }

  /// The layer that a column of `results` belongs to.
  __device__ const Layer& layer_at(int col) const {
    int k = plan.layer_count - 1;
    while (plan.layers[k].col > col) --k;
    return plan.layers[k];
  }

  __device__ void load_biases(const Grid<T>& vector) const {
    for (int col = threadIdx.x; col < plan.units; col += blockDim.x) {
      const Layer& layer = layer_at(col);
      const int unit = col - layer.col;
      *at(plan.biases_at + col) =
          unit < layer.width ? vector(0, layer.first + layer.width * layer.stride + unit) : T{0};
    }
  }

  /// Shares the rows x cols sums of a layer among the warps, and calls `work(an empty tile, row, col)`.
  template <Sum in_weights, class Work>
  __device__ void for_each_tile(int cols, Work work) const {
    const int warps = blockDim.x / warp_size, across = padded(cols, 16) / 16;
    const auto share_out = [&](auto tile, int tile_rows) {
      const int down = plan.tile_rows / tile_rows, shift = 31 - __clz(down);
      for (int index = threadIdx.x / warp_size; index < down * across; index += warps)
        work(tile, (index & (down - 1)) * tile_rows, (index >> shift) * 16);
    };
    constexpr int enough_warps = 8;  // Two for each scheduler.
    if (plan.tile_rows / 32 * across >= enough_warps) {
      share_out(Tile<32, 16, Sum::along_rows, in_weights>(), 32);
    } else {
      share_out(Tile<16, 16, Sum::along_rows, in_weights>(), 16);
    }
  }

  /// Calls `work(fetched, first row)` for this block's tiles, while `fetch(fetched, first row)` gets the
  /// next.
  template <class Fetch, class Work>
  __device__ void for_each_row_tile(Index rows, Fetch fetch, Work work) const {
    const Index step = Index{gridDim.x} * plan.tile_rows;
    Sheet<T> present{at(plan.second_fetched_at), plan.fetched_stride},
        next{at(plan.fetched_at), plan.fetched_stride};
    for (Index first = Index{blockIdx.x} * plan.tile_rows - step; first < rows; first += step) {
      if (first + step < rows) fetch(next, first + step);
      commit_fetches();
      if (first >= 0) work(present, first);
      wait_for_fetches();
      T* const done = present.data;
      present.data = next.data;
      next.data = done;
    }
  }
};

/// Calls `function(std::type_identity<BlockNet<...>>)` with the plan's kind of kernel.
template <class Function>
void with_block_net(const BlockPlan& plan, DType dtype, Function function) {
  const auto with_engine = [&]<class T, bool on_tensor_cores>() {
    plan.streams_weights ? function(std::type_identity<BlockNet<T, on_tensor_cores, true>>{})
                         : function(std::type_identity<BlockNet<T, on_tensor_cores, false>>{});
  };
  if (plan.on_tensor_cores) return with_engine.template operator()<float, true>();
  with_real(dtype, [&]<class T>() { with_engine.template operator()<T, false>(); });
}

}  // namespace hf::gpu
