#include "gpu/mlp/mlp_layered.hpp"

#include <algorithm>
#include <utility>

#include "gpu/mlp/repack.hpp"
#include "gpu/runtime/launchers.hpp"
#include "hf/core/backend/lowering.hpp"

namespace hf::gpu {
namespace {

bool uses_hopper(const Context& context, DType dtype) {
  return context.limits().is_hopper() && context.math() != Math::exact && dtype == DType::f32;
}

/// The multiply-adds from which cuBLAS, with its separate passes and launches, beats the tiled kernels.
constexpr double large_product = 3e8, large_gradient = 8e9;
/// With no more outputs than this, Hopper's large tiles would leave most multiprocessors idle.
constexpr Index few_outputs = 32 * 128 * 128;

/// cuBLAS wins sooner where it may have tensor cores to use.
bool suits_cublas(const Context& context, DType dtype, Index rows, Index weights, double least) {
  const bool may_use_tensor_cores = dtype == DType::f64 || context.math() != Math::exact;
  return static_cast<double>(rows) * static_cast<double>(weights) >
         (may_use_tensor_cores ? least / 4 : least);
}

void multiply(Context& context, const LayerProduct& product) {
  const auto& [a, b, out, finish, side_by_side] = product;
  if (uses_hopper(context, arithmetic_of(out.dtype))) {
    const bool is_small = out.dtype == DType::f32 && out.rows * round_up(out.cols, 128) <= few_outputs;
    return (is_small ? tiled::multiply : hopper::multiply)(context, product);
  }
  if (!suits_cublas(context, out.dtype, a.rows, b.size(), large_product))
    return tiled::multiply(context, product);
  run(context, apply_weights(a, b, out));
  if (!finish.operand) return;
  switch (finish.kind) {
    case Finish::Kind::activate:
      return run(context, op::Activate{finish.activation, out, finish.operand, out});
    case Finish::Kind::apply_slopes:
      return run(context, op::ApplySlopes{finish.activation, finish.operand, out});
    case Finish::Kind::multiply: return run(context, op::Multiply{out, finish.operand, out});
  }
}

/// Each stretch of rows sums the gradient in a copy of its own. A large net keeps the GPU busy with few.
Index most_stretches(Index parameters) { return std::clamp<Index>((Index{1} << 25) / parameters, 2, 128); }

/// The kernels count in 32 bits.
bool can_take(const Context& context, const op::Mlp& net) {
  constexpr Index limit = Index{1} << 30;
  return context.matmul_kernel() == MatMulKernel::cublas && net.parameters.cols < limit && net.rows() < limit;
}

}  // namespace

bool can_go_by_layers(const Context& context, const op::MlpForward& op) {
  const op::Mlp& net = op.net;
  for (std::size_t k = 0; k < net.layers.size(); ++k) {
    const Tensor& inputs = net.inputs_of(k);
    if (inputs.dtype != net.dtype() || !is_aligned(inputs) || net.layers[k].stride == 1) return false;
  }
  return can_take(context, net) && net.outputs.back().dtype == net.dtype();
}

// A gradient has to prepare for its one sweep, which only Hopper's kernels make up for.
bool can_go_by_layers(const Context& context, const op::MlpGradient& op) {
  return can_take(context, op.net) && !op.net.layers.back().has_slopes() &&
         uses_hopper(context, op.net.dtype());
}

bool can_go_by_layers(const Context& context, const op::MlpProduct& op) {
  return can_take(context, op.net) && !op.net.layers.back().has_slopes();
}

void run_by_layers(Context& context, const op::MlpForward& op) {
  const op::Mlp& net = op.net;
  for (std::size_t k = 0; k < net.layers.size(); ++k) {
    const op::MlpLayer& layer = net.layers[k];
    const Tensor &y = net.outputs[k], slopes = net.stored_slopes(k);
    const bool activates_apart = slopes || layer.stores_slopes();
    multiply(context, {net.inputs_of(k),
                       layer.weights(net.parameters),
                       y,
                       {Finish::Kind::activate, layer.bias(net.parameters),
                        activates_apart ? ActivationKind::linear : layer.activation}});
    if (activates_apart) run(context, op::ActivateAny{layer.activation, {}, y, y, slopes});
  }
}

LayeredSweeps::LayeredSweeps(const Context& context, const op::MlpGradient& op)
    : LayeredSweeps(context, op.net, nullptr, op.workspace) {}

LayeredSweeps::LayeredSweeps(const Context& context, const op::MlpProduct& op)
    : LayeredSweeps(context, op.net, &op.curvature, op.workspace) {}

LayeredSweeps::LayeredSweeps(const Context& context, const op::Mlp& net, const op::LossCurvature* curvature,
                             const Tensor& workspace)
    : net_(net),
      curvature_(curvature),
      workspace_(static_cast<std::byte*>(workspace.data)),
      on_hopper_(uses_hopper(context, net.dtype())),
      gradients_use_cublas_(
          !on_hopper_ && suits_cublas(context, net.dtype(), net.rows(), net.parameters.cols, large_gradient)),
      stored_(on_hopper_ && curvature != nullptr && context.math() == Math::bf16 ? DType::bf16 : net.dtype()),
      layers_(net.layers.size()) {
  for (std::size_t k = 0; k < layers_.size(); ++k) place(k);
  layers_.back().derivatives = take(stored_, net.rows(), net.layers.back().width);
  head_ = stand_in_for(head());
  if (!gradients_use_cublas_) stretches_ = take(net.dtype(), count_stretches(context), net.parameters.cols);
}

// Beside the stretches, there are two copies of the weights. On Hopper each row is padded to 32 elements.
SweepNeeds LayeredSweeps::needs_of(const std::vector<op::MlpLayer>& layers) {
  SweepNeeds needs{most_stretches(layers.back().end) + 2, round_up(layers.back().width, 4)};
  for (const op::MlpLayer& layer : layers)
    needs.of_row += 3 * round_up(layer.inputs + 1, 32) + round_up(layer.width, 32);
  return needs;
}

Tensor LayeredSweeps::head() const {
  if (curvature_ == nullptr) return {};
  return curvature_->diagonal ? curvature_->diagonal : curvature_->probabilities;
}

// Rows start on a cache line for the copy engine, and on a pack otherwise.
Tensor LayeredSweeps::take(DType dtype, Index rows, Index cols) {
  const Index stride = round_up(cols, (on_hopper_ ? 128 : 16) / element_size(dtype));
  const Index first =
      std::exchange(bytes_, round_up(bytes_ + static_cast<Index>(checked_bytes(rows, stride, dtype)), 256));
  return {workspace_ == nullptr ? nullptr : workspace_ + first, dtype, rows, cols, stride};
}

bool LayeredSweeps::can_use(const Tensor& tensor) const {
  return tensor.dtype == stored_ && is_aligned(tensor) && tensor.stride * element_size(stored_) % 16 == 0;
}

Tensor LayeredSweeps::stand_in_for(const Tensor& tensor) {
  return !tensor || can_use(tensor) ? tensor : take(stored_, tensor.rows, tensor.cols);
}

void LayeredSweeps::place(std::size_t k) {
  const op::MlpLayer& sizes = net_.layers[k];
  Layer& layer = layers_[k];
  const Index first_dx =
      curvature_ == nullptr ? 0 : round_up(sizes.inputs + 1, (on_hopper_ ? 128 : 16) / element_size(stored_));
  const Index joined_cols = first_dx + (k == 0 ? 0 : sizes.inputs);
  layer.joined_rows = take(stored_, net_.rows(), joined_cols);
  if (curvature_ != nullptr) layer.joined_weights = take(stored_, sizes.width, joined_cols);
  layer.gradient_inputs = on_hopper_ ? take(stored_, sizes.inputs + 1, net_.rows())
                                     : layer.joined_rows.slice_cols(0, sizes.inputs + 1);
  if (sizes.has_slopes()) {
    // A stand-in holds the slopes themselves: outputs in bf16 would lose the units that are near saturation.
    const auto [activation, values] = net_.slopes_of(k);
    layer.slopes = {
        can_use(values) && !sizes.stores_slopes() ? Finish::Kind::apply_slopes : Finish::Kind::multiply,
        stand_in_for(values), activation};
  }
  if (k == 0) return;
  // The next product reads this copy of the outputs too, and may then find it in the L2 cache.
  if (curvature_ != nullptr && layers_[k - 1].slopes.kind == Finish::Kind::apply_slopes)
    layers_[k - 1].slopes.operand = layer.joined_rows.slice_cols(0, sizes.inputs);
  layers_[k - 1].derivatives = layer.joined_rows.slice_cols(first_dx, sizes.inputs);
  layer.transposed_weights = take(stored_, sizes.inputs, sizes.width);
}

/// The number that ends soonest, if each block takes as long as its slices and a few more to start and to
/// store.
Index LayeredSweeps::count_stretches(const Context& context) const {
  const GradientTiling tiling =
      on_hopper_ ? hopper::gradient_tiling(stored_) : tiled::gradient_tiling(stored_);
  const Index slices = ceil_div(net_.rows(), tiling.slice_depth), overhead = on_hopper_ ? 8 : 2;
  Index blocks = 0;
  for (const op::MlpLayer& layer : net_.layers) blocks += tiling.tiles(layer);
  const auto time = [&](Index stretches) {
    // A multiprocessor needs two blocks to be busy.
    const Index rounds = std::max<Index>(ceil_div(blocks * stretches, context.limits().multiprocessors), 2);
    return rounds * (ceil_div(slices, stretches) + overhead);
  };
  Index best = 1;
  for (Index stretches = 2; stretches <= std::min(slices, most_stretches(net_.parameters.cols));
       ++stretches) {
    if (time(stretches) < time(best)) best = stretches;
  }
  return best;
}

void LayeredSweeps::prepare(Context& context) const {
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    const op::MlpLayer& sizes = net_.layers[k];
    const Layer& layer = layers_[k];
    const Tensor weights = sizes.weights(net_.parameters);
    if (k > 0) repack(context, {weights, layer.transposed_weights, true});
    if (on_hopper_) repack(context, {net_.inputs_of(k), layer.gradient_inputs, true, true});
    if (const auto [activation, values] = net_.slopes_of(k); sizes.has_slopes() && !can_use(values))
      repack(context, {.source = values, .target = layer.slopes.operand, .slopes_of = activation});
    if (curvature_ == nullptr) continue;
    const Index first_dx = layer.joined_rows.cols - (k == 0 ? 0 : sizes.inputs);
    repack(context, {net_.inputs_of(k), layer.joined_rows.slice_cols(0, first_dx), false, true});
    repack(context, {{}, layer.joined_weights.slice_cols(0, first_dx)});
    if (k > 0) repack(context, {weights, layer.joined_weights.slice_cols(first_dx, sizes.inputs)});
  }
  if (head_.data != head().data) repack(context, {head(), head_});
}

