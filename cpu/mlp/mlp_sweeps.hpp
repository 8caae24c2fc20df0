#pragma once

#include <functional>

#include "cpu/kernels/panel_math.hpp"
#include "cpu/mlp/mlp_memory.hpp"
#include "cpu/mlp/mlp_multiplier.hpp"

namespace hf::cpu {

/// The two linear sweeps over one block of cases. In the formulas, a matrix has a column for each case.
template <class T>
class LinearSweeps {
 public:
  LinearSweeps(const op::Mlp& net, const MlpBlock<T>& block, const Tensor& workspace,
               const SweepMemory<T>& memory)
      : net_(net),
        block_(block),
        workspace_(workspace),
        memory_(memory),
        multiply_(block.threads, memory.pairs()),
        last_(net.layers.size() - 1) {}

  /// Starts the adjoint sweep from H J direction.
  void start_from(const Tensor& direction, const op::LossCurvature& curvature) const {
    block_.load(net_.inputs, inputs(0));
    for (std::size_t k = 0; k < last_; ++k) {
      load_outputs(k);
      tangent(k, direction, slopes(k));
    }
    if (net_.reads_outputs_of(last_)) load_outputs(last_);
    const Strided<T> loss_terms = outputs(last_);
    if (curvature.diagonal) block_.load(curvature.diagonal, loss_terms);
    tangent(last_, direction, curvature.diagonal ? loss_terms : Strided<T>());
    apply_last_slopes();
    if (curvature.probabilities) apply_softmax_curvature(curvature, loss_terms);
  }

  /// Starts it from the given derivatives of the outputs.
  void start_from(const Tensor& deltas) const {
    for (std::size_t k = 0; k <= last_; ++k) {
      if (net_.layers[k].has_slopes()) load_outputs(k);
    }
    block_.load(deltas, derivatives(last_));
  }

  void adjoint(T factor, const op::Out& result) const {
    apply_last_slopes();
    for (std::size_t k = last_; k > 0; --k) {
      collect(k, factor, result);
      pass_down(k);
    }
    collect(0, factor, result);
  }

 private:
  Strided<T> inputs(std::size_t k) const {
    return block_.panels_at(memory_.inputs(k), net_.layers[k].inputs);
  }
  Strided<T> outputs(std::size_t k) const { return for_units_of(k, memory_.inputs(k + 1)); }
  Strided<T> derivatives(std::size_t k) const { return for_units_of(k, memory_.derivatives(k)); }
  Strided<T> slopes(std::size_t k) const {
    return net_.layers[k].has_slopes() ? for_units_of(k, memory_.slopes(k)) : Strided<T>();
  }
  Strided<T> for_units_of(std::size_t k, T* memory) const {
    return block_.panels_at(memory, net_.layers[k].width);
  }

  /// Also leaves their slopes.
  void load_outputs(std::size_t k) const {
    const Strided<T> y = outputs(k), slope = slopes(k);
    for_pieces(block_.threads, y, 1, [&](Piece piece) {
      block_.load(net_.outputs[k], y, piece);
      if (!slope) return;
      if (net_.layers[k].stores_slopes()) return block_.load(net_.slopes[k], slope, piece);
      formula::with_formula<T>(net_.layers[k].activation, [&]<class Formula>(Formula) {
        update_panels(y[piece], slope[piece], [](T output, T /*stale*/) { return Formula::slope(output); });
      });
    });
  }

  // dy = scales * (W dx + dW x + db)
  void tangent(std::size_t k, const Tensor& direction, const Strided<T>& scales) const {
    const op::MlpLayer& layer = net_.layers[k];
    const Strided<T> dy = derivatives(k);
    if (k > 0) multiply_({layer.weights(net_.parameters), derivatives(k - 1), dy});
    multiply_({.left = layer.weights(direction),
               .right = inputs(k),
               .out = dy,
               .accumulate = k > 0,
               .bias = layer.bias(direction).row<T>(0),
               .scales = scales});
  }

  void apply_last_slopes() const {
    const Strided<T> d = derivatives(last_), slope = slopes(last_);
    if (!slope) return;
    for_pieces(block_.threads, d, 1,
               [&](Piece piece) { update_panels(slope[piece], d[piece], std::multiplies()); });
  }

  void apply_softmax_curvature(const op::LossCurvature& curvature, const Strided<T>& probabilities) const {
    const Strided<T> tangents = derivatives(last_);
    const Index panels = ceil_div(tangents.cols, panel_width<T>);
    block_.threads.for_rows(panels, tangents.rows * panel_width<T>, [&](Index index) {
      const Piece panel{{0, tangents.rows}, share_of(tangents.cols, index, panels, panel_width<T>)};
      block_.load(curvature.probabilities, probabilities, panel);
      std::array<T, panel_width<T>> weights{};
      for (Index j = 0; j < panel.cols.size(); ++j)
        weights[j] = weight_of<T>(curvature.weights, block_.cases.first + panel.cols.first + j);
      softmax_curvature_of_panel(probabilities[panel].data, weights, tangents[panel].data, tangents.rows);
    });
  }

  // dW = factor * deltas x';  db = factor * the sum of each row of deltas
  void collect(std::size_t k, T factor, const op::Out& result) const {
    const op::MlpLayer& layer = net_.layers[k];
    const Strided<T> deltas = derivatives(k), x = block_.rows_of(net_.inputs_of(k));
    PanelProduct<T> product{deltas, x, layer.weights(result), result.accumulate, factor};
    if (!multiply_.rounds(product)) {
      product.right = Strided<T>::in_panels(memory_.inputs(k), x.rows, x.cols);
      for_pieces(block_.threads, x, 1, [&](Piece piece) { pack(x[piece], product.right[piece]); });
    }
    multiply_(product);
    T* bias = layer.bias(result).row<T>(0);
    block_.threads.for_rows(deltas.rows, deltas.cols, [&](Index unit) {
      bias[unit] = factor * sum_of_row(deltas, unit) + (result.accumulate ? bias[unit] : 0);
    });
  }

  // The layer below gets its slopes * W' deltas.
  void pass_down(std::size_t k) const {
    multiply_({.left = transposed_weights(net_, k, workspace_),
               .right = derivatives(k),
               .out = derivatives(k - 1),
               .scales = slopes(k - 1)});
  }

  const op::Mlp& net_;
  const MlpBlock<T>& block_;
  const Tensor& workspace_;
  const SweepMemory<T>& memory_;
  BlockMultiplier<T> multiply_;
  std::size_t last_;
};

}  // namespace hf::cpu
