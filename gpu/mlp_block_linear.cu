// The tangent sweep, the loss's curvature and the adjoint sweep of a whole MLP as one kernel; for a gradient,
// the adjoint sweep alone. Each block sums over its own rows, and a column sum adds the blocks in a fixed
// order.

#include "gpu/kernels.hpp"
#include "gpu/mlp_block.cuh"
#include "gpu/team.cuh"

namespace hf::gpu {
namespace {

constexpr int threads = 512, warps = threads / warp_size;

/// What the head's columns hold.
enum class Head { nothing, diagonal, probabilities, deltas };

template <class T>
struct LinearOperands {
  Grid<T> parameters, direction, inputs;
  LayerOutputs<T> outputs;
  Head kind;
  Grid<T> head, weights;
  Grid<T> block_sums;  ///< A vector of parameters for each block.
};

template <class Net, class T = typename Net::T>
class LinearSweeps {
  using Layer = BlockPlan::Layer;
  static constexpr int gradient_rows = BlockPlan::gradient_tile_rows,
                       gradient_cols = BlockPlan::gradient_tile_bytes / sizeof(T);
  using GradientTile =
      typename Net::template Tile<gradient_rows, gradient_cols, Sum::down_columns, Sum::down_columns>;

 public:
  __device__ LinearSweeps(const BlockPlan& plan, const LinearOperands<T>& operands)
      : net_{plan}, plan_(plan), in_(operands) {}

  __device__ void run() {
    for (int k = 0; k < plan_.layer_count; ++k) {
      const Layer& layer = plan_.layers[k];
      if (k > 0) net_.fetch_weights(layer, in_.parameters, layer.weights_at);
      if (in_.direction) net_.fetch_weights(layer, in_.direction, layer.direction_at);
    }
    add_sources();
    if (in_.direction) net_.load_biases(in_.direction);
    for (int col = threadIdx.x; col < plan_.units; col += threads) *net_.at(plan_.bias_sums_at + col) = 0;

    // Each warp keeps one tile of the result in registers throughout. Any others go through the L2 cache.
    const int warp = own_warp();
    GradientTile own;
    net_.for_each_row_tile(
        in_.inputs.rows,
        [&](Sheet<T> fetched, Index first_row) {
          net_.fetch(fetched, plan_.layers[0].input_col + padded(plan_.layers[0].inputs, 8), first_row,
                     in_.inputs.rows);
        },
        [&](Sheet<T> fetched, Index first_row) {
          for (int k = 0; k < plan_.layer_count && in_.direction; ++k) tangent(k, fetched);
          apply_head(fetched, first_row);
          for (int k = plan_.layer_count - 1; k > 0; --k) adjoint(k, fetched);
          __syncthreads();
          if (warp < plan_.gradient_tiles) add_outer_products(own, warp, fetched);
          for (int index = warps + warp; index < plan_.gradient_tiles; index += warps) {
            GradientTile other;
            add_outer_products(other, index, fetched);
            store(other, index, first_row >= Index{gridDim.x} * plan_.tile_rows);
          }
          sum_columns();
        });
    if (warp < plan_.gradient_tiles) store(own, warp, false);
    store_biases();
  }

 private:
  __device__ const Layer& last() const { return plan_.layers[plan_.layer_count - 1]; }

  __device__ void add_sources() const {
    net_.add_source(in_.inputs, plan_.layers[0].input_col, padded(plan_.layers[0].inputs, 8));
    for (int k = 0; k < plan_.layer_count; ++k) {
      if (in_.outputs.of[k])
        net_.add_source(in_.outputs.of[k], plan_.layers[k].col, padded(plan_.layers[k].width, 16));
    }
    net_.add_source(in_.head, plan_.head_col, padded(last().width, 16));
  }

