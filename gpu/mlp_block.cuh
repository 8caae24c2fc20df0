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

/// As __syncthreads, but warps may come to it at different places in the code.
__device__ inline void wait_for_warps() { asm volatile("barrier.sync 1;" ::: "memory"); }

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

/// Where a pack of `fetched` comes from. Working that out for each tile would take longer than the copies.
template <class T>
struct alignas(16) PackSource {
  const T* first;
  int stride;
  short count;  ///< Below 0 for a pack that nothing is fetched into.
  bool is_aligned;
};

/// A block's view of its shared memory.
template <class Real, bool on_tensor_cores, bool streams_weights>
struct BlockNet {
  using T = Real;
  using Layer = BlockPlan::Layer;
  template <int M, int N, Sum in_a, Sum in_b>
  using Tile = WarpTile<T, on_tensor_cores, M, N, in_a, in_b>;

  const BlockPlan& plan;
  int turn = own_warp();  ///< Which of the next layer's tiles is this warp's first.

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

  __device__ static void fetch_weights([[maybe_unused]] const Layer& layer,
                                       [[maybe_unused]] const Grid<T>& vector, [[maybe_unused]] int place) {
    if constexpr (!streams_weights) {
      const Sheet<T> sheet{at(place), layer.weight_stride};
      for_each_in_block(padded(layer.width, 16), sheet.stride, pack_size<T>, [&](int row, int col) {
        fetch_pack(&sheet(row, col), vector.data + (layer.first + row * layer.stride + col),
                   row < layer.width ? layer.inputs - col : 0, layer.stride > 1);
      });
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

  /// Notes that the source goes into `cols` columns of `fetched`, from `first_col` on.
  __device__ void add_source(const Grid<T>& source, int first_col, int cols) const {
    for (int col = threadIdx.x * pack_size<T>; col < cols; col += blockDim.x * pack_size<T>) {
      source_at(first_col + col) = {source.data + col, static_cast<int>(source.stride),
                                    static_cast<short>(source ? source.place(0, col).count : -1),
                                    source.aligned};
    }
  }

  /// Starts to fill that many columns from their sources' rows, and with zeros past the last.
  __device__ void fetch(Sheet<T> fetched, int cols, Index first_row, Index all_rows) const {
    for (int col = threadIdx.x % warp_size * pack_size<T>; col < cols; col += warp_size * pack_size<T>) {
      const PackSource<T> source = source_at(col);
      if (source.count < 0) continue;
#pragma unroll 1
      for (int row = threadIdx.x / warp_size; row < plan.tile_rows; row += blockDim.x / warp_size) {
        fetch_pack(&fetched(row, col), source.first + (first_row + row) * source.stride,
                   first_row + row < all_rows ? source.count : 0, source.is_aligned);
      }
    }
  }

  __device__ PackSource<T>& source_at(int col) const {
    return *reinterpret_cast<PackSource<T>*>(at(plan.sources_at + col));
  }

  /// Shares a layer's sums among the warps in tiles, and calls `work(an empty tile, row, col, wait)` for
  /// each. The work must call `wait()` before it reads what the layer before wrote, unless `waits` is false.
  /// Each layer starts with the warp after the last that the one before used, so that while some warps finish
  /// a layer, others do all that comes before the wait.
  template <Sum in_weights, class Work>
  __device__ void for_each_tile(int cols, Work work, bool waits = true) {
    const int warps = blockDim.x / warp_size, across = padded(cols, 16) / 16;
    const auto share_out = [&](auto tile, int tile_rows) {
      const int down = plan.tile_rows / tile_rows, shift = 31 - __clz(down), first = turn;
      turn = (turn - down * across) & (warps - 1);
      if (waits && first >= down * across) wait_for_warps();
      for (int index = first; index < down * across; index += warps) {
        work(tile, (index & (down - 1)) * tile_rows, (index >> shift) * 16, [&] {
          if (index == first) wait_for_warps();
        });
      }
    };
    constexpr int enough_warps = 8;  // Two for each scheduler.
    if ((plan.tile_rows >> 5) * across >= enough_warps) {
      share_out(Tile<32, 16, Sum::along_rows, in_weights>(), 32);
    } else {
      share_out(Tile<16, 16, Sum::along_rows, in_weights>(), 16);
    }
  }

  /// Calls `work(fetched, first row)` for this block's tiles, while `fetch(fetched, first row)` gets the
  /// next.
  template <class Fetch, class Work>
  __device__ void for_each_row_tile(Index rows, Fetch fetch, Work work) const {
    __syncthreads();  // For the sources.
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
