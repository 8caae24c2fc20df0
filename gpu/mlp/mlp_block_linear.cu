// The tangent sweep, the loss's curvature and the adjoint sweep of a whole MLP as one cooperative kernel; for
// a gradient, the adjoint sweep alone. Given the rest of CG's loop, the kernel is the whole solve, and W
// stays on chip.

#include "gpu/device/team.cuh"
#include "gpu/mlp/cg_loop.cuh"
#include "gpu/mlp/mlp_block_gradient.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

constexpr int warps = BlockPlan::linear_warps, threads = warps * warp_size;
static_assert(BlockPlan::most_layers <= warps && threads == kronecker_threads);

/// What the head's columns hold.
enum class Head { nothing, diagonal, probabilities, deltas };

template <class T>
struct LinearOperands {
  Grid<T> parameters, direction, inputs;
  LayerMatrices<T> outputs, slopes;
  Head kind;
  bool has_plain_head;  ///< Whether the last tangents are the deltas as they are.
  Grid<T> head, weights;
  Grid<T> block_sums;  ///< A vector of parameters for each block.
  Grid<T> result;
  T factor;
  LoopStages<T> loop;
};

template <class Net, class T = typename Net::T>
class LinearSweeps {
  using Layer = BlockPlan::Layer;

 public:
  __device__ LinearSweeps(const BlockPlan& plan, const LinearOperands<T>& operands)
      : net_{plan}, plan_(plan), in_(operands) {}

  /// Fetches what is the same for every direction.
  __device__ void prepare() const {
    add_sources();
    for (int k = 1; k < plan_.layer_count; ++k)
      net_.fetch_weights(plan_.layers[k], in_.parameters.data, nullptr);
    __syncthreads();
  }

  __device__ void fetch_first_tile() const {
    net_.fetch(net_.first_fetched(), net_.first_row(), in_.inputs.rows);
  }

  /// Writes this block's sums.
  __device__ void run() const {
    BlockGradient<Net> gradient(net_, &in_.block_sums(blockIdx.x, 0));
    if (in_.direction) {
      for (int k = 0; k < plan_.layer_count; ++k)
        net_.fetch_weights(plan_.layers[k], nullptr, in_.direction.data);
      net_.load_biases(in_.direction.data);
    }
    // The narrow last layer leaves most warps idle, so those fetch.
    const int first_idle_warp = last().upwards.first_warp + last().upwards.tiles;
    net_.for_each_row_tile(
        in_.inputs.rows,
        [&](Sheet<T> fetched, Index first_row) {
          net_.fetch(fetched, first_row, in_.inputs.rows, first_idle_warp);
        },
        [&](Sheet<T> fetched, Index first_row, auto fetch_next) {
          if (in_.direction) {
            for (int k = 0; k < plan_.layer_count; ++k) tangent(k, fetched);
          }
          fetch_next();
          if (!in_.has_plain_head || first_row + plan_.tile_rows > in_.inputs.rows)
            apply_head(fetched, first_row);
          for (int k = plan_.layer_count - 1; k > 0; --k) adjoint(k, fetched);
          gradient.add_rows(fetched, first_row == net_.first_row());
        });
    gradient.finish();
  }

 private:
  __device__ const Layer& last() const { return plan_.layers[plan_.layer_count - 1]; }

  /// Each by another warp.
  __device__ void add_sources() const {
    const int first_input = plan_.layers[0].input_col;
    if (net_.warp < plan_.layer_count) {
      const Layer& layer = plan_.layers[net_.warp];
      const Grid<T> outputs = in_.outputs[net_.warp], slopes = in_.slopes[net_.warp];
      if (outputs) net_.add_source(outputs, layer.col, padded(layer.width, 16));
      if (slopes) net_.add_source(slopes, layer.slope_col, padded(layer.width, 16));
    }
    if (net_.warp == warps - 1) net_.add_source(in_.inputs, first_input, plan_.fetched_cols - first_input);
    if (net_.warp == warps - 2) net_.add_source(in_.head, plan_.head_col, padded(last().width, 16));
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
    for_each_run(tile, [&](int r) { values[r] = run_in(fetched.from(row, layer.slope_col + col), tile, r); });
    AnyActivation<T>{layer.activation}.apply(
        [&](auto f) { for_each_value([&](T& y, T) { y = f.slope(y); }); });
    const Sheet<T> target = net_.results(layer).from(row, col);
    finish_sums();
    for_each_value([](T& slope, T sum) { slope *= sum; });
    for_each_run(tile, [&](int r) { run_in(target, tile, r) = values[r]; });
  }

