"""The user's own activations and losses."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, numbers
from ._core import InputError


@dataclass(frozen=True)
class CustomActivation:
    """An activation of your own, written with NumPy.

    Parameters
    ----------
    name : str
        The name that a saved file holds in place of the function. Give different functions different names.
    function : callable
        ``function(sums)`` takes a float64 array of shape (n_rows, width), and returns the values and their
        first derivatives, in that shape. For `Curvature.hessian_product`, it also returns the second
        derivatives. A constant derivative may be one number. The net can be pickled if this function can.
    mixes_units : bool, default=False
        Whether an output depends on other sums than its own, which only a dense layer allows. The function then
        returns the values and the Jacobians, of shape (n_rows, width, width), where element (k, i, j) is the
        derivative of output i by sum j in row k.

    Examples
    --------
    >>> import hfopt
    >>> def softsign(sums):
    ...     shrink = 1 / (1 + abs(sums))
    ...     return sums * shrink, shrink**2
    >>> net = hfopt.Network(hfopt.mlp([1, 8, 1], hfopt.CustomActivation("softsign", softsign)))
    >>> net.predict([[0.5]]).shape
    (1, 1)
    """

    name: str
    function: Callable[[Array], Sequence[ArrayLike]]
    _: KW_ONLY
    mixes_units: bool = False

    def __post_init__(self) -> None:
        _require_function(self)

    def _evaluate(self, sums: Array) -> list[Array]:
        rows, width = shape = sums.shape
        results = self.function(sums)
        shapes: dict[str, tuple[int, ...]] = {"values": shape}
        if self.mixes_units:
            shapes["Jacobians"] = (rows, width, width)
        else:
            shapes["first derivatives"] = shape
            if isinstance(results, tuple | list) and len(results) > 2:
                shapes["second derivatives"] = shape
        return [array.reshape(-1, width) for array in _checked(self, results, shapes)] + [np.empty((0, 0))]


@dataclass(frozen=True)
class CustomLoss:
    """A loss of your own, written with NumPy.

    Parameters
    ----------
    name : str
        The name that a saved file holds in place of the function. Give different functions different names.
    function : callable
        ``function(outputs, targets)`` takes two float64 vectors, from which missing targets have been left
        out. It returns each output's loss, and its first and second derivatives by that output. A constant
        derivative may be one number. Training takes a negative second derivative as 0. The net can be pickled
        if this function can.
    takes_rows : bool, default=False
        Whether the loss needs all of a row's outputs at once. The function then takes arrays of the shapes
        (n_rows, n_outputs) and (n_rows, n_targets), in which some of a row's targets may be NaN. It returns the
        losses, gradients and Hessians, of the shapes (n_rows,), (n_rows, n_outputs) and
        (n_rows, n_outputs, n_outputs).
    target_count : int, default=None
        With `takes_rows`, the number of targets in a row. By default there is one for each output.

    Examples
    --------
    The likelihood of counts, whose rate is the exponential of the output:

    >>> import hfopt
    >>> import numpy as np
    >>> def poisson(log_rates, counts):
    ...     rates = np.exp(log_rates)
    ...     return rates - counts * log_rates, rates - counts, rates
    >>> net = hfopt.Network(hfopt.mlp([1, 1], loss=hfopt.CustomLoss("poisson", poisson)))
    >>> summary = hfopt.train(net, ([0, 0, 0], [1, 2, 6]))
    >>> round(float(np.exp(net.predict([0])[0, 0])), 1)
    3.0
    """

    name: str
    function: Callable[[Array, Array], Sequence[ArrayLike]]
    _: KW_ONLY
    takes_rows: bool = False
    target_count: int | None = None

    def __post_init__(self) -> None:
        _require_function(self)
        if self.target_count is not None and not self.takes_rows:
            raise InputError(f"the loss {self.name!r} has a target_count, which needs takes_rows=True")

    def _evaluate(self, outputs: Array, targets: Array) -> list[Array]:
        rows, width = outputs.shape
        shapes: dict[str, tuple[int, ...]]
        if self.takes_rows:
            shapes = {"losses": (rows,), "gradients": (rows, width), "Hessians": (rows, width, width)}
        else:
            shapes = dict.fromkeys(("losses", "first derivatives", "second derivatives"), (rows,))
            outputs, targets = outputs[:, 0], targets[:, 0]
        losses, first, second = _checked(self, self.function(outputs, targets), shapes)
        return [losses[:, None], first.reshape(-1, width), second.reshape(-1, width)]


CustomPart: TypeAlias = CustomActivation | CustomLoss


def _require_function(part: CustomPart) -> None:
    if not isinstance(part.name, str) or not callable(part.function):
        raise TypeError(
            f"a {type(part).__name__} takes a name and then a function, not {part.name!r}, {part.function!r}"
        )


def _checked(part: CustomPart, results: object, shapes: dict[str, tuple[int, ...]]) -> list[Array]:
    """The results as float64 arrays of those shapes. One number may stand for all of an element-wise derivative."""
    if not isinstance(results, tuple | list) or len(results) != len(shapes):
        raise InputError(f"the function of {part.name!r} must return the tuple ({', '.join(shapes)})")
    arrays = []
    for result, (what, shape) in zip(results, shapes.items(), strict=True):
        array = numbers(result, f"the {what} of {part.name!r}")
        if array.shape != shape and not (array.ndim == 0 and what.endswith("derivatives")):
            raise InputError(f"the {what} of {part.name!r} must have the shape {shape}, not {array.shape}")
        arrays.append(np.ascontiguousarray(np.broadcast_to(array, shape), np.float64))
    return arrays


def parts_to_load(custom: Sequence[CustomPart]) -> dict[str, list[CustomPart]]:
    """The library's CustomParts."""
    if not isinstance(custom, Sequence) or not all(isinstance(part, CustomPart) for part in custom):
        raise TypeError(f"custom must be a list of CustomActivation and CustomLoss, not {custom!r}")
    return {
        "activations": [part for part in custom if isinstance(part, CustomActivation)],
        "losses": [part for part in custom if isinstance(part, CustomLoss)],
    }
