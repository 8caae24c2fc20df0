#pragma once

// What the kernels that take a tile of rows through a whole MLP have in common. mlp_block_plan.hpp has the
// layout.

#include "gpu/device/any_activation.cuh"
#include "gpu/device/shared_memory.cuh"
#include "gpu/device/warp_tile.cuh"
#include "gpu/mlp/mlp_block_plan.hpp"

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

/// A matrix of each layer, such as its outputs, as a kernel argument. Any may be left out.
template <class T>
class LayerMatrices {
 public:
  template <class MatrixOf>
  LayerMatrices(const op::Mlp& net, MatrixOf matrix_of) : rows_(net.rows()) {
    for (std::size_t k = 0; k < net.layers.size(); ++k) {
      const Tensor matrix = matrix_of(k);
      layers_[k] = {matrix.row<T>(0), matrix.stride, static_cast<int>(matrix.cols), is_aligned(matrix)};
    }
  }

  __device__ Grid<T> operator[](int k) const {
    return {layers_[k].data, rows_, layers_[k].cols, layers_[k].stride, layers_[k].aligned};
  }

 private:
  // Whole Grids would not fit in a kernel's 4 KB of arguments.
  struct {
    T* data;
    Index stride;
    int cols;
    bool aligned;
  } layers_[BlockPlan::most_layers] = {};
  Index rows_;
};

/// As __syncthreads, but warps may come to it at different places in the code.
__device__ inline void wait_for_warps() { asm volatile("barrier.sync 1;" ::: "memory"); }

__device__ inline int padded(int count, int multiple) { return (count + multiple - 1) & -multiple; }

