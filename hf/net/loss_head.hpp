#pragma once

#include "hf/net/loss_function.hpp"

namespace hf {

/// The sum of a net's loss terms, between its tangent and adjoint sweeps. The first term works in its node's
/// own room. The others work aside, since several may share a node, and `seed` then adds them in.
class LossHead {
 public:
  /// For up to that many rows at once.
  LossHead(Backend& backend, const Layout& layout, Index rows);

  LossFunction function(std::size_t term, const NetRoom& values, const Rows& rows) const;
  /// Where a term's derivatives go.
  Tensor room(std::size_t term, const NetRoom& d) const;

  /// Sums the weighted losses. With the optional room for the first term's gradient, it writes each term's.
  void score(const NetRoom& values, const Rows& rows, const op::Out& total,
             const Tensor& first_gradient) const;

  /// It may overwrite outputs that no sweep reads again. `hessians` gets one for each term.
  void linearize(const NetRoom& values, const Rows& rows, LossCurvatureKind kind,
                 std::vector<LossHessian>& hessians) const;

  /// Writes H times each term's tangents, which may lie in `d` itself.
  void multiply(const std::vector<LossHessian>& hessians, const NetRoom& tangents, const NetRoom& d) const;

  /// Adds the further terms' derivatives to `d`, of which what is `reached` already holds something.
  Reached seed(const NetRoom& d, Reached reached) const;
  Reached seed(const NetRoom& d) const { return seed(d, Reached(d)); }

  /// Scratch, with an element for each row.
  Tensor column(Index rows) const { return losses_.top(rows); }

 private:
  Backend& backend_;
  const Layout& layout_;
  Buffer losses_;
  std::vector<Buffer> rooms_, levels_;
};

}  // namespace hf
