"""One step's batch as a function of the parameters, which gives the same answer each time that it is asked."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree

from .._core import InputError
from ._losses import LossFunction, NamedLoss, Squared
from ._parameters import Parameters


class Pass(NamedTuple):
    """With J the Jacobian of the flat outputs, G is J'J. Only for a user's own loss is it J'HJ."""

    loss: Tensor
    outputs: Tensor


class Batch:
    """The solver passes through a module many times in a step, where a training loop does so once. So every pass
    draws the same random numbers, and begins with the same buffers. Only the first one's running statistics stay.
    """

    has_residuals = False  # Whether the loss is half the outputs' squared norm.
    has_own_loss = False

    def __init__(self, module: nn.Module) -> None:
        self.module, self.parameters = module, Parameters(module)
        device = self.parameters.device
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index])
        self._random_states = [generator.get_state() for generator in self._generators]
        self._buffers = [
            (owner, name, buffer.clone())
            for owner in module.modules()
            for name, buffer in owner.named_buffers(recurse=False)
        ]
        self._has_run = False

    def run(self) -> Pass:
        with self.repeating():
            return self._compute()

    def forget(self) -> None:
        """Takes the batch out of the running statistics again."""
        for owner, name, buffer in self._buffers:
            setattr(owner, name, buffer)

    def _compute(self) -> Pass:
        raise NotImplementedError

    @contextmanager
    def repeating(self) -> Iterator[None]:
        if not self._has_run:
            self._has_run = True
            yield
            return
        with ExitStack() as undo:
            for generator, state in zip(self._generators, self._random_states, strict=True):
                undo.callback(generator.set_state, generator.get_state())
                generator.set_state(state)
            for owner, name, buffer in self._buffers:
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, buffer.clone())
            yield


class Residuals(Batch):
    """The loss is the sum, over the closure's tensors, of their mean squares."""

    has_residuals = True

    def __init__(self, module: nn.Module, closure: Callable[[], Any]) -> None:
        super().__init__(module)
        self._closure = closure

    def _compute(self) -> Pass:
        parts = pytree.tree_leaves(self._closure())
        if not parts or not all(isinstance(part, Tensor) for part in parts) or all(part.ndim == 0 for part in parts):
            raise InputError(
                "the closure must return the residuals, as a tensor or a tuple of tensors, and not their loss; it "
                "must not call backward"
            )
        residuals = torch.cat([part.reshape(-1) * (2 / max(part.numel(), 1)) ** 0.5 for part in parts])
        return Pass(residuals.square().sum() / 2, residuals)


class Cases(Batch):
    """Inputs with their targets, under a named loss."""

    def __init__(self, module: nn.Module, inputs: Any, targets: Any, loss: NamedLoss) -> None:
        super().__init__(module)
        if not isinstance(targets, Tensor):
            raise InputError(f"this loss needs a tensor of targets, not {type(targets).__name__}")
        self.inputs, self.targets, self.loss = inputs, targets.detach(), loss
        self.has_residuals = isinstance(loss, Squared)

    def _compute(self) -> Pass:
        arguments, keywords = arguments_in(self.inputs)
        outputs = self.module(*arguments, **keywords)
        if not isinstance(outputs, Tensor):
            raise InputError(f"the module returns a {type(outputs).__name__}, which needs a function as its loss")
        self.targets = self.loss.fit_targets(outputs, self.targets)
        return Pass(self.loss.value(outputs, self.targets), self.whiten(outputs, self.targets).reshape(-1))

    def whiten(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """For any of the cases."""
        return self.loss.whiten(outputs, targets) / self.loss.terms(self.targets, outputs.dtype) ** 0.5


class OwnLoss(Batch):
    has_own_loss = True

    def __init__(self, module: nn.Module, inputs: Any, targets: Any, loss: LossFunction) -> None:
        super().__init__(module)
        self._inputs, self._targets, self._loss = inputs, targets, loss

    # The loss sees pieces of one flat tensor, so that it can be differentiated by that.
    def _compute(self) -> Pass:
        arguments, keywords = arguments_in(self._inputs)
        leaves, structure = pytree.tree_flatten(self.module(*arguments, **keywords))
        varying = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Tensor) and leaf.requires_grad]
        if not varying:
            raise InputError("the module's outputs do not depend on any parameter that requires a gradient")
        outputs = torch.cat([leaves[k].reshape(-1) for k in varying])
        for k, piece in zip(varying, outputs.split([leaves[k].numel() for k in varying]), strict=True):
            leaves[k] = piece.view(leaves[k].shape)
        loss = self._loss(pytree.tree_unflatten(leaves, structure), self._targets)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise InputError("the loss must return one number as a tensor, such as the mean over the batch")
        return Pass(loss.reshape(()), outputs)


class StepProblem:
    """The C++ library's StepProblem, whose routes add their curvature. All but the loss is at the present pass."""

    def __init__(self, batch: Batch, present: Pass) -> None:
        self._batch, self._present, self.cases = batch, present, len(present.outputs)

    def _pass_at(self, x: Tensor) -> Pass:
        with self._batch.parameters.moved_to(x):
            return self._batch.run()

    def loss(self, x: Tensor) -> float:
        return float(self._pass_at(x).loss.detach())

    def gradient(self, _: Tensor, out: Tensor) -> float:
        out.copy_(self._batch.parameters.gradient(self._present.loss))
        return float(self._present.loss.detach())


def arguments_in(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return (tuple(inputs) if type(inputs) in (tuple, list) else (inputs,)), {}


@contextmanager
def differentiable_twice(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Fused attention and cuDNN's recurrent nets have no second derivative, but their plain forms do."""
    with (
        ExitStack() as undo,
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        sdpa_kernel(SDPBackend.MATH),
    ):
        if any(isinstance(part, nn.RNNBase) for part in module.modules()):
            undo.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
            torch.backends.cudnn.enabled = False
        yield


def agree(found: Tensor, expected: Tensor) -> bool:
    """To well above rounding. In float32 that includes TF32's, which PyTorch uses for convolutions."""
    tolerance = 1e-6 if expected.dtype == torch.float64 else 1e-2
    return bool((found - expected).norm() <= tolerance * expected.norm())


def random_signs(like: Tensor, seed: int) -> Tensor:
    generator = torch.Generator(like.device).manual_seed(seed)
    return torch.randint(2, like.shape, generator=generator, device=like.device, dtype=like.dtype) * 2 - 1
