"""The losses of HessianFree, each with what the Gauss-Newton matrix G = J'HJ needs of its Hessian H."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from .._core import InputError

LossName: TypeAlias = Literal["squared", "cross_entropy", "binary_cross_entropy", "nll"]
LossFunction: TypeAlias = Callable[[Any, Any], Tensor]


class NamedLoss:
    """A mean over terms, of which each case has its own."""

    in_nets: Literal["squared", "softmax", "logistic"] | None

    def fit_targets(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Broadcasting would compare every output with every target, so only dimensions of 1 may differ."""
        if outputs.squeeze().shape != targets.squeeze().shape:
            raise InputError(
                f"the outputs have the shape {tuple(outputs.shape)}, but the targets {tuple(targets.shape)}"
            )
        return targets.reshape(outputs.shape).to(outputs.dtype)

    def terms(self, targets: Tensor, dtype: torch.dtype) -> Tensor | int:
        return targets.numel()

    def value(self, outputs: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def whiten(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """A linear function R'y of the outputs y, where R R' is the Hessian of the sum of the terms."""
        raise NotImplementedError


class Squared(NamedLoss):
    in_nets = "squared"

    def value(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(outputs, targets)

    # The constant makes these the residuals.
    def whiten(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets) * 2**0.5


class BinaryCrossEntropy(NamedLoss):
    in_nets = "logistic"

    def value(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(outputs, targets)

    def whiten(self, outputs: Tensor, _targets: Tensor) -> Tensor:
        logits = outputs.detach()
        return (logits.sigmoid() * (-logits).sigmoid()).sqrt() * outputs


class CrossEntropy(NamedLoss):
    """As in PyTorch, the classes are dimension 1, and a target is a class, -100 for none, or probabilities."""

    in_nets: Literal["softmax"] | None = "softmax"
    IGNORED = -100

    def fit_targets(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if outputs.ndim < 2 or outputs.shape[1] < 2:
            raise InputError(f"cross_entropy needs two classes or more in dimension 1, not {tuple(outputs.shape)}")
        return super().fit_targets(outputs, targets) if targets.is_floating_point() else targets.long()

    def terms(self, targets: Tensor, dtype: torch.dtype) -> Tensor | int:
        return targets[:, 0].numel() if targets.is_floating_point() else (targets != self.IGNORED).sum(dtype=dtype)

    def value(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, targets)

    # With the probabilities p, the Hessian is diag(p) - p p', and R' is diag(sqrt(p)) (I - 1 p'). A logit of -inf
    # masks its class, which then adds nothing.
    def whiten(self, outputs: Tensor, targets: Tensor) -> Tensor:
        p = outputs.detach().softmax(1)
        weights = targets.sum(1, keepdim=True) if targets.is_floating_point() else (targets != self.IGNORED)[:, None]
        outputs = outputs.where(p > 0, 0)
        return (weights * p).sqrt() * (outputs - (p * outputs).sum(1, keepdim=True))


class NegativeLogLikelihood(CrossEntropy):
    """It is linear in its log-probabilities. They are also logits, and as such give it the usual curvature."""

    in_nets = None

    def value(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.nll_loss(outputs, targets)


_NAMED: list[tuple[LossName, NamedLoss, LossFunction, type[nn.Module]]] = [
    ("squared", Squared(), functional.mse_loss, nn.MSELoss),
    ("cross_entropy", CrossEntropy(), functional.cross_entropy, nn.CrossEntropyLoss),
    ("binary_cross_entropy", BinaryCrossEntropy(), functional.binary_cross_entropy_with_logits, nn.BCEWithLogitsLoss),
    ("nll", NegativeLogLikelihood(), functional.nll_loss, nn.NLLLoss),
]


def loss_of(choice: LossName | LossFunction) -> NamedLoss | LossFunction:
    """PyTorch's own function or module for a named loss, with its default settings, counts as that loss."""
    for name, loss, function, kind in _NAMED:
        settings = ("reduction", "weight", "pos_weight", "ignore_index", "label_smoothing")
        is_usual_module = type(choice) is kind and all(
            repr(getattr(choice, setting, None)) == repr(getattr(kind(), setting, None)) for setting in settings
        )
        if choice in (name, function) or is_usual_module:
            return loss
    if not callable(choice):
        names = ", ".join(name for name, *_ in _NAMED)
        raise InputError(f"there is no loss {choice!r}; give a function, or choose from: {names}")
    return choice
