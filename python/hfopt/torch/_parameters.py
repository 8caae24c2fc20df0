"""A module's trainable parameters as one vector."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor, nn

from .._core import InputError


def dense(gradient: Tensor) -> Tensor:
    return gradient.to_dense() if gradient.is_sparse else gradient


class Parameters:
    """A tied parameter counts once, and a frozen one not at all."""

    def __init__(self, module: nn.Module) -> None:
        self.named = {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}
        self.tensors = list(self.named.values())
        if not self.tensors:
            raise InputError("the module has no parameters that require a gradient")
        kinds = {(tensor.dtype, tensor.device) for tensor in self.tensors}
        self.dtype, self.device = self.tensors[0].dtype, self.tensors[0].device
        if (
            len(kinds) > 1
            or self.dtype not in (torch.float32, torch.float64)
            or self.device.type not in ("cpu", "cuda")
        ):
            found = " and ".join(sorted(f"{dtype} on {device}" for dtype, device in kinds))
            raise InputError(f"the parameters must all be float32 or float64, on the CPU or one GPU, not {found}")
        self.sizes = [tensor.numel() for tensor in self.tensors]
        self.size = sum(self.sizes)
        self.positions = dict(zip(self.tensors, accumulate(self.sizes, initial=0), strict=False))

    def read(self) -> Tensor:
        return self.join([tensor.detach() for tensor in self.tensors])

    def write(self, row: Tensor) -> None:
        with torch.no_grad():
            torch._foreach_copy_(self.tensors, self.split(row))

    @cached_property
    def _at_start(self) -> tuple[list[Tensor], list[Tensor]]:
        return [tensor.data for tensor in self.tensors], self.split(self.read())

    @contextmanager
    def moved_to(self, row: Tensor) -> Iterator[None]:
        """An earlier pass has saved the parameters. It stays valid, since autograd does not see `data` change."""
        values, before = self._at_start
        torch._foreach_copy_(values, self.split(row))
        try:
            yield
        finally:
            torch._foreach_copy_(values, before)

    def split(self, row: Tensor) -> list[Tensor]:
        pieces = row.reshape(-1).split(self.sizes)
        return [piece.view(tensor.shape) for piece, tensor in zip(pieces, self.tensors, strict=True)]

    def join(self, pieces: Sequence[Tensor]) -> Tensor:
        return torch.cat([piece.reshape(1, -1) for piece in pieces], 1)

    def gradient(self, values: Tensor, weights: Tensor | None = None, *, create_graph: bool = False) -> Tensor:
        """Returns J' weights as a row, and keeps the graph."""
        pieces = torch.autograd.grad(
            values, self.tensors, weights, retain_graph=True, create_graph=create_graph, allow_unused=True
        )
        pairs = zip(pieces, self.tensors, strict=True)
        return self.join([torch.zeros_like(tensor) if piece is None else dense(piece) for piece, tensor in pairs])
