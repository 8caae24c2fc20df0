#include "cpu/arena.hpp"
#include "cpu/kernels/panel_math.hpp"
#include "cpu/mlp/mlp_plan.hpp"
#include "cpu/routines.hpp"
#include "hf/core/ops/activation_terms.hpp"

namespace hf::cpu {
namespace {

/// The slopes are optional.
template <class T, class Formula>
[[gnu::flatten]] void activate(const Formula formula, const Strided<T>& y, const Strided<T>& slopes) {
  if (!slopes) return update_panels(y, y, [&](T sum, T /*same*/) { return formula.terms(sum).value; });
  for (Index col = 0; col < y.cols; col += panel_width<T>) {
    // As in loss.cpp, the struct must be no local of the loop.
    const auto expand = [&, values = y.at(0, col), own_slopes = slopes.at(0, col)](Index j) {
      const formula::ActivationTerms<T> terms = formula.terms(values[j]);
      values[j] = terms.value;
      own_slopes[j] = terms.slope;
    };
    const Index count = y.rows * panel_width<T>;
#pragma omp simd
    for (Index j = 0; j < count; ++j) expand(j);
  }
}

// y = f(W x + b). A layer's inputs and outputs take turns in the first two thirds of the memory, and its
// slopes are in the last.
template <class T>
void forward(const op::MlpForward& op, const MlpBlock<T>& block, const std::array<T*, 3>& thirds) {
  const op::Mlp& net = op.net;
  Strided<T> x = block.panels_at(thirds[1], net.inputs.cols);
  block.load(net.inputs, x);
  for (std::size_t k = 0; k < net.layers.size(); ++k) {
    const op::MlpLayer& layer = net.layers[k];
    const Strided<T> y = block.panels_at(thirds[k % 2], layer.width),
                     slopes = net.stored_slopes(k) ? block.panels_at(thirds[2], layer.width) : Strided<T>();
    const PanelProduct<T> sums{.left = layer.weights(net.parameters),
                               .right = x,
                               .out = y,
                               .bias = layer.bias(net.parameters).row<T>(0)};
    for_pieces(block.threads, y, layer.inputs / products_per_cost + transcendental_cost, [&](Piece piece) {
      multiply(sums[piece]);
      formula::with_terms<T>(layer.activation, {},
                             [&](const auto& formula) { activate(formula, y[piece], slopes[piece]); });
      if (slopes) block.store(slopes, net.slopes[k], piece);
      if (op.keeps_hidden || k + 1 == net.layers.size()) block.store(y, net.outputs[k], piece);
    });
    x = y;
  }
}

}  // namespace

void run(const Threads& threads, Arena& arena, const op::MlpForward& op) {
  with_real(op.net.dtype(), [&]<class T>() {
    const MlpPlan<T> plan(threads, op.net);
    const Index third =
        Strided<T>::size_in_panels(std::max(widest_layer(op.net), op.net.inputs.cols), plan.block_cases());
    T* memory = arena.reserve<T>(plan.teams() * 3 * third);
    plan.for_blocks([&](const MlpBlock<T>& block, int team, bool /*is_first*/) {
      T* own = memory + 3 * team * third;
      forward(op, block, {own, own + third, own + 2 * third});
    });
  });
}

}  // namespace hf::cpu
