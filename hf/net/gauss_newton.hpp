#pragma once

#include "hf/net/batch.hpp"
#include "hf/solver/linear_operator.hpp"

namespace hf {

/// G = J' H J / cases, on one batch whose contents may change between linearisations.
class GaussNewton final : public LinearOperator {
 public:
  GaussNewton(Backend& backend, const Layout& layout, const Batch& batch, Index chunk_rows);

  /// Runs the forward sweep, once for all the products that follow.
  void linearize(const Tensor& parameters);

  void apply(const Tensor& vector, const Tensor& product) override;
  bool can_be_recorded() const override { return true; }

 private:
  struct Part {
    Rows rows;
    TraceView trace;
  };

  Backend& backend_;
  const Layout& layout_;
  double per_case_;
  Trace trace_;
  Buffer losses_;
  Derivatives derivatives_;
  std::vector<Part> parts_;
  Tensor parameters_;
};

}  // namespace hf
