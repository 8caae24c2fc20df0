"""The native route: a module that is one of hfopt's own nets trains on hfopt's kernels."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._architecture import Architecture
from .._core import InputError
from ._batch import Batch, Cases
from ._convert import _links, _read
from ._losses import CrossEntropy, Squared


class NativeStep(NamedTuple):
    architecture: Architecture
    cases: dict[str, Any]
    scale: float  # PyTorch's loss over the net's, which sums over a case's outputs and halves a squared error.


def _is_plain(part: nn.Module) -> bool:
    dropout = part.p if isinstance(part, nn.Dropout) else getattr(part, "dropout", 0)
    has_hooks = part._forward_hooks or part._forward_pre_hooks or part._backward_hooks or "forward" in vars(part)
    return not has_hooks and not (part.training and dropout) and getattr(part, "batch_first", True)


def native_step(batch: Batch) -> NativeStep | None:
    """Returns nothing unless the net and its loss would compute just what the module and its loss do."""
    if not isinstance(batch, Cases) or not isinstance(batch.inputs, Tensor) or batch.loss.in_nets is None:
        return None
    try:
        width, layers, tensors = _read(_links(batch.module))
    except InputError:
        return None
    inputs, targets, loss = batch.inputs.detach(), batch.targets, batch.loss
    is_recurrent = any(layer.cell != "none" for layer in layers)
    has_classes = isinstance(loss, CrossEntropy)
    if (
        list(map(id, tensors)) != list(map(id, batch.parameters.tensors))
        or not all(map(_is_plain, batch.module.modules()))
        or inputs.ndim != 2 + is_recurrent
        or (is_recurrent and (has_classes or inputs.shape[1] == 1))
        or (layers[-1].activation != "linear" and not isinstance(loss, Squared))
        or (has_classes and (targets.is_floating_point() or bool(targets.min() < 0)))
    ):
        return None
    rows = inputs.reshape(-1, width).contiguous()
    cases = {
        "inputs": rows,
        "targets": targets.to(torch.int32 if has_classes else rows.dtype).reshape(len(rows), -1).contiguous(),
        "steps": len(rows) // len(inputs),
    }
    scale = (2 if isinstance(loss, Squared) else 1) * len(inputs) / targets.numel()
    return NativeStep(Architecture(width, layers, batch.loss.in_nets), cases, scale)
