#pragma once

// What the linear sweeps keep where.

#include "cpu/kernels/panel_bf16.hpp"
#include "cpu/mlp/mlp_plan.hpp"

namespace hf::cpu {

/// The operation's workspace holds these for every layer but the first, whose inputs have no derivatives.
inline Tensor transposed_weights(const op::Mlp& net, std::size_t k, const Tensor& workspace) {
  const op::MlpLayer& layer = net.layers[k];
  return workspace.carve(layer.first - net.layers.front().end, layer.inputs, layer.width, layer.width);
}

/// One team's part of the workspace: the derivatives and the inputs of two neighbouring layers, the net's
/// inputs, every layer's slopes, a right-hand matrix in bfloat16 if that is the math, and a partial result if
/// there are several teams.
template <class T>
class SweepMemory {
 public:
  /// Without a workspace, it only knows its size.
  SweepMemory(const op::Mlp& net, const MlpPlan<T>& plan, Math math, T* workspace = nullptr, int team = 0)
      : net_(net),
        cases_(plan.block_cases()),
        layer_size_(size_either_way(widest_layer(net))),
        slopes_first_(4 * layer_size_ + size_either_way(net.inputs.cols)),
        pairs_first_(slopes_first_ + slopes_before(net.layers.size())),
        result_first_(pairs_first_ + (std::is_same_v<T, float> && math == Math::bf16 ? size_of_pairs() : 0)),
        size_(result_first_ + (plan.teams() > 1 ? round_up(net.layers.back().end, line_elements<T>) : 0)),
        first_(workspace + team * size_) {}

  Index size() const { return size_; }

  T* derivatives(std::size_t k) const { return first_ + k % 2 * layer_size_; }
  /// The net's outputs count as the inputs of one more layer.
  T* inputs(std::size_t k) const { return first_ + (k == 0 ? 4 : 2 + k % 2) * layer_size_; }
  T* slopes(std::size_t k) const { return first_ + slopes_first_ + slopes_before(k); }
  /// Null if the products are exact.
  Pair* pairs() const {
    return result_first_ > pairs_first_ ? reinterpret_cast<Pair*>(first_ + pairs_first_) : nullptr;
  }

  Tensor partial_result() const {
    return {first_ + result_first_, net_.dtype(), 1, net_.parameters.cols, net_.parameters.cols};
  }

 private:
  /// A layer's inputs have a column for each case in the tangent sweep, and a row in the adjoint sweep.
  Index size_either_way(Index units) const {
    return std::max(Strided<T>::size_in_panels(units, cases_), Strided<T>::size_in_panels(cases_, units));
  }

  Index size_of_pairs() const {
    const Index units = std::max(widest_layer(net_), net_.inputs.cols);
    return std::max(Strided<Pair>::size_in_panels(pairs_for(units), cases_),
                    Strided<Pair>::size_in_panels(pairs_for(cases_), units));
  }

  Index slopes_before(std::size_t end) const {
    Index size = 0;
    for (std::size_t k = 0; k < end; ++k) {
      if (net_.layers[k].has_slopes()) size += Strided<T>::size_in_panels(net_.layers[k].width, cases_);
    }
    return size;
  }

  const op::Mlp& net_;
  Index cases_;
  Index layer_size_, slopes_first_, pairs_first_, result_first_, size_;
  T* first_;
};

}  // namespace hf::cpu
