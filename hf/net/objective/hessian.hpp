#pragma once

#include "hf/net/data/case_set.hpp"
#include "hf/net/layer/activation_step.hpp"
#include "hf/net/sweep/loss_head.hpp"
#include "hf/net/sweep/sweeps.hpp"
#include "hf/solver/linear/linear_operator.hpp"

namespace hf {

/// The exact Hessian of a feed-forward net's loss, as the tangent of the adjoint sweep (Pearlmutter, "Fast
/// exact multiplication by the Hessian", 1994). To the Gauss-Newton product, that adds what the gradient's
/// own deltas make of each activation's second derivative, and of the changes in each layer's weights and
/// inputs.
class Hessian final : public LinearOperator {
 public:
  /// Every rank of the cases makes one. The parameters must stay as they are. As GaussNewton does, it repeats
  /// the sweeps that do not depend on the direction unless the budget holds all rows.
  Hessian(const Layout& layout, const CaseSet& cases, MemoryPlan plan, const Tensor& parameters);

  /// Why the net has no such product at these parameters. Empty if it has one.
  const std::string& obstacle() const { return obstacle_; }

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return is_kept_ && cases_.ranks().is_alone(); }

 private:
  struct Memory {
    Memory(Backend& backend, const Layout& layout, Index rows);

    Trace trace;
    LossHead head;
    std::vector<ActivationBuffers> buffers;
  };

  Sweeps sweeps() const { return {backend_, layout_, parameters_, trace_}; }
  ActivationStep activation_of(Node layer) const {
    return ActivationStep::on(sweeps().pass(layer, trace_.values), layout_.layer(layer).activation);
  }
  void linearize(const Rows& rows);
  void add_product(const Tensor& vector, const Tensor& product);
  void tangent(const Tensor& direction) const;
  void softmax_second_order(Node layer) const;

  Backend& backend_;
  const Layout& layout_;
  const CaseSet& cases_;
  Tensor parameters_;
  bool is_kept_;
  Index chunk_rows_;
  std::string obstacle_;
  std::optional<Memory> memory_;
  TraceView trace_;
  std::vector<LossHessian> hessians_;
  Activations output_gradients_;  ///< The gradient at each layer's outputs.
  Activations deltas_;            ///< The gradient at each layer's sums.
  Activations tangents_;          ///< Of the outputs.
  Activations second_order_;      ///< How the deltas change through the activation's second derivative.
  Activations changes_;           ///< How they change in all.
};

}  // namespace hf
