#pragma once

#include <optional>

#include "hf/net/batch.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// G = J' H J / cases, on one batch whose contents may change between linearisations. Structural damping adds
/// a multiple of S = K'K / cases, where K is the Jacobian of the hidden states at all steps (Martens and
/// Sutskever, "Learning recurrent neural networks with Hessian-free optimization", ICML 2011). The distance
/// between states is the squared one, which is positive semidefinite for every cell and activation.
class GaussNewton final : public LinearOperator {
 public:
  GaussNewton(Backend& backend, const Layout& layout, const Batch& batch, Index chunk_rows,
              Index truncation = 0);

  /// Runs the forward sweep, once for all the products that follow.
  void linearize(const Tensor& parameters);

  /// The multiple of S. It is 0 until this is first called, which must be before the product is recorded.
  void set_structural_damping(double multiple);
  /// vector' S vector
  double structural_form(const Tensor& vector);

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return true; }

 private:
  struct Part {
    Rows rows;
    TraceView trace;
    Tensor linearized;  ///< What the loss's curvature knows of the outputs.
    // For a feed-forward net: its op::MlpProduct, which is kept so that a product allocates nothing.
    Op product{};
    Buffer room{};
  };

  void prepare_product(Part& part);
  void sweep(const Part& part, const Tensor& vector, const op::Out& result);

  Backend& backend_;
  const Layout& layout_;
  double per_case_;
  Trace trace_;
  Buffer losses_;
  Buffer linearized_;                       ///< Only if the last layer needs its outputs for its slopes.
  std::optional<Derivatives> derivatives_;  ///< For a recurrent net.
  std::vector<Part> parts_;
  Tensor parameters_;
  Buffer structural_, total_;
};

}  // namespace hf
