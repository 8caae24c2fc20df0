from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from os import PathLike
from typing import Any, Literal, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._architecture import Activation, Cell, Loss
from ._arrays import Array, dtype_name
from ._backend import Backend, Device, backend_of
from ._custom import CustomPart, parts_to_load
from ._network import Network, Path
from ._options import Initialization, TrainOptions, split_options
from ._results import Fit, Metrics, fit_from, metrics_from
from ._table import Column, arrays_of, columns_of, series_columns_of, table_of

Table: TypeAlias = Any
"""A data frame, a dict of columns, an array of two dimensions, or the path of any file that the command reads."""
Columns: TypeAlias = str | int | Sequence[str | int] | None
"""Names, positions from 0, or a boolean for each column."""
ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None
"""A weight for each class that it names, or "balanced"."""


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
    """A net together with the preprocessing of a table's columns, as the hfopt command trains it.

    A Model scales numbers, encodes categories, fills in missing inputs, and answers in the targets' own units
    or classes. The constructor chooses all of that to suit a table, and `fit` then trains the net. A `cell`, a
    `sequence` or a `horizon` makes the net recurrent, and the rows are then steps in time.

    Where columns are asked for, give a name or a position from 0, a sequence of those, or a sequence with a
    boolean for each column. Later tables are matched by the names of their columns, or by position if either
    table has no names.

    Parameters
    ----------
    table : data frame, dict of columns, array-like of two dimensions, or path
        The training table. A frame may be one of pandas, Polars or Arrow. A path may name any file that the
        hfopt command reads, such as CSV, .npy or .npz. A recurrent model also takes a lone series, and a
        pandas index of times as a column.
    targets : columns, default=()
        The columns to predict. By default it is the last column.
    ignore : columns, default=()
        Columns to use neither as inputs nor as targets.
    categorical : columns, default=()
        Columns to treat as categories or classes, even if they hold numbers or dates. Columns of text, and
        those with a categorical dtype, are treated so anyway.
    verbatim : columns, default=()
        Columns in which every different text is a category of its own. In other columns, letter case is
        ignored.
    literal : columns, default=()
        Columns in which every number counts as it is. In other columns, a number that lies far from all the
        others, such as the code -9999, is taken as missing.
    weights : str or int, default=None
        A column that says how much each row counts, with numbers of 0 or more. By default all count equally.
    class_weight : dict or "balanced", default=None
        For a classifier, how much the rows of each class count in training. With "balanced", a rare class
        counts as much as a common one.
    encoding : str, default="UTF-8"
        The character encoding of a text file, such as "windows-1252". It is also the default for the files
        that this object reads later.
    hidden : int or sequence of int, default=None
        The widths of the hidden layers, or ``()`` for a linear model. If this, `activation` and
        `initialization` are all left out, the first `fit` tries several nets and averages the best. Otherwise
        the default is (64, 64), or 32 for a recurrent net.
    activation : str, SoftLif or CustomActivation, default=None
        The activation of the hidden layers; `Layer` lists the names. It is "tanh" unless the fit chooses the net.
    loss : {"squared", "absolute", "huber", "softmax", "logistic"}, Huber or CustomLoss, default=None
        The loss to minimize. By default the model is a classifier if the target is text, or whole numbers that
        behave like labels, and otherwise it has the squared loss.
    cell : {"auto", "elman", "leaky", "gru", "lstm", "none"}, default=None
        The kind of recurrent layer. With "auto", the first `fit` tries several nets and keeps the best, which may
        read the targets of the warm-up to find its state. By default a forecast chooses its net too, unless
        another option describes it. Otherwise it is "gru" if there is a `sequence` or a `horizon`.
    sequence : str, default=None
        The name of a column that splits the table into sequences: rows with the same value in it form one
        sequence. By default a recurrent model takes the whole table as one series.
    horizon : int, default=0
        If this is above 0, the model forecasts. At each row it predicts this many further values of the
        targets, from all rows so far.
    warm_up : int, default=None
        The number of steps at the start of each sequence and training window that are not scored. By default
        it is a twentieth of the series but at most 50, for a forecast at least its season, or 0 for sequences of
        up to 1000 rows.
    integrates : bool, default=None
        Whether the targets are running sums, such as positions, so that the net learns their changes. By default
        the data decides if the cell is "auto", and otherwise they are not.
    backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
        Where to compute. "auto" uses the GPU if there is one, and otherwise the CPU.
    dtype : {"float32", "float64"} or numpy dtype, default="float32"
        The type of the weights and of the arithmetic.
    seed : int, default=0
        The random seed for the initial weights.
    initialization : dict, default=None
        How the initial weights are drawn; see `Initialization`.

    Examples
    --------
    >>> import hfopt
    >>> table = {"weight": [3, 4, 5, 500, 600, 700], "animal": ["cat", "cat", "cat", "cow", "cow", "cow"]}
    >>> model = hfopt.Model(table, targets="animal", hidden=4)
    >>> model.fit(table).train.accuracy
    1.0
    >>> model.save("animals.safetensors")
    >>> hfopt.Model.load("animals.safetensors").predict({"weight": [4, 650]})["animal"].tolist()
    ['cat', 'cow']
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
        literal: Columns = (),
        weights: str | int | None = None,
        class_weight: ClassWeight = None,
        encoding: str = "UTF-8",
        hidden: int | Sequence[int] | None = None,
        activation: Activation | None = None,
        loss: Loss | None = None,
        cell: Cell | Literal["auto"] | None = None,
        sequence: str | None = None,
        horizon: int = 0,
        warm_up: int | None = None,
        integrates: bool | None = None,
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
            is_recurrent = cell not in (None, "none") or sequence is not None or horizon > 0
            columns = (series_columns_of if is_recurrent else columns_of)(table)
            table = table_of(columns)
        # The user's positions do not count a frame's index.
        first = sum(column.is_index for column in columns)
        names, columns = table.names()[first:], columns[first:]
        labels = [column.label for column in columns]
        if isinstance(class_weight, str) and class_weight != "balanced":
            raise _core.InputError(f'class_weight must be a dict or "balanced", not {class_weight!r}')
        of_class = class_weight.items() if isinstance(class_weight, Mapping) else []
        options = {
            "targets": names_of(targets, names, labels),
            "ignore": names_of(ignore, names, labels),
            "categorical": categorical_names(categorical, names, columns),
            "verbatim": names_of(verbatim, names, labels),
            "literal": names_of(literal, names, labels),
            "weights": None if weights is None else names_of(weights, names, labels)[0],
            "class_weights": [{"name": str(label), "weight": weight} for label, weight in of_class],
            "balances_classes": class_weight == "balanced",
            "hidden": 0 if isinstance(hidden, Sequence) and not hidden else hidden,
            "activation": activation,
            "loss": loss,
            "cell": cell,
            "sequence": sequence,
            "horizon": horizon,
            "warm_up": warm_up,
            "integrates": integrates,
            "network": {"dtype": dtype_name(dtype), "seed": seed, "initialization": initialization},
        }
        backend = backend_of(backend)
        self._adopt(_core.Model(backend._core, table, options), backend)

    @property
    def unknowns(self) -> dict[str, float]:
        """The unknown constants of a solution of equations, as they were found."""
        return {each["name"]: each["value"] for each in self._core.unknowns()}

    def _adopt(self, core: _core.Model, backend: Backend) -> Self:
        self._core = core
        self._network = Network.__new__(Network)._adopt(core.network(), backend)
        return self

    @classmethod
    def load(cls, path: Path, *, backend: Backend | Device = "auto", custom: Sequence[CustomPart] = ()) -> Self:
        """Read a model from a file that `save` or the hfopt command wrote.

        Parameters
        ----------
        path : str or path-like
            The file.
        backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
            Where the model will compute. It need not be where the model was trained.
        custom : sequence of CustomActivation or CustomLoss, default=()
            Your own functions that the model uses, of which the file holds only the names.

        Returns
        -------
        Model
            The model.
        """
        backend = backend_of(backend)
        return cls.__new__(cls)._adopt(_core.Model.load(backend._core, path, parts_to_load(custom)), backend)

    def save(self, path: Path) -> None:
        """Write the model to a safetensors file, which `load` and the hfopt command can read.

        Parameters
        ----------
        path : str or path-like
            The file. If writing fails, an earlier file at this path is left whole.
        """
        self._core.save(path)

    @property
    def network(self) -> Network:
        """The Network inside the model, not a copy. It takes and gives standardised numbers."""
        # A fit that chooses the net changes its layers.
        return self._network._adopt(self._core.network(), self._network.backend)

    @property
    def warm_up(self) -> int:
        """The steps at the start of each sequence that only set a recurrent model's state. You can change it."""
        return self._core.warm_up()

    @warm_up.setter
    def warm_up(self, steps: int) -> None:
        self._core.set_warm_up(steps)

    def fit(
        self,
        table: Table,
        *,
        validation_fraction: float | None = None,
        window: int | None = None,
        encoding: str | None = None,
        **options: Unpack[TrainOptions],
    ) -> Fit:
        """Train the model on a table, starting from its present weights unless it chooses the net.

        Ctrl-C ends the run after the update under way, and is raised once the model holds its best weights.

        Parameters
        ----------
        table : data frame, dict of columns, array-like of two dimensions, or path
            The rows to learn from, with their targets.
        validation_fraction : float, default=None
            The fraction of the rows that is kept out of training, to stop early when their loss no longer
            improves. 0 trains on all rows. By default, rows are only held out to compare and score nets, and
            then join the training. If the weight decay is not tuned, the default is 0.15, or 0 for fewer than 50
            rows. A recurrent model holds out its last rows or sequences, and any other a random sample.
        window : int, default=None
            For a recurrent model, cut the sequences into windows of this many scored steps, which train side
            by side. 0 keeps each sequence whole. By default it is 0 if no sequence has more than 1000 rows or
            if few rows have a target, and otherwise 200, or four times the warm-up if that is more.
        encoding : str, default=None
            The character encoding of a text file. By default it is the one given to the constructor, or UTF-8.
        **options
            Any of the keys of `TrainOptions`, such as `max_updates`, `weight_decay` or `callback`.

        Returns
        -------
        Fit
            The scores on the training and validation rows, and the summary of the run.
        """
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
        try:
            self._core.fit(table, fields, callback, lambda outcome: keep(fit_from(outcome)))
        finally:
            self._network = self.network

    def predict(
        self,
        table: Table,
        *,
        interval: float | None = None,
        return_std: bool = False,
        future: bool = False,
        derivatives: str | Sequence[str] = (),
        encoding: str | None = None,
    ) -> dict[str, Array]:
        """Predict the targets for each row of a table.

        Parameters
        ----------
        table : data frame, dict of columns, array-like of two dimensions, or path
            The rows. They need not have the target columns, unless the model forecasts.
        interval : float, default=None
            Add the columns "TARGET.low" and "TARGET.high", between which this share of the true values should
            lie, such as 0.9. Error bars are for forecasts, and for feed-forward models of quantities.
        return_std : bool, default=False
            Add the column "TARGET.std", the standard deviation of the prediction's error.
        future : bool, default=False
            For a forecast, answer with a row for each step after the end of each sequence. It has the sequence,
            the step's time or else its number "ahead", and each target with its interval, 0.9 by default.
        derivatives : str or sequence of str, default=()
            For a solution of equations, add a column for each of these expressions, such as "u_x" or "laplacian(u)".
        encoding : str, default=None
            The character encoding of a text file. By default it is the one given to the constructor, or UTF-8.

        Returns
        -------
        dict of str to ndarray
            The predicted columns, in the targets' own units or classes. A classifier adds the probability of
            each class, as "p(TARGET=CLASS)". A forecast has the columns "TARGET+1", "TARGET+2" and so on, so
            its last row looks beyond the end of the table.
        """
        options = {"interval": interval, "has_deviation": return_std, "is_future": future, "derivatives": derivatives}
        return arrays_of(self._core.predict(self._read(table, encoding), options))

    @property
    def inputs(self) -> list[str]:
        """The names of the input columns, in the order that `jacobian` and an exported model have them."""
        return [each["name"] for each in self._core.inputs()]

    @property
    def outputs(self) -> list[str]:
        """The names of the predicted quantities or, for a classifier, of its probabilities, as `predict` has them."""
        return list(self._core.outputs())

    @property
    def categories(self) -> dict[str, dict[str, float]]:
        """For each input that holds categories, the number that stands for each in an exported model."""
        return {
            each["name"]: {category["name"]: category["value"] for category in each["categories"]}
            for each in self._core.inputs()
            if each["categories"]
        }

    def jacobian(self, table: Table, *, encoding: str | None = None) -> Array:
        """Compute the derivatives of the predictions by the inputs, in the table's own units.

        Derivatives by a category or a missing cell are 0, and a date counts in days. A recurrent model gives
        those of each step's outputs by that same step's inputs. A forecast has none.

        Parameters
        ----------
        table : data frame, dict of columns, array-like of two dimensions, or path
            The rows, as for `predict`.
        encoding : str, default=None
            The character encoding of a text file. By default it is the one given to the constructor, or UTF-8.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, n_inputs)
            A matrix for each row, in the order of `outputs` and `inputs`.

        Examples
        --------
        >>> import hfopt
        >>> table = {"hours": range(20), "cost": range(50, 650, 30)}
        >>> model = hfopt.Model(table, hidden=(), loss="squared")
        >>> fit = model.fit(table)
        >>> model.jacobian({"hours": [5]}).round().tolist()
        [[[30.0]]]
        """
        rows = self._read(table, encoding)
        stack, outputs = self._core.jacobian(rows), len(self.outputs)
        matrices = stack.reshape(len(stack) // outputs, outputs, stack.shape[1])
        return np.insert(matrices, np.array(rows.empty_rows(), dtype=int), np.nan, axis=0)

    def to_c(self, prefix: str = "hfopt") -> str:
        """Write the model as one C99 file that needs only math.h, as ``hfopt export --c`` does.

        The file has the prediction from raw inputs, its Jacobian and, for a recurrent model, a step with
        explicit state. Its first lines describe them.

        Parameters
        ----------
        prefix : str, default="hfopt"
            What every name in the file begins with, as in ``hfopt_predict``.

        Returns
        -------
        str
            The text of the file.

        Raises
        ------
        InputError
            If the model forecasts.
        """
        return self._core.to_c(prefix)

    def evaluate(self, table: Table, *, encoding: str | None = None) -> Metrics:
        """Score the model's predictions on a table.

        Parameters
        ----------
        table : data frame, dict of columns, array-like of two dimensions, or path
            The rows to score, with their targets.
        encoding : str, default=None
            The character encoding of a text file. By default it is the one given to the constructor, or UTF-8.

        Returns
        -------
        Metrics
            The loss, and the root-mean-square error or, for a classifier, the accuracy.
        """
        return metrics_from(self._core.evaluate(self._read(table, encoding)))

    def _read(self, table: Table, encoding: str | None) -> _core.Table:
        if isinstance(table, str | PathLike):
            return self._core.read_table(table, encoding or self._encoding)
        if isinstance(table, _core.Table):
            return table
        is_recurrent = any(layer.cell != "none" for layer in self.network.architecture.layers)
        return table_of((series_columns_of if is_recurrent else columns_of)(table))

    def __repr__(self) -> str:
        return self._core.describe().rstrip()

    def __getstate__(self) -> tuple[Any, ...]:
        return self._network.backend, self._core.to_bytes(), {"_encoding": self._encoding}, *self._network._custom

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        backend, file = state[:2]  # A pickle of version 0.1 has only these.
        self.__dict__.update(*state[2:3])
        self._adopt(_core.Model.from_bytes(backend._core, file, parts_to_load(state[3:])), backend)
