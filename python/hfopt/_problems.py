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
    """A nonlinear least-squares problem for `minimize`.

    The loss is half the sum of the squared residuals. Give either `jacobian`, or both `jacobian_product` and
    `transposed_product`. The functions receive float64 vectors, and run on the calling thread.

    Parameters
    ----------
    residuals : callable
        ``residuals(x)`` returns the vector of residuals at the parameters x.
    jacobian : callable, default=None
        ``jacobian(x)`` returns the Jacobian J of the residuals, of shape (n_residuals, n_parameters).
    jacobian_product : callable, default=None
        ``jacobian_product(x, v)`` returns ``J @ v``, of shape (n_residuals,).
    transposed_product : callable, default=None
        ``transposed_product(x, u)`` returns ``J.T @ u``, of shape (n_parameters,).

    Examples
    --------
    >>> import hfopt
    >>> root = hfopt.LeastSquares(residuals=lambda x: x**2 - 2, jacobian=lambda x: [2 * x])
    >>> hfopt.minimize(root, [1.0])[0].round(4)
    array([1.4142])
    """

    residuals: Function
    jacobian: Function | None = None
    _: KW_ONLY
    jacobian_product: Product | None = None
    transposed_product: Product | None = None


@dataclass(frozen=True)
class Problem:
    """A smooth loss of any form for `minimize`, with its derivatives.

    The functions receive float64 vectors, and run on the calling thread. If the loss is a sum of squares,
    `LeastSquares` needs less from you.

    Parameters
    ----------
    loss : callable
        ``loss(x)`` returns the loss at the parameters x, as one number.
    gradient : callable
        ``gradient(x)`` returns the gradient of the loss, of shape (n_parameters,).
    curvature_product : callable
        ``curvature_product(x, v)`` returns ``H @ v``, where H is the Hessian at x or, better, a positive
        semidefinite approximation of it.
    curvature_diagonal : callable, default=None
        ``curvature_diagonal(x)`` returns the diagonal of H. A problem with more than 64 parameters gets scaled
        damping and a preconditioner only if it has this function.

    Examples
    --------
    >>> import hfopt
    >>> import numpy as np
    >>> problem = hfopt.Problem(
    ...     loss=lambda x: np.sum(np.exp(x) - 2 * x),
    ...     gradient=lambda x: np.exp(x) - 2,
    ...     curvature_product=lambda x, v: np.exp(x) * v,
    ... )
    >>> hfopt.minimize(problem, [0.0, 1.0])[0].round(3)
    array([0.693, 0.693])
    """

    loss: Function
    gradient: Function
    curvature_product: Product
    curvature_diagonal: Function | None = None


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
    """Minimize your own objective, with the optimizer that trains the nets.

    It computes in float64. Where your functions return a value that is not finite, it rejects the step and
    tries a shorter one.

    Parameters
    ----------
    problem : LeastSquares or Problem
        The objective and its derivatives.
    start : array-like of shape (n_parameters,)
        The point to start from. It is not changed.
    backend : {"cpu", "gpu", "auto"} or Backend, default="cpu"
        Where the linear algebra runs. A GPU pays only for a large Jacobian.
    **options
        Any of the keys of `TrainOptions`. Those about cases, sequences and validation have no effect, and
        there is no weight decay unless you give one.

    Returns
    -------
    best : ndarray of shape (n_parameters,)
        The best point that was found.
    summary : Summary
        The outcome of the run. Check its `stop`, since a hard problem can need more than the default 200
        updates.

    Examples
    --------
    Fit the curve ``a * exp(-b * t)`` to measurements:

    >>> import hfopt
    >>> import numpy as np
    >>> t = np.linspace(0, 4, 30)
    >>> measured = 3 * np.exp(-0.7 * t)
    >>> problem = hfopt.LeastSquares(
    ...     residuals=lambda p: p[0] * np.exp(-p[1] * t) - measured,
    ...     jacobian=lambda p: np.column_stack([np.exp(-p[1] * t), -p[0] * t * np.exp(-p[1] * t)]),
    ... )
    >>> best, summary = hfopt.minimize(problem, [1, 1])
    >>> best.round(3)
    array([3. , 0.7])
    """
    point = vector(start, "the start")
    solve = _core.minimize_least_squares if isinstance(problem, LeastSquares) else _core.minimize_problem
    best, summary = solve(backend_of(backend)._core, _parts_of(problem, point), point, *split_options(options, {}))
    return best, summary_from(summary)


def check_derivatives(
    problem: LeastSquares | Problem, point: ArrayLike, *, compares_curvature: bool = True
) -> DerivativeCheck:
    """Compare the derivatives of your objective with finite differences.

    Run it once for each new objective, since a wrong derivative may only make `minimize` slow.

    Parameters
    ----------
    problem : LeastSquares or Problem
        The objective and its derivatives.
    point : array-like of shape (n_parameters,)
        The point at which to compare them.
    compares_curvature : bool, default=True
        Whether the curvature is compared too. Pass False if yours only approximates the Hessian.

    Returns
    -------
    DerivativeCheck
        Whether the check passed, and a table of the errors.

    Examples
    --------
    >>> import hfopt
    >>> wrong = hfopt.LeastSquares(residuals=lambda x: x**2, jacobian=lambda x: [3 * x])
    >>> hfopt.check_derivatives(wrong, [1.0]).passed
    False
    """
    at = vector(point, "the point")
    check = _core.check_least_squares if isinstance(problem, LeastSquares) else _core.check_problem
    return DerivativeCheck(*check(_parts_of(problem, at), at, compares_curvature))
