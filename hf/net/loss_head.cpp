#include "hf/net/loss_head.hpp"

namespace hf {
namespace {

PointwiseLossKind pointwise(LossKind loss) {
  return loss == LossKind::squared ? PointwiseLossKind::squared : PointwiseLossKind::logistic;
}

bool curvature_is_identity(LossKind loss, const Rows& rows) {
  return loss == LossKind::squared && !rows.weights && !rows.has_gaps;
}

}  // namespace

void to_predictions(Backend& backend, LossKind loss, const Tensor& outputs) {
  if (loss == LossKind::softmax) backend.run(op::Softmax{outputs, {}, outputs});
  if (loss == LossKind::logistic) backend.run(op::Activate{ActivationKind::logistic, outputs, {}, outputs});
}

void score(Backend& backend, LossKind loss, const Tensor& outputs, const Rows& rows, const op::Out& losses,
           const op::Out& gradient) {
  if (loss != LossKind::softmax) {
    backend.run(op::PointwiseLoss{pointwise(loss), outputs, rows.targets, rows.weights, losses, gradient});
  } else if (is_real(rows.targets.dtype)) {
    backend.run(op::DistributionLoss{outputs, rows.targets, rows.weights, losses, gradient});
  } else {
    backend.run(op::SoftmaxLoss{
        .logits = outputs, .bias = {}, .labels = rows.targets, .losses = losses, .probabilities = gradient});
    if (gradient) backend.run(op::SoftmaxGradient{gradient, rows.targets, rows.weights, gradient});
  }
}

void linearize_loss(Backend& backend, LossKind loss, const Tensor& outputs, const Rows& rows,
                    const Tensor& losses, const Tensor& linearized) {
  if (loss == LossKind::softmax) {
    backend.run(op::Softmax{outputs, {}, linearized});
  } else if (!curvature_is_identity(loss, rows)) {
    backend.run(
        op::PointwiseLoss{pointwise(loss), outputs, rows.targets, rows.weights, losses, {}, linearized});
  }
}

op::LossCurvature loss_curvature(LossKind loss, const Tensor& linearized, const Rows& rows) {
  if (loss == LossKind::softmax) return {.probabilities = linearized, .weights = rows.weights};
  return {.diagonal = curvature_is_identity(loss, rows) ? Tensor{} : linearized};
}

// For a softmax, B = (diag(p) - p p') diag(p)^(-1/2). The shift keeps a probability of 0 from giving 0 / 0.
void apply_root_of_curvature(Backend& backend, const op::LossCurvature& curvature, const Tensor& values,
                             const Tensor& room, const Tensor& column) {
  const auto& [diagonal, probabilities, weights] = curvature;
  if (!diagonal && !probabilities) return;
  backend.run(diagonal ? op::Power{diagonal, room, 0, 0.5} : op::Power{probabilities, room, 1e-30, -0.5});
  backend.run(op::Multiply{values, room, values});
  if (weights) backend.run(op::Power{weights, column, 0, 0.5});
  if (probabilities) backend.run(op::SoftmaxCurvature{probabilities, weights ? column : Tensor{}, values});
}

}  // namespace hf