void LayeredSweeps::run(Context& context, const op::MlpGradient& op) const {
  prepare(context);
  repack(context, {op.deltas, layers_.back().derivatives});
  sweep(context, op.factor, op.result);
}

void LayeredSweeps::run(Context& context, const op::MlpProduct& op) const {
  std::vector<Tensor> joined_weights(layers_.size());
  std::ranges::transform(layers_, joined_weights.begin(), &Layer::joined_weights);
  unflatten(context, op.direction, net_.layers, joined_weights);
  sweep(context, op.factor, op.result);
}

// A second stream fills the gaps that a chain of products leaves: with each layer's gradient if cuBLAS sums
// those, and otherwise with half of the rows. A chain uses neither the scratch memory nor Shared.
void LayeredSweeps::sweep(Context& context, double factor, const op::Out& result) const {
  const Index half =
      gradients_use_cublas_ || layers_.size() < 3 || net_.rows() < 2048 ? 0 : round_up(net_.rows() / 2, 128);
  const auto chain = [&](Index first_row, Index rows) {
    const auto own = [&](const Tensor& all) { return all.slice_rows(first_row, rows); };
    const auto multiply_own = [&](const Tensor& a, const Tensor& b, const Tensor& out, Finish finish) {
      finish.operand = own(finish.operand);
      multiply(context, {own(a), b, own(out), finish, half > 0 ? 2 : 1});
    };
    if (curvature_ != nullptr) {
      for (const Layer& layer : layers_) {
        const bool applies_diagonal = &layer == &layers_.back() && curvature_->diagonal;
        multiply_own(layer.joined_rows, layer.joined_weights, layer.derivatives,
                     applies_diagonal ? Finish{Finish::Kind::multiply, head_} : layer.slopes);
      }
      if (curvature_->probabilities)
        gpu::run(context,
                 op::SoftmaxCurvature{own(head_), own(curvature_->weights), own(layers_.back().derivatives)});
    }
    for (std::size_t k = layers_.size(); k-- > 0;) {
      if (gradients_use_cublas_) context.run_aside([&] { sum_gradient(context, k, factor, result); });
      if (k > 0)
        multiply_own(layers_[k].derivatives, layers_[k].transposed_weights, layers_[k - 1].derivatives,
                     layers_[k - 1].slopes);
    }
  };
  if (half > 0) context.run_aside([&] { chain(0, half); });
  chain(half, net_.rows() - half);
  if (half > 0 || gradients_use_cublas_) context.join();
  if (!gradients_use_cublas_) sum_gradients_together(context, factor, result);
}

