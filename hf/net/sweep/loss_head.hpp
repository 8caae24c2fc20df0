#pragma once

// One loss as a function of one node's outputs: its value, its gradient, and products with its Hessian H. For
// softmax and logistic losses those outputs are the logits, which makes H positive semidefinite and
// independent of the targets' values.

#include "hf/net/sweep/batch.hpp"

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
  /// values = B values in each row, where B B' = H is a bound. It needs scratch like the values, and a
  /// column.
  void apply_root(Backend& backend, const Tensor& values, const Tensor& scratch, const Tensor& column) const;

 private:
  Tensor storage_for(Backend& backend, const Tensor& outputs, Index rows);

  op::LossCurvature operands_;
  Buffer storage_;
  Tensor matrices_;
  bool holds_roots_ = false;
};

/// The sum of a net's loss terms, between its tangent and adjoint sweeps. The first term works in its node's
/// own activations. The others have buffers here, since several may share a node, and `seed` then adds them
/// in.
class LossHead {
 public:
  /// For up to that many rows at once.
  LossHead(Backend& backend, const Layout& layout, Index rows);

  LossFunction function(std::size_t term, const Activations& values, const Rows& rows) const;
  /// Where a term's derivatives go.
  Tensor derivatives_of(std::size_t term, const Activations& d) const;

  /// Sums the weighted losses. If it gets a place for the first term's gradient, it writes each term's.
  void score(const Activations& values, const Rows& rows, const op::Out& total,
             const Tensor& first_gradient) const;

  /// It may overwrite outputs that no sweep reads again. `hessians` gets one for each term.
  void linearize(const Activations& values, const Rows& rows, LossCurvatureKind kind,
                 std::vector<LossHessian>& hessians) const;

  /// Writes H times each term's tangents, which may lie in `d` itself.
  void multiply(const std::vector<LossHessian>& hessians, const Activations& tangents,
                const Activations& d) const;

  /// Adds the further terms' derivatives to `d`, whose `written` nodes already hold something.
  WrittenNodes seed(const Activations& d, WrittenNodes written) const;
  WrittenNodes seed(const Activations& d) const { return seed(d, WrittenNodes(d)); }

  /// Scratch, with an element for each row.
  Tensor column(Index rows) const { return losses_.top(rows); }

 private:
  Backend& backend_;
  const Layout& layout_;
  Buffer losses_;
  std::vector<Buffer> derivatives_, levels_;
};

}  // namespace hf
