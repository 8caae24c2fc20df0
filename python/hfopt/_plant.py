from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Vector
from ._core import InputError


@dataclass(frozen=True)
class Plant:
    """A system that you simulate, with a net in its loop.

    At each step the net sees the plant's state, and the plant turns the net's outputs into the next state. The
    net may be a controller, or a part of the system that you do not know, such as its friction. Give the plant
    to a `Dataset`, whose inputs then begin with the state, and whose targets are the states after each step.

    Parameters
    ----------
    states : int
        The number of states.
    advance : callable
        ``advance(step, state, given, controls)`` returns the next state, its derivatives by `state` of shape
        (n_states, n_states), and its derivatives by `controls` of shape (n_states, n_controls). `step` counts
        from 0, `given` holds the step's inputs after the state, and `controls` holds the net's outputs. It is
        called for each step of each sequence, and must depend on nothing but its arguments.
    hidden : int, default=0
        The net does not see this many states, which are the first.

    Examples
    --------
    A controller that takes a state to 0:

    >>> import hfopt
    >>> import numpy as np
    >>> plant = hfopt.Plant(1, lambda step, state, given, controls: (state + controls, [[1]], [[1]]))
    >>> starts = np.linspace(-1, 1, 5).repeat(3).reshape(5, 3, 1)
    >>> net = hfopt.Network(hfopt.mlp([1, 1]))
    >>> summary = hfopt.train(net, hfopt.Dataset(starts, np.zeros((5, 3)), plant=plant), weight_decay=0)
    >>> round(float(net.predict([[0.5]])[0, 0]), 3)
    -0.5
    """

    states: int
    advance: Callable[[int, Vector, Vector, Vector], tuple[ArrayLike, ArrayLike, ArrayLike]]
    hidden: int = 0


def fields_of(plant: Plant) -> dict[str, Any]:
    """Its function returns all three results in one vector."""

    def advance(step: int, state: Vector, given: Vector, controls: Vector) -> Vector:
        shapes = [state.shape, state.shape * 2, state.shape + controls.shape]
        results = [np.asarray(result, np.float64) for result in plant.advance(step, state, given, controls)]
        if (found := [result.shape for result in results]) != shapes:
            raise InputError(f"a plant must return arrays of the shapes {shapes}, not {found}")
        return np.concatenate(results, axis=None)

    return {"states": plant.states, "advance": advance, "hidden": plant.hidden}
