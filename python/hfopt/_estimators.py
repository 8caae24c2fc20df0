"""Model, in scikit-learn's terms."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._architecture import Activation, Loss
from ._arrays import Array, numbers
from ._backend import Backend, Device
from ._help import with_plain_signatures
from ._model import Columns, Model, categorical_names, names_of
from ._options import TrainOptions
from ._results import Fit
from ._table import Column, columns_of, fields_of, is_frame, labels_of, table_of

_DOCSTRING = """{summary}

    The estimator scales the numbers, encodes a frame's text columns as categories and fills in missing inputs,
    so it needs no preprocessing. There is no learning rate, and the weight decay is chosen from the data.

    Parameters
    ----------
    hidden : int or sequence of int, default=(64, 64)
        The widths of the hidden layers, or ``()`` for a linear model.
    activation : str or SoftLif, default="tanh"
        The activation of the hidden layers, such as "tanh", "relu" or "gelu". `Layer` lists all the names.{loss}
    weight_decay : float, default=None
        Half of this number times the sum of the squared parameters is added to the mean loss. By default it is
        tuned to the data during training.
    max_updates : int, default=200
        Stop after this many updates of the weights at the latest. Most fits end sooner.
    max_seconds : float, default=None
        Stop after this many seconds, once the update under way is finished. By default there is no limit.
    validation_fraction : float, default=None
        The fraction of the rows that is kept out of training, to stop early when their loss no longer improves.
        0 trains on all rows. By default it is 0.15, or 0 for fewer than 50 rows. If it is left out and the
        weight decay is tuned, these rows only score the model, and then join the training.
    categorical : str, int, or sequence of str, int or bool, default=()
        The columns whose numbers stand for categories. Give their names, their positions from 0, or a boolean
        for each column. Columns of text, and those with a categorical dtype, are treated so anyway.
    verbatim : str, int, or sequence of str, int or bool, default=()
        The columns in which every different text is a category of its own. In others, letter case is ignored.
    dtype : {{"float32", "float64"}} or numpy dtype, default="float32"
        The type of the arithmetic in training. The fitted model always predicts in float64.
    backend : {{"auto", "cpu", "gpu"}} or Backend, default="auto"
        Where to compute. "auto" uses the GPU if there is one, and otherwise the CPU.
    random_state : int, RandomState instance or None, default=0
        The seed for the initial weights, the validation rows and the batches. With None, each fit differs.
    options : dict, default=None
        Any further keys of `TrainOptions`. It cannot have `weight_decay`, `max_updates`, `max_seconds` or
        `seed`, which the parameters above set.

    Attributes
    ----------{classes}
    model_ : Model
        The fitted model. Its `save` method writes a file that the hfopt command can use.
    fit_ : Fit
        The scores on the training and validation rows, and the history of the run.
    n_iter_ : int
        The number of updates that were made.
    n_features_in_ : int
        The number of columns that X had in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they were all strings.

    Examples
    --------
    >>> import hfopt{example}
    """


@with_plain_signatures
class _Estimator(BaseEstimator):
    def __init__(
        self,
        hidden: int | Sequence[int] = (64, 64),
        *,
        activation: Activation = "tanh",
        weight_decay: float | None = None,
        max_updates: int = 200,
        max_seconds: float | None = None,
        validation_fraction: float | None = None,
        categorical: Columns = (),
        verbatim: Columns = (),
        dtype: DTypeLike = "float32",
        backend: Backend | Device = "auto",
        random_state: int | np.random.RandomState | None = 0,
        options: TrainOptions | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.weight_decay = weight_decay
        self.max_updates = max_updates
        self.max_seconds = max_seconds
        self.validation_fraction = validation_fraction
        self.categorical = categorical
        self.verbatim = verbatim
        self.dtype = dtype
        self.backend = backend
        self.random_state = random_state
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _inputs(self, X: Any, *, reset: bool) -> list[Column]:
        if is_frame(X):
            return columns_of(validate_data(self, X, reset=reset, skip_check_array=True))
        if np.ma.is_masked(X):
            X = numbers(X, "X")
        return columns_of(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))

    def _begin_fit(self, X: Any, y: Any) -> list[Column]:
        # A fit that fails must not leave an earlier model beside the new columns and classes.
        if hasattr(self, "model_"):
            delattr(self, "model_")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs = self._inputs(X, reset=True)
        check_consistent_length(X, y)
        return inputs

    def _fit(self, inputs: list[Column], targets: list[dict[str, Any]], y: Any, loss: Loss) -> Self:
        names = [column.name for column in inputs]
        if any(names):
            for target, name in zip(targets, _target_names(y, len(targets), names), strict=True):
                target["name"] = name
        table = _core.Table([*map(fields_of, inputs), *targets])
        input_names = table.names()[: len(inputs)]
        seed = (
            self.random_state
            if isinstance(self.random_state, Integral)
            else check_random_state(self.random_state).randint(2**31)
        )
        model = Model(
            table,
            targets=range(len(inputs), len(inputs) + len(targets)),
            categorical=categorical_names(self.categorical, input_names, inputs),
            # scikit-learn tells the labels "a" and "A" apart.
            verbatim=[*names_of(self.verbatim, input_names), *([len(inputs)] if loss == "softmax" else [])],
            hidden=self.hidden,
            activation=self.activation,
            loss=loss,
            backend=self.backend,
            dtype=self.dtype,
            seed=int(seed),
        )
        own: TrainOptions = {
            "weight_decay": self.weight_decay,
            "max_updates": self.max_updates,
            "max_seconds": self.max_seconds,
            "seed": int(seed),
        }
        if repeated := sorted(own.keys() & (self.options or {})):
            raise _core.InputError(f"options cannot have {repeated[0]}, which the estimator's own parameters set")

        def keep(outcome: Fit) -> None:
            self.fit_ = outcome
            self.n_iter_ = outcome.summary.updates
            # In float32, a row's last digits would depend on the rows that are predicted with it.
            model._core.widen()
            self.model_ = model._adopt(model._core, model.network.backend)

        model._fit(table, self.validation_fraction, None, own | (self.options or {}), keep)
        return self

    def _answers(self, X: Any, first: int) -> Array:
        """The model's predicted columns, from that position on."""
        check_is_fitted(self)
        answers = self.model_._core.predict(table_of(self._inputs(X, reset=False)))
        return np.column_stack([answers.column(index)[0] for index in range(first, len(answers.names()))])


