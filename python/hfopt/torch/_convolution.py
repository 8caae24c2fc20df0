"""A convolution whose backward pass is cheap to differentiate.

PyTorch's own rule for that always computes a further gradient by the weights, as a convolution whose kernel is a whole
image. A product with G does not use it, and it would take most of the product's time.
"""

from typing import Any

import torch
from torch import Tensor, nn


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, geometry: tuple[Any, ...]) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.geometry = geometry
        return torch.convolution(inputs, weight, bias, *geometry, False, [0] * (weight.ndim - 2), 1)

    # These are ordinary operations, so derivatives of any order are right.
    @staticmethod
    def backward(context: Any, deltas: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), geometry, needs = context.saved_tensors, context.geometry, context.needs_input_grad
        axes = zip(inputs.shape[2:], weight.shape[2:], *geometry, strict=True)
        unseen = [(size + 2 * padding - gap * (kernel - 1) - 1) % stride for size, kernel, stride, padding, gap in axes]
        by_inputs = torch.convolution(deltas, weight, None, *geometry, True, unseen, 1) if needs[0] else None
        by_weight = torch.ops.aten.convolution_backward(
            deltas, inputs, weight, None, *geometry, False, [0] * len(unseen), 1, [False, True, False]
        )[1]
        return by_inputs, by_weight, deltas.sum([0, *range(2, deltas.ndim)]) if needs[2] else None, None


def with_lean_backward(layer: nn.Module, inputs: Tensor, outputs: Tensor) -> Tensor:
    """Returns the outputs of a layer without groups, computed again if it is a plain convolution of a batch."""
    if isinstance(layer, nn.Linear) or layer.padding_mode != "zeros" or inputs.ndim != layer.weight.ndim:
        return outputs
    margins = layer._reversed_padding_repeated_twice[::-1]
    if margins[::2] != margins[1::2]:
        return outputs
    return _Convolution.apply(inputs, layer.weight, layer.bias, (layer.stride, margins[::2], layer.dilation))