/// Calls `work(row, col)` with the block's threads, for every `step`th column. It needs no division.
template <int threads, class Work>
__device__ void for_each_in_block(int rows, int cols, int step, Work work) {
  const int shift = min(32 - __clz((cols + step - 1) / step - 1), 5);
#pragma unroll 1
  for (int row = threadIdx.x >> shift; row < rows; row += threads >> shift) {
#pragma unroll 1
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
template <class Real, bool on_tensor_cores, bool streams_weights, int warps>
struct BlockNet {
  static constexpr int threads = warps * warp_size;
  using T = Real;
  using Layer = BlockPlan::Layer;
  template <int M, int N, Sum in_a, Sum in_b>
  using Tile = WarpTile<T, on_tensor_cores, M, N, in_a, in_b>;

  const BlockPlan& plan;
  int warp = own_warp();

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

  /// Starts to copy the weights from both vectors, of which either may be null.
  __device__ static void fetch_weights([[maybe_unused]] const Layer& layer,
                                       [[maybe_unused]] const T* parameters,
                                       [[maybe_unused]] const T* direction) {
    if constexpr (!streams_weights) {
      for_each_in_block<threads>(
          padded(layer.width, 16), layer.weight_stride - pack_size<T>, pack_size<T>, [&](int row, int col) {
            const int from = layer.first + row * layer.stride + col, to = row * layer.weight_stride + col;
            const int count = row < layer.width ? layer.inputs - col : 0;
            if (parameters != nullptr)
              fetch_pack(at(layer.weights_at + to), parameters + from, count, layer.stride > 1);
            if (direction != nullptr)
              fetch_pack(at(layer.direction_at + to), direction + from, count, layer.stride > 1);
          });
    }
  }

  /// The layer that a column of `results` belongs to.
  __device__ const Layer& layer_at(int col) const {
    int k = plan.layer_count - 1;
    while (plan.layers[k].col > col) --k;
    return plan.layers[k];
  }

  /// Calls `work(column of results, its layer, its unit)`, starting with the last warp, which has the least
  /// else to do.
  template <class Work>
  __device__ void for_each_unit(Work work) const {
    for (int col = threads - 1 - threadIdx.x; col < plan.units; col += threads) {
      const Layer& layer = layer_at(col);
      work(col, layer, col - layer.col);
    }
  }

  __device__ void load_biases(const T* vector) const {
    for_each_unit([&](int col, const Layer& layer, int unit) {
      *at(plan.biases_at + col) = unit < layer.width ? vector[layer.bias_first() + unit] : T{0};
    });
  }

  __device__ PackSource<T>& source_at(int col) const {
    return *reinterpret_cast<PackSource<T>*>(at(plan.sources_at + col));
  }

  /// One warp notes that the source goes into `cols` columns of `fetched`, from `first_col` on.
  __device__ void add_source(const Grid<T>& source, int first_col, int cols) const {
    for (int col = threadIdx.x % warp_size * pack_size<T>; col < cols; col += warp_size * pack_size<T>) {
      source_at(first_col + col) = {source.data + col, static_cast<int>(source.stride),
                                    static_cast<short>(source ? source.place(0, col).count : -1),
                                    source.aligned};
    }
  }

  /// Starts to fill the sheet from its sources' rows, and with zeros past the last. A thread takes a pack of
  /// eight rows.
  template <Owner owner = Owner::library>
  __device__ void fetch(Sheet<T> fetched, Index first_row, Index all_rows, int first_warp = 0) const {
    const int turn = (warp - first_warp) & (warps - 1);
    constexpr int run = 8;
    const int shift = 31 - __clz(plan.tile_rows / run), own_row = (turn & ((1 << shift) - 1)) * run;
    const auto rows_left = static_cast<int>(min(all_rows - first_row - own_row, Index{run}));
    const bool has_last_row = all_rows <= first_row + own_row + run;
    for (int col = ((turn >> shift) * warp_size + threadIdx.x % warp_size) * pack_size<T>;
         col < plan.fetched_cols; col += (threads >> shift) * pack_size<T>) {
      const PackSource<T> source = source_at(col);
      const T* const first = source.first + (first_row + own_row) * source.stride;
      const auto fetch_row = [&](int row, int count, bool is_aligned) {
        fetch_pack(&fetched(own_row + row, col), first + Index{row} * source.stride, count, is_aligned);
      };
      if (source.count < 0) continue;
      if (source.is_aligned && rows_left == run && !may_overhang<T, owner>(source.count, has_last_row)) {
#pragma unroll
        for (int row = 0; row < run; ++row) fetch_row(row, source.count, true);
      } else {
#pragma unroll 1
        for (int row = 0; row < run; ++row)
          fetch_row(row, row < rows_left ? source.count : 0,
                    source.is_aligned && !may_overhang<T, owner>(source.count, row + 1 == rows_left));
      }
    }
  }

  /// Calls `work(an empty tile, row, col, wait)` for each of this warp's tiles. Unless `waits` is false, the
  /// work must call `wait()` before it reads what the product before wrote.
  template <Sum in_weights, class Work>
  __device__ void for_each_tile(const BlockPlan::Sharing sharing, bool waits, Work work) const {
    const int first = (warp - sharing.first_warp) & (warps - 1);
    if (first >= sharing.tiles) return waits ? wait_for_warps() : void();
#pragma unroll 1
    for (int index = first; index < sharing.tiles; index += warps) {
      const int across = index >> sharing.log_tiles_down, down = index - (across << sharing.log_tiles_down);
      const auto wait = [&] {
        if (index == first) wait_for_warps();
      };
      if (sharing.tile_rows == 32) {
        work(Tile<32, 16, Sum::along_rows, in_weights>(), 32 * down, 16 * across, wait);
      } else {
        work(Tile<16, 16, Sum::along_rows, in_weights>(), 16 * down, 16 * across, wait);
      }
    }
  }

  __device__ Index first_row() const { return Index{blockIdx.x} * plan.tile_rows; }
  __device__ Sheet<T> first_fetched() const { return {at(plan.fetched_at), plan.fetched_stride}; }

  /// Calls `work(fetched, first row, fetch_next)` for this block's tiles, of which the first must be on its
  /// way. The work calls `fetch_next()` when it best has time, and that has `fetch(fetched, first row)` start
  /// on the next tile.
  template <class Fetch, class Work>
  __device__ void for_each_row_tile(Index rows, Fetch fetch, Work work) const {
    const Index step = Index{gridDim.x} * plan.tile_rows;
    int present = plan.fetched_at, next = plan.second_fetched_at;
    for (Index first = first_row(); first < rows; first += step) {
      commit_fetches();
      wait_for_fetches();
      work(Sheet<T>{at(present), plan.fetched_stride}, first, [&] {
        if (first + step < rows) fetch(Sheet<T>{at(next), plan.fetched_stride}, first + step);
      });
      const int done = present;
      present = next;
      next = done;
    }
    __syncthreads();
  }
};

/// Calls `function(std::type_identity<BlockNet<...>>)` with the plan's kind of kernel.
template <int warps, class Function>
void with_block_net(const Context& context, const BlockPlan& plan, DType dtype, Function function) {
  with_warp_tile(context, dtype, [&]<class T, bool on_tensor_cores>() {
    plan.streams_weights ? function(std::type_identity<BlockNet<T, on_tensor_cores, true, warps>>{})
                         : function(std::type_identity<BlockNet<T, on_tensor_cores, false, warps>>{});
  });
}

}  // namespace hf::gpu
