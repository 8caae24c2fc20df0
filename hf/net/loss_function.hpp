#pragma once

// One loss as a function of one node's outputs: its value, its gradient, and products with its Hessian H. For
// softmax and logistic losses those outputs are the logits, which makes H positive semidefinite and
// independent of the targets' values.

#include "hf/net/batch.hpp"

namespace hf {

/// Turns the last layer's outputs into what users see, in place.
void to_predictions(Backend& backend, const LossRule& loss, const Tensor& outputs);

struct LossFunction {
  Backend& backend;
  const LossRule& rule;
  Tensor outputs;
  TargetRows targets;

  /// Writes each row's unweighted loss, and the optional weighted gradient.
  void score(const op::Out& losses, const op::Out& gradient) const;

  /// For any loss but the softmax, also the optional weighted H: its diagonal or, for a custom loss on whole
  /// rows, a matrix for each row. As a bound, that matrix is a root B, with H = B B'.
  void expand(const op::Out& losses, const op::Out& gradient, const op::Out& curvature,
              LossCurvatureKind kind) const;

 private:
  void call_for_each_output(const Tensor& losses, const Tensor& gradient, const Tensor& curvature,
                            LossCurvatureKind kind) const;
  void call_for_each_row(const Tensor& losses, const Tensor& gradient, const Tensor& curvature,
                         LossCurvatureKind kind) const;
};

/// H on some rows. As a bound it is positive semidefinite, which a custom loss's exact one need not be.
class LossHessian {
 public:
  /// While calls are for the same rows, H stays at the same addresses. `column` is scratch.
  void linearize(const LossFunction& loss, LossCurvatureKind kind, const Tensor& column,
                 bool may_overwrite_outputs);

  /// For any loss but a custom one on whole rows.
  const op::LossCurvature& operands() const { return operands_; }

  /// tangents = H tangents
  void apply(Backend& backend, const Tensor& tangents) const;
  /// values = B values in each row, where B B' = H is a bound. It needs room like the values, and a column.
  void apply_root(Backend& backend, const Tensor& values, const Tensor& room, const Tensor& column) const;

 private:
  Tensor room(Backend& backend, const Tensor& outputs, Index rows);

  op::LossCurvature operands_;
  Buffer room_;
  Tensor matrices_;
  bool holds_roots_ = false;
};

}  // namespace hf