def _target_names(y: Any, count: int, taken: list[str]) -> list[str]:
    given = labels_of(y) if is_frame(y) else [getattr(y, "name", None)] * count
    used = {name.casefold() for name in taken}
    names = []
    for wanted in given:
        name = wanted if isinstance(wanted, str) and wanted else "target"
        while name.casefold() in used:
            name += "_"
        used.add(name.casefold())
        names.append(name)
    return names


@with_plain_signatures
class HFRegressor(RegressorMixin, _Estimator):
    __module__ = "hfopt"
    __doc__ = _DOCSTRING.format(
        summary="A neural net that predicts one or more quantities, trained by Hessian-free optimization.",
        loss="""
    loss : {"squared", "huber", "absolute"} or Huber, default="squared"
        The loss to minimize. Outliers among the targets affect the others less than they affect "squared".""",
        classes="",
        example="""
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, n_features=5, random_state=0)
    >>> regressor = hfopt.HFRegressor(hidden=16).fit(X[:300], y[:300])
    >>> regressor.score(X[300:], y[300:]) > 0.95
    True""",
    )

    def __init__(
        self,
        hidden: int | Sequence[int] = (64, 64),
        *,
        activation: Activation = "tanh",
        loss: Loss = "squared",
        weight_decay: float | None = None,
        max_updates: int = 200,
        max_seconds: float | None = None,
        validation_fraction: float | None = None,
        categorical: Columns = (),
        verbatim: Columns = (),
        dtype: DTypeLike = "float32",
        backend: Backend | Device = "auto",
        random_state: int | np.random.RandomState | None = 0,
        options: TrainOptions | None = None,
    ) -> None:
        super().__init__(
            hidden,
            activation=activation,
            weight_decay=weight_decay,
            max_updates=max_updates,
            max_seconds=max_seconds,
            validation_fraction=validation_fraction,
            categorical=categorical,
            verbatim=verbatim,
            dtype=dtype,
            backend=backend,
            random_state=random_state,
            options=options,
        )
        self.loss = loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new net to predict y from X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, in which NaN marks a missing value. A frame may also have columns of text.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.

        Returns
        -------
        self : HFRegressor
            The fitted estimator.
        """
        if self.loss in (None, "softmax", "logistic"):
            raise _core.InputError(f"a regressor's loss cannot be {self.loss!r}; for classes, use HFClassifier")
        inputs = self._begin_fit(X, y)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        self._target_shape = targets.shape[1:]
        columns = [{"numbers": column[:, None]} for column in targets.reshape(len(targets), -1).T]
        return self._fit(inputs, columns, y, self.loss)

    def predict(self, X: Any) -> Array:
        """Predict the targets for each row of X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, with the same columns as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, with as many dimensions as y had in `fit`.
        """
        return self._answers(X, 0).reshape(-1, *self._target_shape)


@with_plain_signatures
class HFClassifier(ClassifierMixin, _Estimator):
    __module__ = "hfopt"
    __doc__ = _DOCSTRING.format(
        summary="A neural net that predicts classes, trained by Hessian-free optimization.",
        loss="",
        classes="""
    classes_ : ndarray of shape (n_classes,)
        The class labels, in sorted order.""",
        example="""
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = hfopt.HFClassifier(hidden=8).fit(X[::2], y[::2])
    >>> classifier.score(X[1::2], y[1::2]) > 0.9
    True""",
    )

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new net to predict the classes y from X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, in which NaN marks a missing value. A frame may also have columns of text.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self : HFClassifier
            The fitted estimator.
        """
        inputs = self._begin_fit(X, y)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y", estimator=self)
        check_classification_targets(labels)
        self.classes_, positions = np.unique(labels, return_inverse=True)
        # The model keeps the classes as text, in its alphabetical order.
        words = [str(label) or '""' for label in self.classes_]
        self._places = np.argsort(sorted(range(len(words)), key=words.__getitem__))
        return self._fit(inputs, [{"text": [words[position] for position in positions]}], y, "softmax")

    def predict_proba(self, X: Any) -> Array:
        """Estimate the probability of each class for each row of X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, with the same columns as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, with the classes in the order of `classes_`.
        """
        probabilities = self._answers(X, 1)[:, self._places]
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        """Predict the most probable class for each row of X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, with the same columns as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
