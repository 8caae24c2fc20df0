"""Your own objective, with no network. Its functions get float64 vectors, on the calling thread."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Vector, numbers, vector
from ._backend import Backend, Device, backend_of
from ._options import TrainOptions, split_options
from ._results import DerivativeCheck, Summary, summary_from

Function: TypeAlias = Callable[[Vector], ArrayLike]
Product: TypeAlias = Callable[[Vector, Vector], ArrayLike]


@dataclass(frozen=True)
class LeastSquares:
    """The loss is half the sum of the squared residuals. Give either their Jacobian J, or both products with it."""

    residuals: Function
    jacobian: Function | None = None
    """x -> J, of the shape (residuals, parameters)."""
    _: KW_ONLY
    jacobian_product: Product | None = None
    """(x, v) -> J v"""
    transposed_product: Product | None = None
    """(x, u) -> J' u"""


@dataclass(frozen=True)
class Problem:
    loss: Function
    gradient: Function
    curvature_product: Product
    """(x, v) -> H v, with the Hessian or, better, a positive semidefinite matrix near it."""
    curvature_diagonal: Function | None = None
    """With more than 64 parameters, only this makes scaled damping and a preconditioner possible."""


def _checked(
    function: Callable[..., ArrayLike] | None, name: str, shape: tuple[int, ...]
) -> Callable[..., Vector] | None:
    if function is None:
        return None

    def call(*arguments: Vector) -> Vector:
        result = numbers(function(*arguments), f"what {name} returns")
        if result.shape != shape:
            raise _core.InputError(f"{name} must return the shape {shape}, not {result.shape}")
        return np.ascontiguousarray(result, dtype=np.float64).ravel()

    return call


def _parts_of(problem: LeastSquares | Problem, point: Vector) -> dict[str, Any]:
    n = len(point)
    parts: dict[str, Any] = {}
    shapes: dict[str, tuple[int, ...]]
    if isinstance(problem, LeastSquares):
        m = parts["residual_count"] = len(vector(problem.residuals(point.copy()), "what residuals returns"))
        shapes = {"residuals": (m,), "jacobian": (m, n), "jacobian_product": (m,), "transposed_product": (n,)}
    elif isinstance(problem, Problem):
        shapes = {"loss": (), "gradient": (n,), "curvature_product": (n,), "curvature_diagonal": (n,)}
    else:
        raise TypeError(f"the problem must be a LeastSquares or a Problem, not a {type(problem).__name__}")
    return parts | {name: _checked(getattr(problem, name), name, shape) for name, shape in shapes.items()}


def minimize(
    problem: LeastSquares | Problem,
    start: ArrayLike,
    *,
    backend: Backend | Device = "cpu",
    **options: Unpack[TrainOptions],
) -> tuple[Vector, Summary]:
    """Returns the best point, and the summary. A value that is not finite marks a point to stay away from."""
    point = vector(start, "the start")
    solve = _core.minimize_least_squares if isinstance(problem, LeastSquares) else _core.minimize_problem
    best, summary = solve(backend_of(backend)._core, _parts_of(problem, point), point, *split_options(options, {}))
    return best, summary_from(summary)


def check_derivatives(
    problem: LeastSquares | Problem, point: ArrayLike, *, compares_curvature: bool = True
) -> DerivativeCheck:
    """Compares your derivatives with finite differences. A curvature that only approximates them needs the option."""
    at = vector(point, "the point")
    check = _core.check_least_squares if isinstance(problem, LeastSquares) else _core.check_problem
    return DerivativeCheck(*check(_parts_of(problem, at), at, compares_curvature))