  /// Stores f' times the tile's sums, once `finish_sums()` has run, as the layer's derivatives from (row,
  /// col) on.
  template <class Tile, class FinishSums>
  __device__ void store_sloped(const Tile& tile, const Layer& layer, Sheet<T> fetched, int row, int col,
                               FinishSums finish_sums) const {
    typename Tile::Sums values[Tile::runs];
    const auto for_each_value = [&](auto visit) {
      for_each_run(tile, [&](int r) {
#pragma unroll
        for (int n = 0; n < Tile::Sums::size; ++n) visit(values[r].values[n], tile.get(r)[n]);
      });
    };
    for_each_run(tile, [&](int r) { values[r] = run_in(fetched.from(row, layer.col + col), tile, r); });
    AnyActivation<T>{layer.activation}.apply(
        [&](auto f) { for_each_value([&](T& y, T) { y = f.slope(y); }); });
    const Sheet<T> target = net_.results(layer).from(row, col);
    finish_sums();
    for_each_value([](T& slope, T sum) { slope *= sum; });
    for_each_run(tile, [&](int r) { run_in(target, tile, r) = values[r]; });
  }

  // dy = f' * (x dW' + dx W' + db)
  __device__ void tangent(int k, Sheet<T> fetched) {
    const Layer& layer = plan_.layers[k];
    const int depth = padded(layer.inputs, 8);
    net_.template for_each_tile<Sum::along_rows>(
        layer.width,
        [&](auto tile, int row, int col, auto wait) {
          const Sheet<T> biases{net_.at(plan_.biases_at + layer.col + col), 0};
          for_each_run(tile, [&](int r) { tile.set(r, run_in(biases, tile, r)); });
          store_sloped(tile, layer, fetched, row, col, [&] {
            tile.add(fetched.from(row, layer.input_col),
                     net_.weights(layer, in_.direction, layer.direction_at).from(col, 0), depth);
            if (k == 0) return;
            wait();
            tile.add(net_.results().from(row, layer.input_col),
                     net_.weights(layer, in_.parameters, layer.weights_at).from(col, 0), depth);
          });
        },
        k > 0);
  }

  /// Turns the last layer's tangents into its deltas, which are 0 in the rows past the end. Eight threads
  /// share a row.
  __device__ void apply_head(Sheet<T> fetched, Index first_row) const {
    const bool has_all_rows = first_row + plan_.tile_rows <= in_.inputs.rows;
    if (in_.kind == Head::nothing && last().activation == ActivationKind::linear && has_all_rows) return;
    __syncthreads();
    constexpr int team = 8;
    const int width = last().width, own = threadIdx.x % team;
    const Sheet<T> values = net_.results(last()), head = fetched.from(0, plan_.head_col);
    for (int row = threadIdx.x / team; row < plan_.tile_rows; row += threads / team) {
      const bool exists = first_row + row < in_.inputs.rows;
      T mean = 0, weight = 1;
      if (in_.kind == Head::probabilities) {
        for (int col = own; col < width; col += team) mean += head(row, col) * values(row, col);
        mean = combine_lanes(mean, team, [](T a, T b) { return a + b; });
        if (exists) weight = in_.weights.weight(first_row + row);
      }
      for (int col = own; col < padded(width, 16); col += team) {
        const T delta = (in_.kind == Head::deltas ? T{1} : weight * (values(row, col) - mean)) *
                        (in_.head ? head(row, col) : T{1});
        const T slope = AnyActivation<T>{last().activation}.slope(fetched(row, last().col + col));
        values(row, col) = exists && col < width ? delta * slope : T{0};
      }
    }
  }

  // The layer below gets f' * (deltas W).
  __device__ void adjoint(int k, Sheet<T> fetched) {
    const Layer& layer = plan_.layers[k];
    const auto weights = net_.weights(layer, in_.parameters, layer.weights_at);
    net_.template for_each_tile<Sum::down_columns>(layer.inputs, [&](auto tile, int row, int col, auto wait) {
      store_sloped(tile, plan_.layers[k - 1], fetched, row, col, [&] {
        wait();
        tile.add(net_.results(layer).from(row, 0), weights.from(0, col), padded(layer.width, 8));
      });
    });
  }

  struct GradientPlace {
    const Layer& layer;
    int unit, input;
  };

  __device__ GradientPlace locate(int index) const {
    int k = plan_.layer_count - 1;
    while (plan_.layers[k].first_gradient_tile > index) --k;
    const Layer& layer = plan_.layers[k];
    const unsigned within = index - layer.first_gradient_tile,
                   across = padded(layer.inputs, gradient_cols) / gradient_cols;
    return {layer, static_cast<int>(within / across) * gradient_rows,
            static_cast<int>(within % across) * gradient_cols};
  }

