// The tangent sweep, the loss's curvature and the adjoint sweep of a whole MLP as one kernel; for a gradient,
// the adjoint sweep alone. Each block sums over its own rows, and a column sum adds the blocks in a fixed
// order.

#include "gpu/cg_step.cuh"
#include "gpu/kernels.hpp"
#include "gpu/mlp_block.cuh"
#include "gpu/team.cuh"

namespace hf::gpu {
namespace {

constexpr int warps = BlockPlan::linear_warps, threads = warps * warp_size;

/// What the head's columns hold.
enum class Head { nothing, diagonal, probabilities, deltas };

template <class T>
struct LinearOperands {
  Grid<T> parameters, direction, inputs;
  LayerOutputs<T> outputs;
  Head kind;
  bool has_plain_head;  ///< Whether the last tangents are the deltas as they are.
  Grid<T> head, weights;
  Grid<T> block_sums;  ///< A vector of parameters for each block.
  Grid<T> result;
  T factor;
  bool solves;  ///< Whether to take `step` after the product, and go on until CG ends.
  StepOperands<T> step;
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

  /// Fetches what is the same for every direction.
  __device__ void prepare() const {
    add_sources();
    for (int k = 1; k < plan_.layer_count; ++k)
      net_.fetch_weights(plan_.layers[k], in_.parameters.data, nullptr);
    __syncthreads();
  }

  /// Writes this block's sums.
  __device__ void run() const {
    for (int col = threadIdx.x; col < plan_.units; col += threads) *net_.at(plan_.bias_sums_at + col) = 0;
    // Each warp keeps one tile of the result in registers throughout. Any others go through the L2 cache.
    // A warp that the adjoint's last product leaves idle adds to its tile meanwhile, if it can.
    const BlockPlan::Sharing& busy = plan_.layers[1].downwards;
    const int turn = (net_.warp - busy.first_warp) & (warps - 1);
    const bool has_own = turn < plan_.gradient_tiles;
    const GradientPlace own_place = locate(has_own ? turn : 0);
    const bool adds_early = own_place.layer > 0 && turn >= busy.tiles;
    GradientTile own;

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
          if (adds_early) add_outer_products(own, own_place, fetched);
 __syncthreads();
 if (has_own && !adds_early) add_outer_products(own, own_place, fetched);
 for (int index = warps + turn; index < plan_.gradient_tiles; index += warps) {
            const GradientPlace place = locate(index);
            GradientTile other;
            add_outer_products(other, place, fetched);
            store(other, place, first_row >= Index{gridDim.x} * plan_.tile_rows);
          }
          sum_columns(warps - 1 - turn); });
    if (has_own) store(own, own_place, false);
    store_biases();
  }

  /// Adds up the blocks' sums for this block's stretch of the result. Each warp takes every 16th block.
  __device__ void add_blocks() const {
    __shared__ Pack<T> of_warp[warps][warp_size];
    const Stretch own(static_cast<unsigned>(in_.result.cols / pack_size<T>));
    const auto add = [](Pack<T>& sum, const Pack<T>& more) {
      sum = make_pack<T>([&](int k) { return sum[k] + more[k]; });
    };
    const int lane = threadIdx.x % warp_size;
    for (unsigned first = own.first; first < own.end; first += warp_size) {
      const bool exists = first + lane < own.end;
      const Index col = Index{first + lane} * pack_size<T>;
      Pack<T> sum{};
      constexpr int in_flight = 9;
      for (unsigned block = net_.warp; block < gridDim.x; block += in_flight * warps) {
        Pack<T> loaded[in_flight] = {};
#pragma unroll
        for (int i = 0; i < in_flight; ++i) {
          if (exists && block + i * warps < gridDim.x)
            loaded[i] = reinterpret_cast<const Pack<T>&>(in_.block_sums(block + i * warps, col));
        }
        for (const Pack<T>& more : loaded) add(sum, more);
      }
      of_warp[net_.warp][lane] = sum;
      __syncthreads();
      if (net_.warp == 0 && exists) {
        for (int other = 1; other < warps; ++other) add(sum, of_warp[other][lane]);
        in_.result.store(in_.result.place(0, col), [&](int k) { return in_.factor * sum[k]; });
      }
      __syncthreads();
    }
  }

 private:
  __device__ const Layer& last() const { return plan_.layers[plan_.layer_count - 1]; }

