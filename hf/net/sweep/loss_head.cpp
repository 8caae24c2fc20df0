#include "hf/net/sweep/loss_head.hpp"

#include "hf/core/backend/lowering.hpp"

namespace hf {
namespace {

bool curvature_is_identity(const LossFunction& loss) {
  return loss.rule.kind == LossKind::squared && !loss.targets.weights && !loss.targets.scales &&
         !loss.targets.has_gaps;
}

}  // namespace

void to_predictions(Backend& backend, const LossRule& loss, const Tensor& outputs) {
  if (loss.kind == LossKind::softmax) backend.run(op::Softmax{outputs, {}, outputs});
  if (loss.kind == LossKind::logistic)
    backend.run(op::Activate{ActivationKind::logistic, outputs, {}, outputs});
}

void LossFunction::score(const op::Out& losses, const op::Out& gradient) const {
  if (rule.kind != LossKind::softmax) {
    expand(losses, gradient, {}, LossCurvatureKind::bound);
  } else if (is_real(targets.values.dtype)) {
    backend.run(op::DistributionLoss{outputs, targets.values, targets.weights, losses, gradient});
  } else {
    backend.run(op::SoftmaxLoss{.logits = outputs,
                                .bias = {},
                                .labels = targets.values,
                                .losses = losses,
                                .probabilities = gradient});
    if (gradient) backend.run(op::SoftmaxGradient{gradient, targets.values, targets.weights, gradient});
  }
}

void LossFunction::expand(const op::Out& losses, const op::Out& gradient, const op::Out& curvature,
                          LossCurvatureKind kind) const {
  if (rule.kind == LossKind::custom_output) return call_for_each_output(losses, gradient, curvature, kind);
  if (rule.kind == LossKind::custom_row) return call_for_each_row(losses, gradient, curvature, kind);
  backend.run(op::PointwiseLoss{{rule.formula, rule.delta, kind},
                                outputs,
                                targets.values,
                                targets.weights,
                                losses,
                                gradient,
                                curvature,
                                targets.scales});
}

Tensor LossHessian::storage_for(Backend& backend, const Tensor& outputs, Index rows) {
  if (storage_.rows < rows) {
    storage_ = {};
    storage_ = Buffer(backend, outputs.dtype, rows, outputs.cols);
  }
  return storage_.top(rows);
}

void LossHessian::linearize(const LossFunction& loss, LossCurvatureKind kind, const Tensor& column,
                            bool may_overwrite_outputs) {
  const Tensor& outputs = loss.outputs;
  if (curvature_is_identity(loss)) return;
  if (loss.rule.kind == LossKind::custom_row) {
    matrices_ = storage_for(loss.backend, outputs, outputs.size());
    holds_roots_ = kind == LossCurvatureKind::bound;
    return loss.expand(column, {}, matrices_, kind);
  }
  const Tensor kept = may_overwrite_outputs ? outputs : storage_for(loss.backend, outputs, outputs.rows);
  if (loss.rule.kind == LossKind::softmax) {
    loss.backend.run(op::Softmax{outputs, {}, kept});
    operands_ = {.probabilities = kept, .weights = loss.targets.weights};
  } else {
    loss.expand(column, {}, kept, kind);
    operands_ = {.diagonal = kept};
  }
}

void LossHessian::apply(Backend& backend, const Tensor& tangents) const {
  if (!matrices_) return apply_curvature(backend, operands_, tangents);
  if (holds_roots_) backend.run(op::JacobianProduct{matrices_, tangents, tangents, true});
  backend.run(op::JacobianProduct{matrices_, tangents, tangents});
}

// For a softmax, B = (diag(p) - p p') diag(p)^(-1/2). The shift keeps a probability of 0 from giving 0 / 0.
void LossHessian::apply_root(Backend& backend, const Tensor& values, const Tensor& scratch,
                             const Tensor& column) const {
  if (matrices_) return backend.run(op::JacobianProduct{matrices_, values, values});
  const auto& [diagonal, probabilities, weights] = operands_;
  if (!diagonal && !probabilities) return;
  backend.run(diagonal ? op::Power{diagonal, scratch, 0, 0.5}
                       : op::Power{probabilities, scratch, 1e-30, -0.5});
  backend.run(op::Multiply{values, scratch, values});
  if (weights) backend.run(op::Power{weights, column, 0, 0.5});
  if (probabilities) backend.run(op::SoftmaxCurvature{probabilities, weights ? column : Tensor{}, values});
}

LossHead::LossHead(Backend& backend, const Layout& layout, Index rows)
    : backend_(backend), layout_(layout), losses_(backend, layout.dtype(), rows, 1) {
  for (const Term& term : layout.terms()) {
    const auto like_node = [&] { return Buffer(backend, layout.dtype(), rows, layout.width_of(term.node)); };
    derivatives_.push_back(derivatives_.empty() ? Buffer() : like_node());
    levels_.push_back(term.level ? like_node() : Buffer());
    if (term.level) backend.run(op::Fill{levels_.back(), *term.level});
  }
}

LossFunction LossHead::function(std::size_t term, const Activations& values, const Rows& rows) const {
  const Term& own = layout_.terms()[term];
  LossFunction loss{backend_, own.loss, values[own.node], rows.targets[term]};
  if (own.level) loss.targets.values = levels_[term].top(rows.count());
  return loss;
}

Tensor LossHead::derivatives_of(std::size_t term, const Activations& d) const {
  const Tensor& at_node = d[layout_.terms()[term].node];
  return term == 0 ? at_node : derivatives_[term].top(at_node.rows);
}

void LossHead::score(const Activations& values, const Rows& rows, const op::Out& total,
                     const Tensor& first_gradient) const {
  const Tensor losses = column(rows.count());
  for (std::size_t term = 0; term < derivatives_.size(); ++term) {
    function(term, values, rows)
        .score(losses, term == 0 || !first_gradient ? first_gradient : derivatives_[term].top(rows.count()));
    backend_.run(op::Dot{losses, rows.targets[term].weights, {total, total.accumulate || term > 0}});
  }
}

void LossHead::linearize(const Activations& values, const Rows& rows, LossCurvatureKind kind,
                         std::vector<LossHessian>& hessians) const {
  // With one term, no layer reads the last. Its own derivative may need its outputs, unless it is linear.
  const NetLayer& last = *layout_.layers().back();
  const bool outputs_are_spent = derivatives_.size() == 1 && last.is_dense() && last.activation.is_linear();
  hessians.resize(derivatives_.size());
  for (std::size_t term = 0; term < derivatives_.size(); ++term)
    hessians[term].linearize(function(term, values, rows), kind, column(rows.count()), outputs_are_spent);
}

// Backwards, so that the first term's tangents are the last to be overwritten.
void LossHead::multiply(const std::vector<LossHessian>& hessians, const Activations& tangents,
                        const Activations& d) const {
  for (std::size_t term = derivatives_.size(); term-- > 0;) {
    const Tensor &given = tangents[layout_.terms()[term].node], product = derivatives_of(term, d);
    if (given.data != product.data) backend_.run(op::Copy{given, product});
    hessians[term].apply(backend_, product);
  }
}

WrittenNodes LossHead::seed(const Activations& d, WrittenNodes written) const {
  written.mark(layout_.terms().front().node);
  for (std::size_t term = 1; term < derivatives_.size(); ++term) {
    const Node node = layout_.terms()[term].node;
    backend_.run(op::Copy{derivatives_of(term, d), written.write(node, d[node])});
  }
  return written;
}

}  // namespace hf
