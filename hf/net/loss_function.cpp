#include "hf/net/loss_function.hpp"

#include "hf/core/mlp_lowering.hpp"

namespace hf {
namespace {

PointwiseLossRule::Kind pointwise(LossKind loss) {
  using Kind = PointwiseLossRule::Kind;
  switch (loss) {
    case LossKind::logistic: return Kind::logistic;
    case LossKind::huber: return Kind::huber;
    case LossKind::absolute: return Kind::absolute;
    default: return Kind::squared;
  }
}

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
  backend.run(op::PointwiseLoss{{pointwise(rule.kind), rule.delta, kind},
                                outputs,
                                targets.values,
                                targets.weights,
                                losses,
                                gradient,
                                curvature,
                                targets.scales});
}

Tensor LossHessian::room(Backend& backend, const Tensor& outputs, Index rows) {
  if (room_.rows < rows) {
    room_ = {};
    room_ = Buffer(backend, outputs.dtype, rows, outputs.cols);
  }
  return room_.top(rows);
}

void LossHessian::linearize(const LossFunction& loss, LossCurvatureKind kind, const Tensor& column,
                            bool may_overwrite_outputs) {
  const Tensor& outputs = loss.outputs;
  if (curvature_is_identity(loss)) return;
  if (loss.rule.kind == LossKind::custom_row) {
    matrices_ = room(loss.backend, outputs, outputs.size());
    holds_roots_ = kind == LossCurvatureKind::bound;
    return loss.expand(column, {}, matrices_, kind);
  }
  const Tensor kept = may_overwrite_outputs ? outputs : room(loss.backend, outputs, outputs.rows);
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
void LossHessian::apply_root(Backend& backend, const Tensor& values, const Tensor& room,
                             const Tensor& column) const {
  if (matrices_) return backend.run(op::JacobianProduct{matrices_, values, values});
  const auto& [diagonal, probabilities, weights] = operands_;
  if (!diagonal && !probabilities) return;
  backend.run(diagonal ? op::Power{diagonal, room, 0, 0.5} : op::Power{probabilities, room, 1e-30, -0.5});
  backend.run(op::Multiply{values, room, values});
  if (weights) backend.run(op::Power{weights, column, 0, 0.5});
  if (probabilities) backend.run(op::SoftmaxCurvature{probabilities, weights ? column : Tensor{}, values});
}

}  // namespace hf
