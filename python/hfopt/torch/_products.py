"""The conjugate-gradient route: the solver gets products with G, so memory is linear in the module's size."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor

from .._backend import log
from .._core import InputError
from ._batch import Batch, Pass, StepProblem, agree, random_signs
from ._factors import LayerRecords
from ._parameters import Parameters


def tangent_of(parameters: Parameters, outputs: Tensor) -> Callable[[Tensor], Tensor]:
    """Returns v -> J v. J'u is linear in u, so that is its gradient by u, and no product repeats the forward pass."""
    weights = torch.zeros_like(outputs, requires_grad=True)
    adjoint = parameters.gradient(outputs, weights, create_graph=True)[0]
    return lambda vector: torch.autograd.grad(adjoint, weights, vector, retain_graph=True)[0]


def hessian_of(present: Pass) -> Callable[[Tensor], Tensor]:
    """Returns u -> H u, for the loss's Hessian by the outputs."""
    (slopes,) = torch.autograd.grad(present.loss, present.outputs, create_graph=True)
    if not slopes.requires_grad:
        return lambda u: 0 * u
    return lambda u: torch.autograd.grad(slopes, present.outputs, u, retain_graph=True, materialize_grads=True)[0]


def checked_tangent(parameters: Parameters, outputs: Tensor) -> Callable[[Tensor], Tensor]:
    """A backward pass that is not differentiable may raise, or may silently leave its part out of J v."""
    signs = random_signs(outputs, 0)
    vector = parameters.gradient(outputs, signs)[0]
    message = (
        "the module has an operation whose backward pass PyTorch cannot differentiate, such as EmbeddingBag, a "
        "once_differentiable function or the result of torch.compile; write it with simpler operations"
    )
    try:
        tangent = tangent_of(parameters, outputs)
        found = signs @ tangent(vector)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise InputError(f"{message}. PyTorch says: {error}") from error
    if (vector @ vector).isfinite() and not agree(found, vector @ vector):
        raise InputError(message)
    return tangent


class Replayer:
    """Records an update's product as a CUDA graph, which spares the launches of its many small kernels."""

    def __init__(self) -> None:
        self._graph: torch.cuda.CUDAGraph | None = None  # Each keeps the memory pool alive for the next.
        self.can_record = True

    def record(self, function: Callable[[Tensor], Tensor], like: Tensor) -> Callable[[Tensor], Tensor] | None:
        """Returns nothing if the function cannot be recorded, as when it reads from the GPU."""
        if not self.can_record or not like.is_cuda:
            return None
        graph, argument = torch.cuda.CUDAGraph(), torch.empty_like(like)
        try:
            with ExitStack() as undo, warnings.catch_warnings(action="ignore"):
                # A wait that reached CUDA would spoil the recording, and leave PyTorch's generator unusable.
                undo.callback(torch.cuda.set_sync_debug_mode, torch.cuda.get_sync_debug_mode())
                torch.cuda.set_sync_debug_mode("error")
                graph.capture_begin(self._graph.pool() if self._graph else None, capture_error_mode="thread_local")
                undo.callback(graph.capture_end)
                result = function(argument)
        except RuntimeError:
            self.can_record = False
            return None
        self._graph = graph

        def replay(vector: Tensor) -> Tensor:
            argument.copy_(vector)
            graph.replay()
            return result

        return replay


class ProductProblem(StepProblem):
    def __init__(self, batch: Batch, present: Pass, records: LayerRecords, replayer: Replayer, seed: int) -> None:
        super().__init__(batch, present)
        self._records, self._replayer, self._seed = records, replayer, seed
        self._tangent = checked_tangent(batch.parameters, present.outputs)
        self._hessian = hessian_of(present) if batch.has_own_loss else lambda u: u
        self._recorded: Callable[[Tensor], Tensor] | None = None
        # A large pass keeps the GPU busy anyway, and a recording would only double its memory.
        self._should_record = records.size() <= 2**24
        self.maps = records.maps()

    def _product(self, vector: Tensor) -> Tensor:
        return self._batch.parameters.gradient(self._present.outputs, self._hessian(self._tangent(vector[0])))

    # Libraries set themselves up in the first product, which must not happen in a recording.
    def curvature_product(self, vector: Tensor, out: Tensor) -> None:
        out.copy_((self._recorded or self._product)(vector))
        if self._should_record:
            self._recorded, self._should_record = self._replayer.record(self._product, vector), False

    # A user's loss has no known root. H s serves for H^(1/2) s, once it is scaled to the same mean square.
    def sample(self, diagonal: Tensor) -> list[dict[str, Tensor]]:
        signs = random_signs(self._present.outputs, self._seed)
        if self._batch.has_own_loss:
            curved = self._hessian(signs)
            if self._seed == 0 and not curved.any():
                log(b"the loss has no curvature, so HessianFree takes only gradient steps; give it a smooth one")
            signs = (curved * ((signs @ curved).abs() / (curved @ curved)).sqrt()).nan_to_num(0, 0, 0)
        return self._records.sample(self._present.outputs, signs, diagonal)