  // dW += deltas' x
  __device__ void add_outer_products(GradientTile& tile, int index, Sheet<T> fetched) const {
    const auto [layer, unit, input] = locate(index);
    tile.add(net_.results(layer).from(0, unit), fetched.from(0, layer.input_col + input), plan_.tile_rows);
  }

  __device__ void store(const GradientTile& tile, int index, bool accumulates) const {
    const GradientPlace at = locate(index);
    const Layer& layer = at.layer;
    const Sheet<T> weights{&in_.block_sums(blockIdx.x, layer.first), layer.stride};
    for_each_run(tile, [&](int r) {
      const int unit = at.unit + tile.row(r), input = at.input + tile.col(r);
      auto run = tile.get(r);
      if (unit >= layer.width || input >= layer.stride) return;
      if (layer.stride == 1) {
        weights(unit, 0) = accumulates ? weights(unit, 0) + run[0] : run[0];
        return;
      }
      auto& stored = weights.template run<run.size>(unit, input);
      const auto before = accumulates ? stored : decltype(run){};
#pragma unroll
      for (int n = 0; n < run.size; ++n) run.values[n] += before[n];
      stored = run;
    });
  }

  __device__ void sum_columns() const {
    for (int col = threads - 1 - threadIdx.x; col < plan_.units; col += threads) {
      T sums[4] = {};
      for (int row = 0; row < plan_.tile_rows; row += 16) {
#pragma unroll
        for (int i = 0; i < 16; ++i) sums[i % 4] += net_.results()(row + i, col);
      }
      *net_.at(plan_.bias_sums_at + col) += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

  __device__ void store_biases() const {
    for (int k = 0; k < plan_.layer_count; ++k) {
      const Layer& layer = plan_.layers[k];
      const int first = layer.first + layer.width * layer.stride;
      for (int unit = threadIdx.x; first + unit < layer.end; unit += threads)
        in_.block_sums(blockIdx.x, first + unit) =
            unit < layer.width ? *net_.at(plan_.bias_sums_at + layer.col + unit) : T{0};
    }
  }

  Net net_;
  const BlockPlan& plan_;
  const LinearOperands<T>& in_;
};

template <class Net>
__global__ void __launch_bounds__(threads, 1)
    linear_sweeps_in_blocks(const __grid_constant__ BlockPlan plan,
                            const __grid_constant__ LinearOperands<typename Net::T> operands) {
  LinearSweeps<Net>(plan, operands).run();
}

template <class Operation>
void sweep(Context& context, const Operation& op, const BlockPlan& plan, const Tensor& direction, Head kind,
           const Tensor& head, const Tensor& weights) {
  const op::Mlp& net = op.net;
  const Tensor block_sums = op.room.carve(0, plan.blocks, net.parameters.cols, net.parameters.cols);
  const auto is_read = [&](std::size_t k) { return net.reads_outputs_of(k); };
  with_block_net(plan, net.dtype(), [&]<class Net>(std::type_identity<Net>) {
    allow_all_shared_memory(context, linear_sweeps_in_blocks<Net>);
    launch(context, {{static_cast<unsigned>(plan.blocks)}, {threads}, plan.shared_bytes},
           linear_sweeps_in_blocks<Net>, plan,
           {net.parameters, direction, net.inputs, {net, is_read}, kind, head, weights, block_sums});
  });
  run(context, op::ColumnSum{block_sums, op.result, op.factor});
}

}  // namespace

void run_in_blocks(Context& context, const op::MlpGradient& op, const BlockPlan& plan) {
  sweep(context, op, plan, {}, Head::deltas, op.deltas, {});
}

void run_in_blocks(Context& context, const op::MlpProduct& op, const BlockPlan& plan) {
  const auto& [diagonal, probabilities, weights] = op.curvature;
  const Head kind = probabilities ? Head::probabilities : diagonal ? Head::diagonal : Head::nothing;
  sweep(context, op, plan, op.direction, kind, probabilities ? probabilities : diagonal, weights);
}

}  // namespace hf::gpu