  // dy = f' * (x dW' + dx W' + db)
  __device__ void tangent(int k, Sheet<T> fetched) const {
    const Layer& layer = plan_.layers[k];
    const int depth = padded(layer.inputs, 8);
    net_.template for_each_tile<Sum::along_rows>(
        layer.upwards, k > 0, [&](auto tile, int row, int col, auto wait) {
          const Sheet<T> biases{net_.at(plan_.biases_at + layer.col + col), 0};
          for_each_run(tile, [&](int r) { tile.set(r, run_in(biases, tile, r)); });
          store_sloped(tile, layer, fetched, row, col, [&] {
            tile.add(fetched.from(row, layer.input_col),
                     net_.weights(layer, in_.direction, layer.direction_at).from(col, 0), depth);
            if (k == 0) return;
            tile.add(net_.results().from(row, layer.input_col),
                     net_.weights(layer, in_.parameters, layer.weights_at).from(col, 0), depth, wait);
          });
        });
  }

  /// Turns the last layer's tangents into its deltas, which are 0 in the rows past the end. Eight threads
  /// share a row.
  __device__ void apply_head(Sheet<T> fetched, Index first_row) const {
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
        const T slope = AnyActivation<T>{last().activation}.slope(fetched(row, last().slope_col + col));
        values(row, col) = exists && col < width ? delta * slope : T{0};
      }
    }
  }

  // The layer below gets f' * (deltas W).
  __device__ void adjoint(int k, Sheet<T> fetched) const {
    const Layer& layer = plan_.layers[k];
    const auto weights = net_.weights(layer, in_.parameters, layer.weights_at);
    net_.template for_each_tile<Sum::down_columns>(
        layer.downwards, true, [&](auto tile, int row, int col, auto wait) {
          store_sloped(tile, plan_.layers[k - 1], fetched, row, col, [&] {
            tile.add(net_.results(layer).from(row, 0), weights.from(0, col), padded(layer.width, 8), wait);
          });
        });
  }

  Net net_;
  const BlockPlan& plan_;
  const LinearOperands<T>& in_;
};

template <class Net>
__global__ void __launch_bounds__(threads, 1)
    linear_sweeps_in_blocks(const __grid_constant__ BlockPlan plan,
                            const __grid_constant__ LinearOperands<typename Net::T> operands,
                            Shared* shared) {
  const LinearSweeps<Net> sweeps(plan, operands);
  Barrier barrier(&shared->arrivals, gridDim.x);
  if (operands.loop && !operands.loop.begin(barrier)) return;
  sweeps.prepare();
  sweeps.fetch_first_tile();
  while (true) {
    sweeps.run();
    barrier.wait();
    add_blocks(operands.block_sums, operands.factor, operands.result);
    if (!operands.loop) break;
    if (plan.second_fetched_at != plan.fetched_at) sweeps.fetch_first_tile();  // An only tile is still there.
    if (!operands.loop.follow_product(shared, barrier)) break;
  }
  commit_fetches();
  wait_for_fetches();
  leave_barrier_at_zero(shared);
}

template <class Operation>
void sweep(Context& context, const Operation& op, const BlockPlan& plan, const Tensor& direction, Head kind,
           const Tensor& head, const Tensor& weights, const CgLoop* loop) {
  const op::Mlp& net = op.net;
  const Tensor block_sums = op.workspace.carve(0, plan.blocks, net.parameters.cols, net.parameters.cols);
  const auto outputs = [&](std::size_t k) { return net.reads_outputs_of(k) ? net.outputs[k] : Tensor{}; };
  const auto slopes = [&](std::size_t k) { return net.layers[k].stores_slopes() ? net.slopes[k] : Tensor{}; };
  with_block_net<warps>(context, plan, net.dtype(), [&]<class Net>(std::type_identity<Net>) {
    allow_all_shared_memory(context, linear_sweeps_in_blocks<Net>, BlockPlan::reserved_bytes);
    launch(context, {{static_cast<unsigned>(plan.blocks)}, {threads}, plan.shared_bytes, true},
           linear_sweeps_in_blocks<Net>, plan,
           {net.parameters,
            direction,
            net.inputs,
            {net, outputs},
            {net, slopes},
            kind,
            kind == Head::nothing && !net.layers.back().has_slopes(),
            head,
            weights,
            block_sums,
            op.result,
            static_cast<typename Net::T>(op.factor),
            loop != nullptr ? *loop : CgLoop{}},
           context.shared());
  });
}

}  // namespace

void run_in_blocks(Context& context, const op::MlpGradient& op, const BlockPlan& plan) {
  sweep(context, op, plan, {}, Head::deltas, op.deltas, {}, nullptr);
}

void run_in_blocks(Context& context, const op::MlpProduct& op, const BlockPlan& plan, const CgLoop* loop) {
  const auto& [diagonal, probabilities, weights] = op.curvature;
  const Head kind = probabilities ? Head::probabilities : diagonal ? Head::diagonal : Head::nothing;
  sweep(context, op, plan, op.direction, kind, probabilities ? probabilities : diagonal, weights, loop);
}

}  // namespace hf::gpu
