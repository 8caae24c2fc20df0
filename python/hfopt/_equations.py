from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeAlias

from . import _core
from ._architecture import Activation
from ._arrays import Array
from ._backend import Backend, Device, backend_of
from ._model import Model
from ._network import Path
from ._options import split_options
from ._problems import LeastSquares
from ._results import Summary, Update, summary_from
from ._table import columns_of, table_of

Equations: TypeAlias = Path | Mapping[str, Any]
"""The path of a TOML file, or a dict with the same keys."""


@dataclass(frozen=True)
class ConditionResidual:
    """How well one condition holds, on points that the net was not trained on.

    Attributes
    ----------
    equation : str
        The condition's equation.
    place : str
        Where it holds, such as "inside".
    rms : float
        The root mean square of the difference between its two sides.
    relative : float
        The same, divided by the size of its terms.
    is_on_fresh_points : bool
        False if the condition has too few points to spare any. The figures are then those of its own points.
    is_met : bool
        Whether the relative residual is at most 0.001 or, for measurements, 0.1.
    may_be_noise : bool
        Whether it is a table that the solution misses. Only you can tell whether `rms` is the noise of its numbers.
    """

    equation: str
    place: str
    rms: float
    relative: float
    is_on_fresh_points: bool
    is_met: bool
    may_be_noise: bool


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of `solve`.

    Attributes
    ----------
    model : Model
        It predicts the fields and their derivatives, and can be saved.
    is_solved : bool
        Whether every condition is met. If not, do not rely on the model.
    conditions : tuple of ConditionResidual
        How well each condition holds.
    unknowns : dict of str to float
        The unknown constants, as they were found.
    summary : Summary
        The course of the run.
    save_report : callable
        Takes a path, and writes an HTML page there that draws the fields and the residuals.
    """

    model: Model
    is_solved: bool
    conditions: tuple[ConditionResidual, ...]
    unknowns: dict[str, float]
    summary: Summary
    save_report: Callable[[Path], None]


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def _with_defaults(given: object, defaults: dict[str, Any], what: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{what} must be a dict, not {given!r}")
    if wrong := [key for key in given if key not in defaults]:
        raise _core.InputError(f"{what} can have the keys {', '.join(defaults)}, but not {wrong[0]!r}")
    return defaults | dict(given)


def _named_texts(entries: Mapping[str, Any], count: int | None = None) -> list[tuple[str, list[str]]]:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else repr(float(value))

    named = [(name, [text(value) for value in _listed(values)]) for name, values in entries.items()]
    for name, texts in named:
        if count is not None and len(texts) != count:
            raise _core.InputError(f"{name!r} needs {'a low and a high end' if count == 2 else 'one value'}")
    return named


def _condition(given: object) -> tuple[str, object, _core.Table | None, str]:
    parts = _with_defaults(given, {"equation": "", "at": {}, "points": None, "where": ""}, "a condition")
    points = parts["points"]
    if isinstance(points, str | PathLike):
        points = _core.read_table(points, "UTF-8")
    elif isinstance(points, Mapping):
        points = table_of(columns_of({name: _listed(column) for name, column in points.items()}))
    elif points is not None:
        points = table_of(columns_of(points))
    return parts["equation"], _named_texts(parts["at"]), points, parts["where"]


def _parsed(equations: Equations) -> _core.Equations:
    if isinstance(equations, str | PathLike):
        return _core.Equations.read(equations)
    lists: dict[str, Any] = {"fields": [], "periodic": [], "condition": []}
    parts = _with_defaults(
        equations, lists | {"inside": "", "domain": {}, "constants": {}, "unknowns": {}}, "equations"
    )
    parts |= {key: _listed(parts[key]) for key in lists}
    parts |= {key: _named_texts(parts[key], count) for key, count in (("domain", 2), ("constants", 1), ("unknowns", 1))}
    return _core.Equations(parts | {"condition": [_condition(each) for each in parts["condition"]]})


def solve(
    equations: Equations,
    *,
    backend: Backend | Device = "auto",
    tolerance: float | None = None,
    max_updates: int | None = None,
    max_seconds: float | None = None,
    seed: int = 0,
    hidden: Sequence[int] | None = None,
    activation: Activation | None = None,
    points: int | None = None,
    resume: Model | None = None,
    callback: Callable[[Update], bool | None] | None = None,
) -> Solution:
    """Train a net to solve differential equations, and find any unknowns in them.

    After Ctrl-C, or an exception in the callback, the exception's attribute `solution` has the best solution so far.

    Parameters
    ----------
    equations : path or dict
        A TOML file as `hfopt solve` takes it, or a dict with the same keys: "fields", "domain", "condition", and
        optionally "periodic", "inside", "constants" and "unknowns". A condition's "points" may be a data frame.
    backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
        Where to compute.
    tolerance : float, default=None
        Stop once the relative residuals on fresh points are this small. By default it is from 1e-8 for the smallest
        net to 1e-4 for large ones or, if you give a limit on the updates or the seconds, 0.
    max_updates : int, default=None
        Stop after this many updates at the latest. By default it is 1000, unless you limit the seconds.
    max_seconds : float, default=None
        Stop after this long.
    seed : int, default=0
        The random seed for the first weights and the points.
    hidden : sequence of int, default=None
        The widths of the hidden layers. By default a small net grows as needed.
    activation : str, default=None
        The hidden units, which must be smooth. By default a short trial chooses "sine" or "tanh".
    points : int, default=None
        The number of points at which the conditions are imposed, beside those of tables. By default it follows from
        the size of the net.
    resume : Model, default=None
        The model of an earlier call with the same equations and options, whose run then goes on.
    callback : callable, default=None
        It gets an `Update` after each update, and may return True to stop.

    Returns
    -------
    Solution
        The model, and how well each condition holds.

    Examples
    --------
    >>> import hfopt
    >>> decay = {
    ...     "fields": ["u"],
    ...     "domain": {"t": [0, 2]},
    ...     "condition": [{"equation": "u' = -u"}, {"equation": "u = 1", "at": {"t": 0}}],
    ... }
    >>> answers = hfopt.solve(decay).model.predict({"t": [1.0]}, derivatives=["u'"])
    >>> answers["u"].round(6), answers["u'"].round(6)
    (array([0.367879]), array([-0.367879]))
    """
    backend, parsed, kept = backend_of(backend), _parsed(equations), list[Solution]()

    def keep(core: _core.Solution) -> None:
        model = Model.__new__(Model)._adopt(core.model(), backend)
        conditions = tuple(ConditionResidual(**each) for each in core.conditions())
        is_solved, summary = all(each.is_met for each in conditions), summary_from(core.summary())
        kept.append(
            Solution(model, is_solved, conditions, model.unknowns, summary, lambda path: core.save_report(parsed, path))
        )

    limits = {"tolerance": tolerance, "max_updates": max_updates, "max_seconds": max_seconds}
    options = limits | {"seed": seed, "hidden": hidden, "activation": activation, "points": points}
    _, should_stop = split_options({"callback": callback}, {})
    try:
        _core.solve(backend._core, parsed, options, resume._core if resume else None, should_stop, keep)
    except BaseException as error:
        if kept:
            error.__dict__["solution"] = kept[0]
        raise
    return kept[0]


def collocate(
    equations: Equations,
    *,
    backend: Backend | Device = "auto",
    hidden: Sequence[int] | None = None,
    activation: Activation | None = None,
) -> tuple[Model, LeastSquares, Array]:
    """State the first net of a solve as a least-squares problem, for example for `check_derivatives`.

    Parameters
    ----------
    equations : path or dict
        As `solve` takes them.
    backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
        Where to compute.
    hidden : sequence of int, default=None
        The widths of the hidden layers.
    activation : str, default=None
        The hidden units.

    Returns
    -------
    tuple of Model, LeastSquares and ndarray
        The untrained model, its residuals at the first points, and its parameters. Those are the net's flat vector,
        and then each unknown constant's change from its first guess, over the size of that guess.
    """
    backend = backend_of(backend)
    first = _core.Collocation(backend._core, _parsed(equations), {"hidden": hidden, "activation": activation})
    problem = LeastSquares(
        first.residuals, jacobian_product=first.jacobian_product, transposed_product=first.transposed_product
    )
    return Model.__new__(Model)._adopt(first.model(), backend), problem, first.parameters()
