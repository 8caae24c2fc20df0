from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, input_rows, numbers, rows_like
from ._backend import Backend
from ._plant import Plant, fields_of
from ._tensors import view_of


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs and targets to learn from, with optional weights and details of sequences.

    If you have only inputs and targets, you can pass the tuple ``(inputs, targets)`` in place of a Dataset.
    A *case* is one row, or for a recurrent net one sequence. In the shapes below, ``...`` stands for
    ``n_rows``, or for ``n_sequences, n_steps``. A last dimension of 1 may be left out, except in the inputs
    of sequences. Any array may also be one of PyTorch, CuPy or JAX, on the host or on a GPU.

    Parameters
    ----------
    inputs : array-like of shape (..., n_features)
        The inputs of each row or step.
    targets : array-like of shape (..., n_outputs) or (...)
        The targets of each row or step. With a softmax loss, they are either probabilities or the number of
        the class, from 0. NaN marks a missing target, which adds nothing to the loss.
    weights : array-like of shape (...), default=None
        A factor on the loss of each row or step. The total is still divided by the number of cases.
    output_weights : array-like of shape (n_outputs,) or (..., n_outputs), default=None
        A factor on the loss of each output, or with a softmax loss of each class.
    lengths : array-like of shape (n_sequences,), default=None
        The true number of steps in each sequence. Later steps are padding, and are not scored.
    warm_up : int, default=0
        The number of steps at the start of each sequence that are not scored.
    initial_states : array-like of shape (n_sequences, n_state), default=None
        The state from which each sequence starts, laid out as by `Network.initial_state`.
    layer_targets : dict of str to array-like, default={}
        The targets of each `LossTerm` on a hidden layer that has no `level`, under the layer's name.
    plant : Plant, default=None
        A system in a closed loop with the net. The first inputs are then its state, which is read only at each
        sequence's first step, and the targets are its states after each step.

    Examples
    --------
    >>> import hfopt
    >>> net = hfopt.Network(hfopt.mlp([1, 4, 1]))
    >>> data = hfopt.Dataset([[0.0], [0.5], [1.0]], [1.0, 0.0, 1.0], weights=[1, 5, 1])
    >>> summary = hfopt.train(net, data, max_updates=5)
    """

    inputs: ArrayLike
    targets: ArrayLike
    _: KW_ONLY
    weights: ArrayLike | None = None
    output_weights: ArrayLike | None = None
    lengths: ArrayLike | None = None
    warm_up: int = 0
    initial_states: ArrayLike | None = None
    layer_targets: Mapping[str, ArrayLike] = field(default_factory=dict)
    plant: Plant | None = None


Data: TypeAlias = Dataset | tuple[ArrayLike, ArrayLike]


def views_of(data: Data, backend: Backend) -> dict[str, Any]:
    if not isinstance(data, Dataset):
        if not isinstance(data, tuple) or len(data) != 2:
            raise TypeError(f"the data must be a Dataset or the pair (inputs, targets), not a {type(data).__name__}")
        data = Dataset(*data)
    inputs, leading = input_rows(data.inputs, backend)

    # The library checks these parts on the host, wherever they come from.
    def optional(shape: tuple[int, ...], name: str) -> Array | None:
        values = getattr(data, name)
        return None if values is None else rows_like(shape, values, name)

    weighed = () if data.output_weights is None else tuple(np.shape(data.output_weights))
    return {
        "inputs": view_of(inputs, backend),
        "targets": view_of(rows_like(leading, data.targets, "targets", backend), backend),
        "steps": leading[1] if len(leading) == 2 else 1,
        "weights": optional(leading, "weights"),
        "output_weights": optional(weighed if len(weighed) == 1 else leading, "output_weights"),
        "lengths": optional(leading[:1], "lengths"),
        "warm_up": data.warm_up,
        "initial_states": optional(leading[:1], "initial_states"),
        "plant": None if data.plant is None else fields_of(data.plant),
        "layer_targets": [
            {"layer": layer, "targets": rows_like(leading, targets, f"the targets of '{layer}'")}
            for layer, targets in data.layer_targets.items()
        ],
    }


def sequences(series: Iterable[tuple[ArrayLike, ArrayLike]], *, window: int = 0, warm_up: int = 0) -> Dataset:
    """Make a Dataset for a recurrent net from series of any lengths.

    The series are padded to one length, and can first be cut into windows. Windows make a long series train
    faster, because they run side by side.

    Parameters
    ----------
    series : iterable of tuple of (inputs, targets)
        The series. The inputs and the targets of each are arrays with a row for each step.
    window : int, default=0
        The number of scored steps in each window. 0 keeps each series whole.
    warm_up : int, default=0
        The number of steps at the start of each series or window that only set up the net's state, and are
        not scored. Make it as long as the system's memory.

    Returns
    -------
    Dataset
        A dataset with one sequence for each window, or for each series.

    Examples
    --------
    >>> import hfopt
    >>> import numpy as np
    >>> short, long = np.ones(3), np.ones(5)
    >>> hfopt.sequences([(short, short), (long, long)]).inputs.shape
    (2, 5, 1)
    """
    views = []
    for inputs, targets in series:
        steps = numbers(inputs, "inputs").shape[:1]
        views.append({"inputs": rows_like(steps, inputs, "inputs"), "targets": rows_like(steps, targets, "targets")})
    padded_inputs, padded_targets, lengths = _core.sequences(views, {"window": window, "warm_up": warm_up})
    shape = (len(lengths), len(padded_inputs) // len(lengths), -1)
    return Dataset(padded_inputs.reshape(shape), padded_targets.reshape(shape), lengths=lengths[:, 0], warm_up=warm_up)