  __device__ void add_sources() const {
    for (int k = net_.warp; k < plan_.layer_count + 2; k += warps) {
      const bool is_layer = k < plan_.layer_count, is_head = k == plan_.layer_count;
      if (is_layer && !in_.outputs.of[k]) continue;
      const Layer& layer = is_layer ? plan_.layers[k] : last();
      const int first_col = is_layer ? layer.col : is_head ? plan_.head_col : plan_.layers[0].input_col;
      net_.add_source(is_layer  ? in_.outputs.of[k]
                      : is_head ? in_.head
                                : in_.inputs,
                      first_col,
                      is_layer || is_head ? padded(layer.width, 16) : plan_.fetched_cols - first_col);
    }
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
            wait();
            tile.add(net_.results().from(row, layer.input_col),
                     net_.weights(layer, in_.parameters, layer.weights_at).from(col, 0), depth);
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
        const T slope = AnyActivation<T>{last().activation}.slope(fetched(row, last().col + col));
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
            wait();
            tile.add(net_.results(layer).from(row, 0), weights.from(0, col), padded(layer.width, 8));
          });
        });
  }

  struct GradientPlace {
    int layer;
    int deltas_col, inputs_col;
  };

  __device__ GradientPlace locate(int index) const {
    int k = plan_.layer_count - 1;
    while (plan_.layers[k].first_gradient_tile > index) --k;
    const Layer& layer = plan_.layers[k];
    const unsigned within = index - layer.first_gradient_tile,
                   across = padded(layer.inputs, gradient_cols) / gradient_cols;
    return {k, layer.col + static_cast<int>(within / across) * gradient_rows,
            layer.input_col + static_cast<int>(within % across) * gradient_cols};
  }

  // dW += deltas' x
  __device__ void add_outer_products(GradientTile& tile, GradientPlace at, Sheet<T> fetched) const {
    tile.add(net_.results().from(0, at.deltas_col), fetched.from(0, at.inputs_col), plan_.tile_rows);
  }

  __device__ void store(const GradientTile& tile, GradientPlace at, bool accumulates) const {
    const Layer& layer = plan_.layers[at.layer];
    const Sheet<T> weights{&in_.block_sums(blockIdx.x, layer.first), layer.stride};
    for_each_run(tile, [&](int r) {
      const int unit = at.deltas_col - layer.col + tile.row(r),
                input = at.inputs_col - layer.input_col + tile.col(r);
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

  __device__ void sum_columns(int turn) const {
 for (int col = turn * warp_size + threadIdx.x % warp_size; col < plan_.units; col += threads) {
      T sums[4] = {};
      for (int row = 0; row < plan_.tile_rows; row += 16) {
#pragma unroll
        for (int i = 0; i < 16; ++i) sums[i % 4] += net_.results()(row + i, col);
      }
      *net_.at(plan_.bias_sums_at + col) += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

  /// The last unit also writes the padding after it.
  __device__ void store_biases() const {
    net_.for_each_unit([&](int col, const Layer& layer, int unit) {
      const int place = layer.first + layer.width * layer.stride + unit;
      if (unit < layer.width) in_.block_sums(blockIdx.x, place) = *net_.at(plan_.bias_sums_at + col);
      for (int pad = place + 1; unit == layer.width - 1 && pad < layer.end; ++pad)
        in_.block_sums(blockIdx.x, pad) = 0;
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
  if (operands.solves && reinterpret_cast<const cg::Scalars*>(operands.step.scalars)->running == 0) return;
  Barrier barrier(&shared->arrivals, gridDim.x);
  sweeps.prepare();
  while (true) {
    sweeps.run();
    barrier.wait();
    sweeps.add_blocks();
    if (!operands.solves || !take_step(operands.step, shared, barrier)) break;
    barrier.wait();
  }
  leave_barrier_at_zero(shared);
}

template <class Operation>
void sweep(Context& context, const Operation& op, const BlockPlan& plan, const Tensor& direction, Head kind,
           const Tensor& head, const Tensor& weights, const op::CgStep* step) {
  const op::Mlp& net = op.net;
  const Tensor block_sums = op.room.carve(0, plan.blocks, net.parameters.cols, net.parameters.cols);
  const auto is_read = [&](std::size_t k) { return net.reads_outputs_of(k); };
  with_block_net<warps>(context, plan, net.dtype(), [&]<class Net>(std::type_identity<Net>) {
    allow_all_shared_memory(context, linear_sweeps_in_blocks<Net>, BlockPlan::reserved_bytes);
    launch(context, {{static_cast<unsigned>(plan.blocks)}, {threads}, plan.shared_bytes, true},
           linear_sweeps_in_blocks<Net>, plan,
           {net.parameters,
            direction,
            net.inputs,
            {net, is_read},
            kind,
            kind == Head::nothing && !net.layers.back().has_slopes(),
            head,
            weights,
            block_sums,
            op.result,
            static_cast<typename Net::T>(op.factor),
            step != nullptr,
            step != nullptr ? *step : op::CgStep{}},
           context.shared());
  });
}

}  // namespace

void run_in_blocks(Context& context, const op::MlpGradient& op, const BlockPlan& plan) {
  sweep(context, op, plan, {}, Head::deltas, op.deltas, {}, nullptr);
}

void run_in_blocks(Context& context, const op::MlpProduct& op, const BlockPlan& plan,
                   const op::CgStep* step) {
  const auto& [diagonal, probabilities, weights] = op.curvature;
  const Head kind = probabilities ? Head::probabilities : diagonal ? Head::diagonal : Head::nothing;
  sweep(context, op, plan, op.direction, kind, probabilities ? probabilities : diagonal, weights, step);
}

}  // namespace hf::gpu
