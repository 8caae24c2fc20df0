"""The exact route: the solver gets the whole Jacobian of a small problem, and factorises its Gram matrix."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from ._batch import Batch, Cases, Pass, StepProblem, agree, arguments_in, random_signs
from ._products import tangent_of

WriteJacobian: TypeAlias = Callable[[Batch, Pass, Tensor], None]

# The numbers of a Jacobian that are computed at once.
_CHUNK = {"cpu": 2**20, "cuda": 2**26}
_LARGEST_JACOBIAN = 2**28
# An exact step gains as much as several steps of CG do, so it is worth this many multiplications. With fewer rows than
# parameters CG is nearly as good, and only a GPU's launches make it the slower.
_MOST_WORK = {"cpu": 1e11, "cuda": 1e12}
_MOST_WORK_IF_WIDE = {"cpu": 1e10, "cuda": 1e12}
# Sweeps through the whole batch have the same count, but in operations that are so much slower.
_COST_OF_SWEEPS = 100


def by_case(batch: Batch, _: Pass, jacobian: Tensor) -> None:
    """Each case goes through the module alone. That is only right if cases do not affect one another."""
    assert isinstance(batch, Cases)
    count = len(batch.targets)
    leaves, structure = pytree.tree_flatten(arguments_in(batch.inputs))
    own = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Tensor) and leaf.shape[:1] == (count,)]

    def outputs_of(parameters: dict[str, Tensor], inputs: list[Tensor], targets: Tensor) -> Tensor:
        of_case = dict(zip(own, inputs, strict=True))
        whole = [of_case[k][None] if k in of_case else leaf for k, leaf in enumerate(leaves)]
        outputs = torch.func.functional_call(batch.module, parameters, *pytree.tree_unflatten(whole, structure))
        return batch.whiten(outputs, targets[None]).reshape(-1)

    parameters = {name: tensor.detach() for name, tensor in batch.parameters.named.items()}
    blocks = jacobian.view(count, -1, batch.parameters.size)
    step = max(_CHUNK[jacobian.device.type] // blocks[0].numel(), 1)
    for cases in (slice(first, first + step) for first in range(0, count, step)):
        with batch.repeating(), torch.no_grad():
            pieces = torch.vmap(torch.func.jacrev(outputs_of), (None, 0, 0))(
                parameters, [leaves[k][cases] for k in own], batch.targets[cases]
            )
            for place, piece in zip(blocks[cases].split(batch.parameters.sizes, 2), pieces.values(), strict=True):
                place.copy_(piece.reshape(place.shape))


def by_sweeps(batch: Batch, present: Pass, jacobian: Tensor) -> None:
    """Each row or each column, whichever are fewer, takes a sweep through the whole batch. That is always right."""
    parameters, outputs = batch.parameters, present.outputs
    if len(outputs) <= parameters.size:
        lines, sweep = jacobian, lambda unit: parameters.gradient(outputs, unit)[0]
    else:
        lines, sweep = jacobian.T, tangent_of(parameters, outputs)
    units = torch.eye(len(lines), dtype=parameters.dtype, device=parameters.device)
    lines.copy_(torch.vmap(sweep, chunk_size=max(_CHUNK[jacobian.device.type] // 16 // len(outputs), 1))(units))


def affordable_ways(batch: Batch, rows: int, *, at_any_cost: bool) -> list[WriteJacobian]:
    size, device = batch.parameters.size, batch.parameters.device.type
    order = min(rows, size)
    share = (rows * size * order + 2 * order**3) / (_MOST_WORK if rows >= size else _MOST_WORK_IF_WIDE)[device]
    costs: dict[WriteJacobian, float] = {by_case: share} if isinstance(batch, Cases) else {}
    if not batch.has_own_loss:
        costs[by_sweeps] = _COST_OF_SWEEPS * share
    return [way for way, cost in costs.items() if at_any_cost or (cost <= 1 and rows * size <= _LARGEST_JACOBIAN)]


class UnsuitedError(Exception):
    """This way to the Jacobian does not suit the module."""


class JacobianProblem(StepProblem):
    def __init__(self, batch: Batch, present: Pass, write: WriteJacobian) -> None:
        super().__init__(batch, present)
        self._write, self.rows = write, len(present.outputs)

    # torch.func refuses random numbers and running statistics. A comparison with autograd finds all the rest.
    def jacobian(self, _: Tensor, out: Tensor) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._write(self._batch, self._present, out)
        except Exception as error:  # A module that cannot take one case may fail in any way.
            raise UnsuitedError from error
        signs = random_signs(self._present.outputs, 0)
        expected = self._batch.parameters.gradient(self._present.outputs, signs)[0]
        if expected.isfinite().all() and not agree(signs.to(out.dtype) @ out, expected):
            raise UnsuitedError


class ResidualProblem(JacobianProblem):
    """The same for a sum of squares, whose first residuals are those of the present pass."""

    _is_at_start = True

    def residuals(self, x: Tensor, out: Tensor) -> None:
        out[0].copy_((self._present if self._is_at_start else self._pass_at(x)).outputs.detach())
        self._is_at_start = False
