#pragma once

#include "hf/core/kernels.hpp"
#include "hf/net/activation.hpp"
#include "hf/net/loss.hpp"

namespace hf::kernels {

/// out = f(in), and slopes = f'(in) unless that view is `{}`, for a built-in f that works unit by unit
void activate(const BackendHandle& backend, const Activation& activation, ConstView in, View out,
              View slopes = {}, Options options = {});

/// Each row's built-in loss and, unless that view is `{}`, its gradient with respect to the outputs. For
/// softmax and logistic losses the outputs are logits. Targets have the outputs' shape; for labels, see
/// softmax_loss.
void loss(const BackendHandle& backend, const Loss& loss, ConstView outputs, ConstView targets, View losses,
          View gradient = {}, Options options = {});

}  // namespace hf::kernels
