#pragma once

// The loss as a function of the last layer's outputs: its value, its gradient, and products with its
// Hessian H. For softmax and logistic losses those outputs are the logits, which makes H positive
// semidefinite and independent of the targets' values.

#include "hf/net/batch.hpp"

namespace hf {

/// Turns the last layer's outputs into what users see, in place.
void to_predictions(Backend& backend, LossKind loss, const Tensor& outputs);

/// Writes each row's unweighted loss, and the optional weighted gradient.
void score(Backend& backend, LossKind loss, const Tensor& outputs, const Rows& rows, const op::Out& losses,
           const op::Out& gradient);

/// Writes to `linearized`, which may be the outputs, what H needs to know of them. `losses` is scratch.
void linearize_loss(Backend& backend, LossKind loss, const Tensor& outputs, const Rows& rows,
                    const Tensor& losses, const Tensor& linearized);

/// H, once `linearize_loss` has written `linearized`.
op::LossCurvature loss_curvature(LossKind loss, const Tensor& linearized, const Rows& rows);

/// values = B values in each row, where B B' = H. It needs room like the values, and a column.
void apply_root_of_curvature(Backend& backend, const op::LossCurvature& curvature, const Tensor& values,
                             const Tensor& room, const Tensor& column);

}  // namespace hf
