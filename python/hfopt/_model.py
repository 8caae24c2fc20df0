from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from os import PathLike
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._architecture import Activation, Cell, Loss
from ._arrays import Array, dtype_name
from ._backend import Backend, Device, backend_of
from ._network import Network, Path
from ._options import Initialization, TrainOptions, split_options
from ._results import Fit, Metrics, fit_from
from ._table import Column, arrays_of, columns_of, table_of

Table: TypeAlias = Any
"""A data frame, a dict of columns, an array of two dimensions, or the path of any file that the command reads."""
Columns: TypeAlias = str | int | Sequence[str | int] | None
"""Names, positions from 0, or a boolean for each column."""


def names_of(columns: Columns, names: Sequence[str], labels: Sequence[object] = ()) -> list[str]:
    """`labels` are a frame's own, which may be numbers."""
    if columns is None:
        return []
    chosen = list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    if any(isinstance(column, bool | np.bool_) for column in chosen):
        if len(chosen) != len(names):
            raise _core.InputError(f"the mask {columns} must have a boolean for each of the {len(names)} columns")
        return list(compress(names, chosen))
    for position, label in enumerate(labels):
        if not isinstance(label, str) and label in chosen and label != position:
            raise _core.InputError(f"{label} may mean a position or the column so labelled; give the columns names")
    try:
        return [column if isinstance(column, str) else names[column] for column in chosen]
    except IndexError:
        raise _core.InputError(f"{columns} names a position beyond the {len(names)} columns") from None


def categorical_names(chosen: Columns, names: Sequence[str], columns: Sequence[Column]) -> list[str]:
    """Those that are chosen, and those whose type says so."""
    marked = compress(names, (column.is_categorical for column in columns))
    return list(dict.fromkeys([*names_of(chosen, names, [column.label for column in columns]), *marked]))


class Model:
    """What the hfopt command trains: a net, with what turns raw columns into its inputs and its outputs into answers.

    It is made untrained, to suit a table. The default target is the last column. A `cell`, a `sequence` column or a
    `horizon` makes it recurrent, with the rows as steps in time. In the `verbatim` columns every different text is a
    category of its own, whatever its letter case. The `encoding` of a file, such as "windows-1252", also holds for
    later files, unless they are given another.
    """

    _encoding = "UTF-8"

    def __init__(
        self,
        table: Table,
        *,
        targets: Columns = (),
        ignore: Columns = (),
        categorical: Columns = (),
        verbatim: Columns = (),
        encoding: str = "UTF-8",
        hidden: int | Sequence[int] | None = None,
        activation: Activation = "tanh",
        loss: Loss | None = None,
        cell: Cell | None = None,
        sequence: str | None = None,
        horizon: int = 0,
        warm_up: int | None = None,
        backend: Backend | Device = "auto",
        dtype: DTypeLike = "float32",
        seed: int = 0,
        initialization: Initialization | None = None,
    ) -> None:
        self._encoding = encoding
        columns: list[Column] = []
        if isinstance(table, str | PathLike):
            table = _core.read_table(table, encoding)
        elif not isinstance(table, _core.Table):
            columns = columns_of(table)
            table = table_of(columns)
        names, labels = table.names(), [column.label for column in columns]
        options = {
            "targets": names_of(targets, names, labels),
            "ignore": names_of(ignore, names, labels),
            "categorical": categorical_names(categorical, names, columns),
            "verbatim": names_of(verbatim, names, labels),
            "hidden": 0 if isinstance(hidden, Sequence) and not hidden else hidden,
            "activation": activation,
            "loss": loss,
            "cell": cell,
            "sequence": sequence,
            "horizon": horizon,
            "warm_up": warm_up,
            "network": {"dtype": dtype_name(dtype), "seed": seed, "initialization": initialization},
        }
        backend = backend_of(backend)
        self._adopt(_core.Model(backend._core, table, options), backend)

    def _adopt(self, core: _core.Model, backend: Backend) -> Self:
        self._core = core
        self._network = Network.__new__(Network)._adopt(core.network(), backend)
        return self

    @classmethod
    def load(cls, path: Path, *, backend: Backend | Device = "auto") -> Self:
        backend = backend_of(backend)
        return cls.__new__(cls)._adopt(_core.Model.load(backend._core, path), backend)

    def save(self, path: Path) -> None:
        self._core.save(path)

    @property
    def network(self) -> Network:
        """The model's own, which works on standardised numbers."""
        return self._network

    def fit(
        self,
        table: Table,
        *,
        validation_fraction: float | None = None,
        window: int | None = None,
        encoding: str | None = None,
        **options: Unpack[TrainOptions],
    ) -> Fit:
        """Trains from the present weights, and can be interrupted as `train` can."""
        outcomes: list[Fit] = []
        self._fit(self._read(table, encoding), validation_fraction, window, options, outcomes.append)
        return outcomes[0]

    def _fit(
        self,
        table: _core.Table,
        validation_fraction: float | None,
        window: int | None,
        options: TrainOptions,
        keep: Callable[[Fit], None],
    ) -> None:
        """`keep` gets the Fit before Ctrl-C, or the callback's exception, is raised."""
        training, callback = split_options(options, self._network._places)
        fields = {"validation_fraction": validation_fraction, "window": window, "training": training}
        self._core.fit(table, fields, callback, lambda outcome: keep(fit_from(outcome)))

    def predict(self, table: Table, *, encoding: str | None = None) -> dict[str, Array]:
        """The predicted columns, in the targets' own units or classes, and then each class's probability."""
        return arrays_of(self._core.predict(self._read(table, encoding)))

    def evaluate(self, table: Table, *, encoding: str | None = None) -> Metrics:
        return Metrics(**self._core.evaluate(self._read(table, encoding)))

    def _read(self, table: Table, encoding: str | None) -> _core.Table:
        if isinstance(table, str | PathLike):
            return self._core.read_table(table, encoding or self._encoding)
        return table if isinstance(table, _core.Table) else table_of(columns_of(table))

    def __repr__(self) -> str:
        return self._core.describe().rstrip()

    def __getstate__(self) -> tuple[Backend, bytes]:
        return self._network.backend, self._core.to_bytes()

    def __setstate__(self, state: tuple[Backend, bytes]) -> None:
        backend, file = state
        self._adopt(_core.Model.from_bytes(backend._core, file), backend)
