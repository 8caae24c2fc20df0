#include "cpu/arena.hpp"
#include "cpu/kernels/panel_math.hpp"
#include "cpu/mlp/mlp_plan.hpp"
#include "cpu/routines.hpp"

namespace hf::cpu {
namespace {

template <class T>
void activate(const op::MlpLayer& layer, const Strided<T>& y) {
  if (!layer.has_slopes()) return;
  formula::with_formula<T>(layer.activation, [&]<class Formula>(Formula) {
    update_panels(y, y, [](T sum, T /*same*/) { return Formula::value(sum); });
  });
}

// y = f(W x + b). A layer's inputs and outputs are in opposite halves of the memory.
template <class T>
void forward(const op::MlpForward& op, const MlpBlock<T>& block, const std::array<T*, 2>& halves) {
  const op::Mlp& net = op.net;
  Strided<T> x = block.panels_at(halves[1], net.inputs.cols);
  block.load(net.inputs, x);
  for (std::size_t k = 0; k < net.layers.size(); ++k) {
    const op::MlpLayer& layer = net.layers[k];
    const Strided<T> y = block.panels_at(halves[k % 2], layer.width);
    const PanelProduct<T> sums{.left = layer.weights(net.parameters),
                               .right = x,
                               .out = y,
                               .bias = layer.bias(net.parameters).row<T>(0)};
    for_pieces(block.threads, y, layer.inputs / products_per_cost + transcendental_cost, [&](Piece piece) {
      multiply(sums[piece]);
      activate(layer, y[piece]);
      if (op.keeps_hidden || k + 1 == net.layers.size()) block.store(y, net.outputs[k], piece);
    });
    x = y;
  }
}

}  // namespace

void run(const Threads& threads, Arena& arena, const op::MlpForward& op) {
  with_real(op.net.dtype(), [&]<class T>() {
    const MlpPlan<T> plan(threads, op.net);
    const Index half =
        Strided<T>::size_in_panels(std::max(widest_layer(op.net), op.net.inputs.cols), plan.block_cases());
    T* memory = arena.reserve<T>(plan.teams() * 2 * half);
    plan.for_blocks([&](const MlpBlock<T>& block, int team, bool /*is_first*/) {
      forward(op, block, {memory + 2 * team * half, memory + (2 * team + 1) * half});
    });
  });
}

}  // namespace hf::cpu
