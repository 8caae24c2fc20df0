"""What Linear and convolution layers see in a pass, from which the solver makes its Kronecker factors."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._convolution import with_lean_backward
from ._parameters import Parameters, dense

# The moments of a layer's inputs are taken from about this many rows.
_MOST_ROWS = 16384


def _input_rows(layer: nn.Module, inputs: Tensor) -> Tensor:
    """A convolution is a Linear layer on its patches (Grosse and Martens, ICML 2016)."""
    if isinstance(layer, nn.Linear):
        rows = inputs.reshape(-1, layer.in_features)
        return rows[:: max(len(rows) // _MOST_ROWS, 1)]
    patches = inputs.reshape(-1, *inputs.shape[1 - layer.weight.ndim :])
    patches = patches[:: max(patches[:, 0].numel() // _MOST_ROWS, 1)]
    patches = functional.pad(patches, layer._reversed_padding_repeated_twice)
    for axis, (size, stride, gap) in enumerate(zip(layer.kernel_size, layer.stride, layer.dilation, strict=True), 2):
        patches = patches.unfold(axis, (size - 1) * gap + 1, stride)[..., ::gap]
    return patches.movedim(1, layer.weight.ndim - 1).reshape(-1, layer.weight[0].numel())


def _delta_rows(layer: nn.Module, deltas: Tensor) -> Tensor:
    return deltas.movedim(1 - layer.weight.ndim, -1).reshape(-1, len(layer.weight))


@dataclass
class _Uses:
    """Of one weight, which several layers may share."""

    bias: Tensor | None
    calls: list[tuple[nn.Module, Tensor, Tensor]] = field(default_factory=list)


class LayerRecords:
    def __init__(self, module: nn.Module, parameters: Parameters) -> None:
        self._module, self._parameters = module, parameters
        self._uses: dict[Tensor, _Uses] = {}
        self._covered: set[Tensor] = set()
        self._sample: list[dict[str, Tensor]] = []  # The solver reads it after `sample` has returned.

    @contextmanager
    def recording(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for layer in self._module.modules():
                is_plain = type(layer) in (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
                if is_plain and getattr(layer, "groups", 1) == 1 and layer.weight in self._parameters.positions:
                    hooks.enter_context(layer.register_forward_hook(self._record, prepend=True))
            yield

    # The next layer gets a copy, since it may work in place.
    def _record(self, layer: nn.Module, arguments: tuple[Tensor, ...], outputs: Tensor) -> Tensor:
        if not arguments or not outputs.requires_grad or outputs.numel() == 0:
            return outputs
        if layer.weight not in self._uses:
            has_own_bias = layer.bias in self._parameters.positions and layer.bias not in self._covered
            self._uses[layer.weight] = _Uses(layer.bias if has_own_bias else None)
            self._covered |= {layer.weight, layer.bias}
        outputs = with_lean_backward(layer, arguments[0], outputs)
        self._uses[layer.weight].calls.append((layer, arguments[0].detach(), outputs))
        return outputs.clone()

    def size(self) -> int:
        """The numbers in all the layers' outputs."""
        return sum(sums.numel() for uses in self._uses.values() for *_, sums in uses.calls)

    def maps(self) -> list[dict[str, Any]]:
        at = self._parameters.positions
        return [
            {"first": at[weight], "rows": len(weight), "cols": weight[0].numel(), "bias_first": at.get(uses.bias)}
            for weight, uses in self._uses.items()
        ]

    # The square of the gradient of signs' outputs is an unbiased but noisy estimate of G's diagonal, so each row
    # of a parameter gets its mean.
    def sample(self, outputs: Tensor, signs: Tensor, diagonal: Tensor) -> list[dict[str, Tensor]]:
        places = dict(zip(self._parameters.tensors, self._parameters.split(diagonal.zero_()), strict=True))
        others = [tensor for tensor in places if tensor not in self._covered]
        sums = [sums for uses in self._uses.values() for *_, sums in uses.calls]
        slopes = iter(torch.autograd.grad(outputs, others + sums, signs, retain_graph=True, materialize_grads=True))
        for tensor in others:
            places[tensor].copy_(dense(next(slopes)).square().mean(-1, keepdim=True))
        self._sample = [
            {
                "inputs": torch.cat([_input_rows(layer, inputs) for layer, inputs, _ in uses.calls]),
                "deltas": torch.cat([_delta_rows(layer, next(slopes)) for layer, *_ in uses.calls]),
            }
            for uses in self._uses.values()
        ]
        return self._sample
