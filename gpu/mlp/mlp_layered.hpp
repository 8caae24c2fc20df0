#pragma once

// The sweeps of an MLP that is too large for one block, with one product for each layer and sweep.
//
// For each layer the workspace holds, in bf16 if the math allows it,
//
//     joined rows      [ x  | 1  | 0 | dx ]      dx is the tangent of the layer below, and later its deltas
//     joined weights   [ dW | db | 0 | W  ]
//
// so that their product is the layer's whole tangent, and the deltas times [ x | 1 ] its whole gradient. The
// slopes are applied as each product is stored. Only dW, db and dx change from one direction to the next.

#include <vector>

#include "gpu/mlp/layer_product.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf::gpu {

bool can_go_by_layers(const Context& context, const op::MlpForward& op);
bool can_go_by_layers(const Context& context, const op::MlpGradient& op);
bool can_go_by_layers(const Context& context, const op::MlpProduct& op);

void run_by_layers(Context& context, const op::MlpForward& op);

/// One linear operation's plan, and its view of the workspace.
class LayeredSweeps {
 public:
  LayeredSweeps(const Context& context, const op::MlpGradient& op);
  LayeredSweeps(const Context& context, const op::MlpProduct& op);

  /// In elements of the net's type. Nothing else may be called if the operation's workspace is smaller.
  static SweepNeeds needs_of(const std::vector<op::MlpLayer>& layers);
  Index workspace_needed() const { return ceil_div(bytes_, element_size(net_.dtype())); }

  void prepare(Context& context) const;
  void run(Context& context, const op::MlpGradient& op) const;
  void run(Context& context, const op::MlpProduct& op) const;

 private:
  struct Layer {
    Tensor joined_rows, joined_weights;
    Tensor derivatives;         ///< Of its outputs. They lie in the next layer's joined rows.
    Tensor transposed_weights;  ///< For the adjoint.
    Tensor gradient_inputs;     ///< As in LayerGradient.
    Finish slopes;
  };

  /// Without a curvature there is no tangent sweep.
  LayeredSweeps(const Context& context, const op::Mlp& net, const op::LossCurvature* curvature,
                const Tensor& workspace);

  Tensor take(DType dtype, Index rows, Index cols);
  void place(std::size_t k);
  /// The curvature's diagonal or probabilities.
  Tensor head() const;
  bool can_use(const Tensor& tensor) const;
  /// What the products read in place of a tensor: itself, or else a place for a copy that they can use.
  Tensor stand_in_for(const Tensor& tensor);
  Index count_stretches(const Context& context) const;
  void sweep(Context& context, double factor, const op::Out& result) const;
  void sum_gradient(Context& context, std::size_t k, double factor, const op::Out& result) const;
  void sum_gradients_together(Context& context, double factor, const op::Out& result) const;

  const op::Mlp& net_;
  const op::LossCurvature* curvature_;
  std::byte* workspace_;
  bool on_hopper_;
  bool gradients_use_cublas_;
  DType stored_;
  Index bytes_ = 0;
  std::vector<Layer> layers_;
  Tensor head_;       ///< Its stand-in.
  Tensor stretches_;  ///< A vector of parameters for each stretch of the rows.
};

}  // namespace hf::gpu
