// The forward sweep of a whole MLP as one kernel. Only the inputs and the outputs that are kept touch global
// memory.

#include <cuda_fp16.h>

#include "gpu/mlp/mlp_block.cuh"
#include "gpu/runtime/launchers.hpp"

namespace hf::gpu {
namespace {

template <class T>
struct ForwardOperands {
  Grid<T> parameters, inputs;
  LayerMatrices<T> outputs, slopes;  ///< Left out where they are not kept.
  // In place of the inputs, and of the last outputs.
  Grid<__half> half_inputs, half_outputs;
};

template <class Net, class T = typename Net::T>
class Forward {
 public:
  __device__ Forward(const BlockPlan& plan, const ForwardOperands<T>& operands)
      : net_{plan}, plan_(plan), in_(operands) {}

  __device__ void run() const {
    if (net_.warp == 0) net_.add_source(in_.inputs, 0, plan_.fetched_cols);
    for (int k = 0; k < plan_.layer_count; ++k)
      net_.fetch_weights(plan_.layers[k], in_.parameters.data, nullptr);
    net_.load_biases(in_.parameters.data);
    __syncthreads();
    fetch(net_.first_fetched(), net_.first_row());
    net_.for_each_row_tile(
        rows(), [&](Sheet<T> inputs, Index first_row) { fetch(inputs, first_row); },
        [&](Sheet<T> inputs, Index first_row, auto fetch_next) {
          fetch_next();
          for (int k = 0; k < plan_.layer_count; ++k) {
            multiply(plan_.layers[k], k == 0 ? inputs : net_.results(plan_.layers[k - 1]));
            __syncthreads();
            activate(k, first_row);
          }
        });
  }

 private:
  __device__ Index rows() const { return in_.inputs ? in_.inputs.rows : in_.half_inputs.rows; }

  __device__ void fetch(Sheet<T> inputs, Index first_row) const {
    const int cols = plan_.layers[0].inputs;
    if (in_.inputs) return net_.template fetch<Owner::anyone>(inputs, first_row, rows());
    for_each_in_block<Net::threads>(plan_.tile_rows, plan_.fetched_cols, 1, [&](int row, int col) {
      inputs(row, col) =
          first_row + row < rows() && col < cols ? __half2float(in_.half_inputs(first_row + row, col)) : 0;
    });
  }

  __device__ void multiply(const BlockPlan::Layer& layer, Sheet<T> inputs) const {
    const auto weights = net_.weights(layer, in_.parameters, layer.weights_at);
    net_.template for_each_tile<Sum::along_rows>(
        layer.upwards, true, [&](auto tile, int row, int col, auto wait) {
          tile.add(inputs.from(row, 0), weights.from(col, 0), padded(layer.inputs, 8), wait);
          const Sheet<T> sums = net_.results(layer).from(row, col);
          for_each_run(tile, [&](int r) { run_in(sums, tile, r) = tile.get(r); });
        });
  }

  /// A pass of its own, which has all warps at work and stores whole packs.
  __device__ void activate(int k, Index first_row) const {
    const BlockPlan::Layer& layer = plan_.layers[k];
    const Grid<T> kept = in_.outputs[k], kept_slopes = in_.slopes[k];
    const bool stores_halves = in_.half_outputs && k + 1 == plan_.layer_count;
    for_each_in_block<Net::threads>(plan_.tile_rows, layer.width, pack_size<T>, [&](int row, int col) {
      Pack<T>& sums = reinterpret_cast<Pack<T>&>(net_.results(layer)(row, col));
      const Pack<T> z = sums, bias = *reinterpret_cast<Pack<T>*>(net_.at(plan_.biases_at + layer.col + col));
      Pack<T> y, slopes;
      AnyActivation<T>{layer.activation}.apply_terms([&](auto f) {
#pragma unroll
        for (int i = 0; i < pack_size<T>; ++i) {
          const formula::ActivationTerms<T> terms = f.terms(z[i] + bias[i]);
          y[i] = terms.value;
          slopes[i] = terms.slope;
        }
      });
      sums = y;
      if (first_row + row >= rows()) return;
      if (kept) kept.store(kept.place(first_row + row, col), [&](int i) { return y[i]; });
      if (kept_slopes)
        kept_slopes.store(kept_slopes.place(first_row + row, col), [&](int i) { return slopes[i]; });
#pragma unroll
      for (int i = 0; i < pack_size<T>; ++i) {
        if (stores_halves && col + i < layer.width)
          in_.half_outputs(first_row + row, col + i) = __float2half(static_cast<float>(y[i]));
      }
    });
  }

  Net net_;
  const BlockPlan& plan_;
  const ForwardOperands<T>& in_;
};

template <class Net>
__global__ void __launch_bounds__(Net::threads, 2)
    forward_in_blocks(const __grid_constant__ BlockPlan plan,
                      const __grid_constant__ ForwardOperands<typename Net::T> operands) {
  Forward<Net>(plan, operands).run();
}

}  // namespace

void run_in_blocks(Context& context, const op::MlpForward& op, const BlockPlan& plan) {
  const op::Mlp& net = op.net;
  const auto only = [](DType dtype, const Tensor& tensor) {
    return tensor.dtype == dtype ? tensor : Tensor{};
  };
  const auto kept_outputs = [&](std::size_t k) {
    return op.keeps_hidden || k + 1 == net.layers.size() ? only(net.dtype(), net.outputs[k]) : Tensor{};
  };
  with_block_net<BlockPlan::forward_warps>(
      context, plan, net.dtype(), [&]<class Net>(std::type_identity<Net>) {
        allow_all_shared_memory(context, forward_in_blocks<Net>);
        launch(context, {{static_cast<unsigned>(plan.blocks)}, {Net::threads}, plan.shared_bytes},
               forward_in_blocks<Net>, plan,
               {net.parameters,
                only(net.dtype(), net.inputs),
                {net, kept_outputs},
                {net, [&](std::size_t k) { return net.stored_slopes(k); }},
                only(DType::f16, net.inputs),
                only(DType::f16, net.outputs.back())});
      });
}

}  // namespace hf::gpu
