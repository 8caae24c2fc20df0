#pragma once

#include <optional>

#include "hf/net/case_set.hpp"
#include "hf/net/loss_head.hpp"
#include "hf/net/sweeps.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// G = J' H J / cases, or this rank's part of it, on cases that may change between linearisations. Structural
/// damping adds a multiple of S = K'K / cases, where K is the Jacobian of the hidden states at all steps
/// (Martens and Sutskever, "Learning recurrent neural networks with Hessian-free optimization", ICML 2011).
/// The distance between states is the squared one, which is positive semidefinite for every cell and
/// activation.
class GaussNewton final : public LinearOperator {
 public:
  /// It keeps every row's trace if the cases are kept and the plan has room, and otherwise repeats the
  /// forward sweep in each product. `chunk_size` is as in TrainOptions, but a whole sweep cuts up a kept
  /// trace by itself.
  GaussNewton(const Layout& layout, const CaseSet& cases, MemoryPlan plan,
              std::optional<Index> chunk_size = {}, Index truncation = 0,
              LossCurvatureKind kind = LossCurvatureKind::bound);

  /// Comes before the products at those parameters.
  void linearize(const Tensor& parameters);

  /// The multiple of S. It is 0 until this is first called, which must be before the product is recorded.
  void set_structural_damping(double multiple);
  /// vector' S vector
  double structural_form(const Tensor& vector);

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return keeps_trace(); }

 private:
  /// One chunk, linearised.
  struct Part {
    TraceView trace{};
    std::vector<LossHessian> hessians{};
    NetRoom derivatives{};
    Op whole_product{};  ///< It is kept so that a product allocates nothing.
  };

  bool keeps_trace() const {
    return cases_.kept() != nullptr && cases_.own().count * cases_.steps() <= trace_rows_;
  }
  Sweeps sweeps_of(const Part& part) const {
    return {backend_, layout_, parameters_, part.trace, truncation_};
  }
  void linearize(Part& part, const Rows& rows, Index first_row);
  void prepare_whole_product(Part& part);
  template <class Visit>
  void for_each_part(const Visit& visit);
  void multiply(Part& part, const Tensor& vector, const op::Out& result);

  Backend& backend_;
  const Layout& layout_;
  const CaseSet& cases_;
  Index chunk_rows_, trace_rows_, truncation_;
  LossCurvatureKind kind_;
  Trace trace_;
  LossHead head_;
  std::optional<Rooms> derivatives_;  ///< Unless the sweeps are whole.
  std::vector<Part> parts_;
  Buffer room_;
  Index rows_in_room_ = 0;
  Tensor parameters_;
  Buffer structural_, total_;
};

}  // namespace hf
