#pragma once

#include <optional>

#include "hf/net/data/case_set.hpp"
#include "hf/net/sweep/loss_head.hpp"
#include "hf/net/sweep/sweeps.hpp"
#include "hf/solver/objective/linearization.hpp"

namespace hf {

/// G = J' H J / cases, summed over the ranks, on cases that may change between linearisations. Structural
/// damping adds a multiple of S = K'K / cases, where K is the Jacobian of the hidden states at all steps
/// (Martens and Sutskever, "Learning recurrent neural networks with Hessian-free optimization", ICML 2011).
/// The distance between states is the squared one, which is positive semidefinite for every cell and
/// activation.
class GaussNewton final : public LinearOperator, public DampingMetric {
 public:
  /// It keeps every row's trace if the cases are kept and the budget allows, and otherwise repeats the
  /// forward sweep in each product. Of the options it reads the chunk size, the truncation and the structural
  /// damping.
  GaussNewton(const Layout& layout, const CaseSet& cases, MemoryPlan& plan, const TrainOptions& options,
              LossCurvatureKind kind = LossCurvatureKind::bound);

  /// Comes before the products at those parameters.
  void linearize(const Tensor& parameters);
  const Tensor& parameters() const { return parameters_; }

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return keeps_trace() && cases_.ranks().is_alone(); }

  // The metric is the options' structural damping times S.
  void set_damping(double damping) override {
    backend_.run(op::Fill{structural_, structural_share_ * damping});
  }
  double squared_length(const Tensor& vector) override;

 private:
  /// One chunk, linearised.
  struct Part {
    TraceView trace{};
    std::vector<LossHessian> hessians{};
    Activations derivatives{};
    Op fused_product{};  ///< It is kept so that a product allocates nothing.
  };

  bool keeps_trace() const {
    return cases_.kept() != nullptr && cases_.own().count * cases_.steps() <= trace_rows_;
  }
  Sweeps sweeps_of(const Part& part) const {
    return {backend_, layout_, parameters_, part.trace, truncation_};
  }
  void linearize(Part& part, const Rows& rows, Index first_row);
  void prepare_fused_product(Part& part);
  template <class Visit>
  void for_each_part(const Visit& visit);
  void multiply(Part& part, const Tensor& vector, const op::Out& result);

  Backend& backend_;
  const Layout& layout_;
  const CaseSet& cases_;
  Index chunk_rows_, trace_rows_, truncation_;
  double structural_share_;
  LossCurvatureKind kind_;
  Trace trace_;
  LossHead head_;
  std::optional<ActivationBuffers> derivatives_;  ///< Unless the sweeps are fused.
  std::vector<Part> parts_;
  Buffer workspace_;
  Index rows_in_workspace_ = 0;
  Tensor parameters_;
  Buffer structural_;  ///< The multiple of S, if there is any.
  Buffer total_;
};

}  // namespace hf
