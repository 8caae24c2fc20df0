#include "hf/net/loss_head.hpp"

namespace hf {

LossHead::LossHead(Backend& backend, const Layout& layout, Index rows)
    : backend_(backend), layout_(layout), losses_(backend, layout.dtype(), rows, 1) {
  for (const Term& term : layout.terms()) {
    const auto like_node = [&] { return Buffer(backend, layout.dtype(), rows, layout.width_of(term.node)); };
    rooms_.push_back(rooms_.empty() ? Buffer() : like_node());
    levels_.push_back(term.level ? like_node() : Buffer());
    if (term.level) backend.run(op::Fill{levels_.back(), *term.level});
  }
}

LossFunction LossHead::function(std::size_t term, const NetRoom& values, const Rows& rows) const {
  const Term& own = layout_.terms()[term];
  LossFunction loss{backend_, own.loss, values[own.node], rows.targets[term]};
  if (own.level) loss.targets.values = levels_[term].top(rows.count());
  return loss;
}

Tensor LossHead::room(std::size_t term, const NetRoom& d) const {
  const Tensor& at_node = d[layout_.terms()[term].node];
  return term == 0 ? at_node : rooms_[term].top(at_node.rows);
}

void LossHead::score(const NetRoom& values, const Rows& rows, const op::Out& total,
                     const Tensor& first_gradient) const {
  const Tensor losses = column(rows.count());
  for (std::size_t term = 0; term < rooms_.size(); ++term) {
    function(term, values, rows)
        .score(losses, term == 0 || !first_gradient ? first_gradient : rooms_[term].top(rows.count()));
    backend_.run(op::Dot{losses, rows.targets[term].weights, {total, total.accumulate || term > 0}});
  }
}

void LossHead::linearize(const NetRoom& values, const Rows& rows, LossCurvatureKind kind,
                         std::vector<LossHessian>& hessians) const {
  // With one term, no layer reads the last. Its own derivative may need its outputs, unless it is linear.
  const bool outputs_are_spent = rooms_.size() == 1 && layout_.layers().back().activation.is_linear();
  hessians.resize(rooms_.size());
  for (std::size_t term = 0; term < rooms_.size(); ++term)
    hessians[term].linearize(function(term, values, rows), kind, column(rows.count()), outputs_are_spent);
}

// Backwards, so that the first term's tangents are the last to be overwritten.
void LossHead::multiply(const std::vector<LossHessian>& hessians, const NetRoom& tangents,
                        const NetRoom& d) const {
  for (std::size_t term = rooms_.size(); term-- > 0;) {
    const Tensor &given = tangents[layout_.terms()[term].node], product = room(term, d);
    if (given.data != product.data) backend_.run(op::Copy{given, product});
    hessians[term].apply(backend_, product);
  }
}

Reached LossHead::seed(const NetRoom& d, Reached reached) const {
  reached.mark(layout_.terms().front().node);
  for (std::size_t term = 1; term < rooms_.size(); ++term) {
    const Node node = layout_.terms()[term].node;
    backend_.run(op::Copy{room(term, d), reached.write(node, d[node])});
  }
  return reached;
}

}  // namespace hf