void LayeredSweeps::sum_gradient(Context& context, std::size_t k, double factor,
                                 const op::Out& result) const {
  const op::MlpLayer& sizes = net_.layers[k];
  const Tensor& deltas = layers_[k].derivatives;
  gpu::run(context, op::ColumnSum{deltas, {sizes.bias(result), result.accumulate}, factor});
  gpu::run(context, sum_outer_products(deltas, layers_[k].gradient_inputs.slice_cols(0, sizes.inputs), factor,
                                       {sizes.weights(result), result.accumulate}));
}

void LayeredSweeps::sum_gradients_together(Context& context, double factor, const op::Out& result) const {
  const bool writes_result = stretches_.rows == 1 && !result.accumulate;
  for (std::size_t k = 0; k < layers_.size();) {
    std::vector<LayerGradient> gradients;
    for (; k < layers_.size() && gradients.size() < most_gradients; ++k)
      gradients.push_back({layers_[k].derivatives, layers_[k].gradient_inputs, net_.layers[k]});
    (on_hopper_ ? hopper::sum_gradients : tiled::sum_gradients)(context, gradients,
                                                                writes_result ? result : stretches_, factor);
  }
  if (!writes_result) gpu::run(context, op::ColumnSum{stretches_, result});
}

}  // namespace hf::gpu
