#pragma once

#include <optional>

#include "hf/net/loss_head.hpp"
#include "hf/net/sweeps.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// G = J' H J / cases, on one batch whose contents may change between linearisations. Structural damping adds
/// a multiple of S = K'K / cases, where K is the Jacobian of the hidden states at all steps (Martens and
/// Sutskever, "Learning recurrent neural networks with Hessian-free optimization", ICML 2011). The distance
/// between states is the squared one, which is positive semidefinite for every cell and activation.
class GaussNewton final : public LinearOperator {
 public:
  /// `chunk_size` is as in TrainOptions. It keeps every row's trace anyway, and a whole sweep cuts its rows
  /// up by itself, so only sweeps that go layer by layer work in chunks.
  GaussNewton(Backend& backend, const Layout& layout, const Batch& batch,
              std::optional<Index> chunk_size = {}, Index truncation = 0,
              LossCurvatureKind kind = LossCurvatureKind::bound);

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
    std::vector<LossHessian> hessians{};
    NetRoom derivatives{};
  };

  Sweeps sweeps_of(const Part& part) const {
    return {backend_, layout_, parameters_, part.trace, truncation_};
  }
  void prepare_whole_product(const Part& part);
  void sweep(const Part& part, const Tensor& vector, const op::Out& result);

  Backend& backend_;
  const Layout& layout_;
  double per_case_;
  Index chunk_rows_, truncation_;
  LossCurvatureKind kind_;
  Trace trace_;
  LossHead head_;
  std::optional<Rooms> derivatives_;  ///< Unless the sweeps are whole.
  std::vector<Part> parts_;
  Op whole_product_;  ///< It is kept so that a product allocates nothing.
  Buffer room_;
  Tensor parameters_;
  Buffer structural_, total_;
};

}  // namespace hf
