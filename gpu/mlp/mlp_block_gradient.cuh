#pragma once

// The last part of an adjoint sweep in blocks: dW = deltas' x and db = the sum of the deltas. Each block sums
// over its own rows into a vector of its own, and then adds a stretch of all blocks' vectors in a fixed
// order.

#include "gpu/kernels/cg_step.cuh"
#include "gpu/mlp/mlp_block.cuh"

namespace hf::gpu {

/// Each warp keeps one tile of dW in registers for all its block's rows. Any further tiles go through the L2
/// cache.
template <class Net, class T = typename Net::T>
class BlockGradient {
  using Layer = BlockPlan::Layer;
  static constexpr int warps = BlockPlan::linear_warps;
  static constexpr int tile_rows = BlockPlan::gradient_tile_rows,
                       tile_cols = BlockPlan::gradient_tile_bytes / sizeof(T);
  using Tile = typename Net::template Tile<tile_rows, tile_cols, Sum::down_columns, Sum::down_columns>;

 public:
  /// The first layer's tiles go to the warps that make its deltas, so that other warps need not wait for
  /// those.
  __device__ BlockGradient(const Net& net, T* vector)
      : net_(net),
        plan_(net.plan),
        vector_(vector),
        turn_((net.warp - plan_.layers[1].downwards.first_warp) & (warps - 1)),
        has_own_(turn_ < plan_.gradient_tiles),
        own_place_(locate(has_own_ ? turn_ : 0)),
        adds_early_(own_place_.layer > 0 && turn_ >= plan_.layers[1].downwards.tiles) {
    for (int col = threadIdx.x; col < plan_.units; col += Net::threads) bias_sum(col) = 0;
  }

  /// Called by all threads, when the first layer's deltas are the only ones that may be unfinished.
  __device__ void add_rows(Sheet<T> fetched, bool are_first) {
    if (adds_early_) add(own_, own_place_, fetched);
    __syncthreads();
    if (has_own_ && !adds_early_) add(own_, own_place_, fetched);
    for (int index = warps + turn_; index < plan_.gradient_tiles; index += warps) {
      const TilePlace place = locate(index);
      Tile other;
      add(other, place, fetched);
      store(other, place, !are_first);
    }
    for (int col = (warps - 1 - turn_) * warp_size + threadIdx.x % warp_size; col < plan_.units;
         col += Net::threads) {
      T sums[4] = {};
      for (int row = 0; row < plan_.tile_rows; row += 16) {
#pragma unroll
        for (int i = 0; i < 16; ++i) sums[i % 4] += net_.results()(row + i, col);
      }
      bias_sum(col) += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

  /// After a barrier. A layer's last unit also writes the padding that follows it.
  __device__ void finish() const {
    if (has_own_) store(own_, own_place_, false);
    net_.for_each_unit([&](int col, const Layer& layer, int unit) {
      const int place = layer.bias_first() + unit;
      if (unit < layer.width) vector_[place] = bias_sum(col);
      for (int pad = place + 1; unit == layer.width - 1 && pad < layer.end; ++pad) vector_[pad] = 0;
    });
  }

 private:
  struct TilePlace {
    int layer;
    int deltas_col, inputs_col;
  };

  __device__ T& bias_sum(int col) const { return *net_.at(plan_.bias_sums_at + col); }

  __device__ TilePlace locate(int index) const {
    int k = plan_.layer_count - 1;
    while (plan_.layers[k].first_gradient_tile > index) --k;
    const Layer& layer = plan_.layers[k];
    const unsigned within = index - layer.first_gradient_tile,
                   across = padded(layer.inputs, tile_cols) / tile_cols;
    return {k, layer.col + static_cast<int>(within / across) * tile_rows,
            layer.input_col + static_cast<int>(within % across) * tile_cols};
  }

  __device__ void add(Tile& tile, TilePlace at, Sheet<T> fetched) const {
    tile.add(net_.results().from(0, at.deltas_col), fetched.from(0, at.inputs_col), plan_.tile_rows);
  }

  __device__ void store(const Tile& tile, TilePlace at, bool accumulates) const {
    const Layer& layer = plan_.layers[at.layer];
    for_each_run(tile, [&](int r) {
      const int unit = at.deltas_col - layer.col + tile.row(r),
                input = at.inputs_col - layer.input_col + tile.col(r);
      if (unit >= layer.width || input >= layer.stride) return;
      T* const target = vector_ + (layer.first + unit * layer.stride + input);
      const auto sum = [sums = tile.get(r)](int n) { return sums[n]; };
      layer.stride == 1 ? store_run<1>(target, accumulates, sum)
                        : store_run<Tile::Sums::size>(target, accumulates, sum);
    });
  }

  const Net& net_;
  const BlockPlan& plan_;
  T* vector_;
  int turn_;
  bool has_own_;
  TilePlace own_place_;
  bool adds_early_;
  Tile own_;
};

/// result = factor * the sum of the rows, for this block's stretch of it. The warps take the rows in turn.
template <class T>
__device__ void add_blocks(const Grid<T>& vectors, T factor, const Grid<T>& result) {
  constexpr int warps = BlockPlan::linear_warps, in_flight = 9;
  static_assert(warps * warp_size <= scratch_packs);
  auto* const of_warp = reinterpret_cast<Pack<T>(*)[warp_size]>(block_scratch<T>());
  const Stretch own(static_cast<unsigned>(result.cols / pack_size<T>));
  const auto add = [](Pack<T>& sum, const Pack<T>& more) {
    sum = make_pack<T>([&](int k) { return sum[k] + more[k]; });
  };
  const int warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size;
  for (unsigned first = own.first; first < own.end; first += warp_size) {
    const bool exists = first + lane < own.end;
    const Index col = Index{first + lane} * pack_size<T>;
    Pack<T> sum{};
    for (unsigned row = warp; row < gridDim.x; row += in_flight * warps) {
      Pack<T> loaded[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (exists && row + i * warps < gridDim.x)
          loaded[i] = reinterpret_cast<const Pack<T>&>(vectors(row + i * warps, col));
      }
      for (const Pack<T>& more : loaded) add(sum, more);
    }
    of_warp[warp][lane] = sum;
    __syncthreads();
    if (warp == 0 && exists) {
      for (int other = 1; other < warps; ++other) add(sum, of_warp[other][lane]);
      result.store(result.place(0, col), [&](int k) { return factor * sum[k]; });
    }
    __syncthreads();
  }
}

}  // namespace hf::gpu
