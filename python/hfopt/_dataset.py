from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, input_rows, numbers, rows_like


@dataclass(frozen=True, eq=False)
class Dataset:
    """Cases to learn from. Where only inputs and targets are needed, the pair (inputs, targets) will do."""

    inputs: ArrayLike
    """(rows, features) or, for a recurrent net, (sequences, steps, features)."""
    targets: ArrayLike
    """A row for each row or step, or one number, such as a class. NaN marks a missing target."""
    _: KW_ONLY
    weights: ArrayLike | None = None
    """A factor for the loss of each row or step."""
    output_weights: ArrayLike | None = None
    """A factor for each output or class, or a row of them for each row or step."""
    lengths: ArrayLike | None = None
    """How many of its steps each sequence really has."""
    warm_up: int = 0
    """This many steps at the start of each sequence are not scored."""
    initial_states: ArrayLike | None = None
    """A row for each sequence, as Network.initial_state returns."""
    layer_targets: Mapping[str, ArrayLike] = field(default_factory=dict)
    """For the loss terms without a level, by the layer's name."""


Data: TypeAlias = Dataset | tuple[ArrayLike, ArrayLike]


def views_of(data: Data) -> dict[str, Any]:
    if not isinstance(data, Dataset):
        if not isinstance(data, tuple) or len(data) != 2:
            raise TypeError(f"the data must be a Dataset or the pair (inputs, targets), not a {type(data).__name__}")
        data = Dataset(*data)
    inputs, leading = input_rows(data.inputs)

    def optional(shape: tuple[int, ...], name: str) -> Array | None:
        values = getattr(data, name)
        return None if values is None else rows_like(shape, values, name)

    weighed = () if data.output_weights is None else np.shape(data.output_weights)
    return {
        "inputs": inputs,
        "targets": rows_like(leading, data.targets, "targets"),
        "steps": leading[1] if len(leading) == 2 else 1,
        "weights": optional(leading, "weights"),
        "output_weights": optional(weighed if len(weighed) == 1 else leading, "output_weights"),
        "lengths": optional(leading[:1], "lengths"),
        "warm_up": data.warm_up,
        "initial_states": optional(leading[:1], "initial_states"),
        "layer_targets": [
            {"layer": layer, "targets": rows_like(leading, targets, f"the targets of '{layer}'")}
            for layer, targets in data.layer_targets.items()
        ],
    }


def sequences(series: Iterable[tuple[ArrayLike, ArrayLike]], *, window: int = 0, warm_up: int = 0) -> Dataset:
    """Pads series of any lengths, each a pair (inputs, targets) with a row for each step, to one length.

    A `window` above 0 cuts them into cases that each score that many steps, after `warm_up` unscored ones.
    """
    views = []
    for inputs, targets in series:
        steps = numbers(inputs, "inputs").shape[:1]
        views.append({"inputs": rows_like(steps, inputs, "inputs"), "targets": rows_like(steps, targets, "targets")})
    padded_inputs, padded_targets, lengths = _core.sequences(views, {"window": window, "warm_up": warm_up})
    shape = (len(lengths), len(padded_inputs) // len(lengths), -1)
    return Dataset(padded_inputs.reshape(shape), padded_targets.reshape(shape), lengths=lengths[:, 0], warm_up=warm_up)
