"""Options, under their names in C++. Whatever is left out, or None, has its default from docs/tuning.md."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from ._core import InputError
from ._results import Update

Preconditioner: TypeAlias = Literal["auto", "none", "diagonal", "kronecker", "low-rank", "cholesky"]


class Initialization(TypedDict, total=False):
    scheme: Literal["gaussian", "uniform", "sparse"]
    scale: float
    connections: int
    spectral_radius: float
    orthogonal: bool


class DampingOptions(TypedDict, total=False):
    initial: float | None
    minimum: float | None
    maximum: float | None
    is_scaled: bool | None


class CgOptions(TypedDict, total=False):
    max_steps: int | None
    progress_tolerance: float
    residual_tolerance: float
    gain_tolerance: float | None
    warm_start: float | None
    backtracking: bool | None


class FirstOrderOptions(TypedDict, total=False):
    learning_rate: float | None
    momentum: float
    batch: int
    pretraining: int


class TrainOptions(TypedDict, total=False):
    max_updates: int
    max_seconds: float | None
    target_loss: float | None
    weight_decay: float | None
    tunes_weight_decay: bool | None
    patience: int
    keeps_best: bool
    seed: int
    method: Literal["hf", "classic", "adam", "sgd"]
    preconditioner: Preconditioner
    gradient_batch: int | None
    curvature_batch: int | None
    preconditioner_batch: int | None
    chunk_size: int | None
    damping: DampingOptions
    cg: CgOptions
    first_order: FirstOrderOptions
    truncation: int
    structural_damping: float
    is_resumable: bool
    resumes: bool
    frozen: Sequence[str | range]
    """Names of tensors or layers, or ranges of the flat parameter vector."""
    callback: Callable[[Update], object] | None
    """Called after each update, when the net holds its weights. It returns True to stop."""


def _frozen_ranges(part: str | range, tensors: Mapping[str, range]) -> list[range]:
    if isinstance(part, range) and part.step == 1:
        return [part]
    found = [place for name, place in tensors.items() if part in (name, name.rpartition(".")[0])]
    if not found:
        raise InputError(f"cannot freeze {part!r}; give a range without gaps, or one of: {', '.join(tensors)}")
    return found


def split_options(
    options: Mapping[str, Any], tensors: Mapping[str, range]
) -> tuple[dict[str, Any], Callable[[dict[str, Any]], bool] | None]:
    """Returns the options and the callback as the library takes them."""
    fields = dict(options)
    frozen = fields.get("frozen") or ()
    fields["frozen"] = [
        {"first": place.start, "count": len(place)}
        for part in ([frozen] if isinstance(frozen, str | range) else frozen)
        for place in _frozen_ranges(part, tensors)
    ]
    callback = fields.pop("callback", None)
    if callback is None:
        return fields, None
    if not callable(callback):
        raise TypeError(f"callback must be a function, not {callback!r}")

    def should_stop(update: dict[str, Any]) -> bool:
        # A callback such as a file's write returns something that is true, but is no wish to stop.
        answer = callback(Update(**update))
        return (answer.tolist() if hasattr(answer, "tolist") else answer) is True

    return fields, should_stop
