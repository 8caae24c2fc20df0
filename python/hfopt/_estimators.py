"""Model, in scikit-learn's terms."""

from collections.abc import Mapping, Sequence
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
from ._model import ClassWeight, Columns, Model, categorical_names, names_of
from ._options import TrainOptions
from ._results import Fit
from ._table import Column, columns_of, fields_of, is_frame, labels_of, table_of
from ._tensors import on_host

_DOCSTRING = """{summary}

    The estimator scales the numbers, encodes a frame's text columns as categories and fills in missing inputs,
    so it needs no preprocessing. There is no learning rate, and the net and its weight decay are chosen from
    the data.

    Parameters
    ----------
    hidden : int or sequence of int, default=None
        The widths of the hidden layers, or ``()`` for a linear model. By default the fit tries several nets and
        averages the best. If you give an `activation` or a `weight_decay`, the default is (64, 64).
    activation : str, SoftLif or CustomActivation, default=None
        The activation of the hidden layers, such as "tanh", "relu" or "gelu". `Layer` lists all the names. It is
        "tanh" unless the fit chooses the net.{loss}
    weight_decay : float, default=None
        Half of this number times the sum of the squared parameters is added to the mean loss. By default it is
        tuned to the data during training.
    max_updates : int, default=None
        Stop after this many updates of the weights at the latest, counted over all the nets that are tried.
    max_seconds : float, default=None
        Stop after this many seconds, once the update under way is finished. By default there is no limit.
    validation_fraction : float, default=None
        The fraction of the rows that is kept out of training, to stop early when their loss no longer improves.
        0 trains on all rows. By default, rows are only held out to compare and score nets, and then join the
        training. If the weight decay is not tuned, the default is 0.15, or 0 for fewer than 50 rows.
    categorical : str, int, or sequence of str, int or bool, default=()
        The columns whose numbers stand for categories. Give their names, their positions from 0, or a boolean
        for each column. Columns of text, and those with a categorical dtype, are treated so anyway.
    verbatim : str, int, or sequence of str, int or bool, default=()
        The columns in which every different text is a category of its own. In others, letter case is ignored.
    literal : str, int, or sequence of str, int or bool, default=()
        The columns in which every number counts as it is. In others, a number that lies far from all the rest,
        such as the code -9999, is taken as missing. True does this for all columns and for y.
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
        hidden: int | Sequence[int] | None = None,
        *,
        activation: Activation | None = None,
        weight_decay: float | None = None,
        max_updates: int | None = None,
        max_seconds: float | None = None,
        validation_fraction: float | None = None,
        categorical: Columns = (),
        verbatim: Columns = (),
        literal: Columns = (),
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
        self.literal = literal
        self.dtype = dtype
        self.backend = backend
        self.random_state = random_state
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of version 0.1 lacks the parameters that have been added since.
        super().__setstate__(type(self)().get_params() | state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _inputs(self, X: Any, *, reset: bool) -> list[Column]:
        if is_frame(X):
            return columns_of(validate_data(self, X, reset=reset, skip_check_array=True))
        if np.ma.is_masked(X):
            X = numbers(X, "X")
        return columns_of(validate_data(self, on_host(X), reset=reset, ensure_all_finite="allow-nan"))

    def _begin_fit(self, X: Any, y: Any) -> list[Column]:
        # A fit that fails must not leave an earlier model beside the new columns and classes.
        if hasattr(self, "model_"):
            delattr(self, "model_")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs = self._inputs(X, reset=True)
        check_consistent_length(X, y)
        return inputs

    def _fit(
        self,
        inputs: list[Column],
        targets: list[dict[str, Any]],
        y: Any,
        loss: Loss,
        sample_weight: Any,
        class_weight: ClassWeight = None,
    ) -> Self:
        names = [column.name for column in inputs]
        weights = [] if sample_weight is None else [_weight_column(sample_weight, len(inputs[0].values))]
        if any(names):
            wanted = labels_of(y) if is_frame(y) else [getattr(y, "name", None)] * len(targets)
            others = _free_names([*wanted, *["sample_weight"] * len(weights)], names)
            for column, name in zip(targets + weights, others, strict=True):
                column["name"] = name
        table = _core.Table([*map(fields_of, inputs), *targets, *weights])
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
            literal=table.names() if self.literal is True else names_of(self.literal, input_names),
            weights=len(inputs) + len(targets) if weights else None,
            class_weight=class_weight,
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

    def _answers(self, X: Any, first: int, *, has_deviation: bool = False) -> Array:
        """The model's predicted columns, from that position on."""
        check_is_fitted(self)
        answers = self.model_._core.predict(table_of(self._inputs(X, reset=False)), {"has_deviation": has_deviation})
        return np.column_stack([answers.column(index)[0] for index in range(first, len(answers.names()))])


def _weight_column(sample_weight: Any, rows: int) -> dict[str, Any]:
    weights = np.asarray(on_host(sample_weight), dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise _core.InputError(f"sample_weight must have a number for each of the {rows} rows, not {weights.shape}")
    if not weights.any():
        raise _core.InputError("sample_weight must have some weight that is not zero")
    return {"numbers": np.full(rows, weights)[:, None]}


def _free_names(given: list[object], taken: list[str]) -> list[str]:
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
    loss : {"squared", "huber", "absolute"}, Huber or CustomLoss, default="squared"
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
        hidden: int | Sequence[int] | None = None,
        *,
        activation: Activation | None = None,
        loss: Loss = "squared",
        weight_decay: float | None = None,
        max_updates: int | None = None,
        max_seconds: float | None = None,
        validation_fraction: float | None = None,
        categorical: Columns = (),
        verbatim: Columns = (),
        literal: Columns = (),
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
            literal=literal,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new net to predict y from X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, in which NaN marks a missing value. A frame may also have columns of text.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, as numbers of 0 or more. By default all count equally.

        Returns
        -------
        self : HFRegressor
            The fitted estimator.
        """
        if self.loss in (None, "softmax", "logistic"):
            raise _core.InputError(f"a regressor's loss cannot be {self.loss!r}; for classes, use HFClassifier")
        X, y = on_host(X), on_host(y)
        inputs = self._begin_fit(X, y)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        self._target_shape = targets.shape[1:]
        columns = [{"numbers": column[:, None]} for column in targets.reshape(len(targets), -1).T]
        return self._fit(inputs, columns, y, self.loss, sample_weight)

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict the targets for each row of X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, with the same columns as in `fit`.
        return_std : bool, default=False
            Whether to return the error bars too.

        Returns
        -------
        y_mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, with as many dimensions as y had in `fit`.
        y_std : ndarray of the same shape
            The standard deviation of each prediction's error, which includes the noise in the targets. It is
            only returned if `return_std` is true.
        """
        answers = self._answers(X, 0, has_deviation=return_std)
        if not return_std:
            return answers.reshape(-1, *self._target_shape)
        means, deviations = np.hsplit(answers, 2)
        return means.reshape(-1, *self._target_shape), deviations.reshape(-1, *self._target_shape)


@with_plain_signatures
class HFClassifier(ClassifierMixin, _Estimator):
    __module__ = "hfopt"
    __doc__ = _DOCSTRING.format(
        summary="A neural net that predicts classes, trained by Hessian-free optimization.",
        loss="""
    class_weight : dict or "balanced", default=None
        How much the rows of each class count. With "balanced", a rare class counts as much as a common one.""",
        classes="""
    classes_ : ndarray of shape (n_classes,)
        The class labels, in sorted order.""",
        example="""
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = hfopt.HFClassifier().fit(X[::2], y[::2])
    >>> classifier.score(X[1::2], y[1::2]) > 0.9
    True""",
    )

    def __init__(
        self,
        hidden: int | Sequence[int] | None = None,
        *,
        activation: Activation | None = None,
        class_weight: ClassWeight = None,
        weight_decay: float | None = None,
        max_updates: int | None = None,
        max_seconds: float | None = None,
        validation_fraction: float | None = None,
        categorical: Columns = (),
        verbatim: Columns = (),
        literal: Columns = (),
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
            literal=literal,
            dtype=dtype,
            backend=backend,
            random_state=random_state,
            options=options,
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new net to predict the classes y from X.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs, in which NaN marks a missing value. A frame may also have columns of text.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, as numbers of 0 or more. By default all count equally.

        Returns
        -------
        self : HFClassifier
            The fitted estimator.
        """
        X, y = on_host(X), on_host(y)
        inputs = self._begin_fit(X, y)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y", estimator=self)
        check_classification_targets(labels)
        self.classes_, positions = np.unique(labels, return_inverse=True)
        # The model keeps the classes as text, in its alphabetical order.
        words = [str(label) or '""' for label in self.classes_]
        self._places = np.argsort(sorted(range(len(words)), key=words.__getitem__))
        weights = self.class_weight
        if isinstance(weights, Mapping):
            word_of = dict(zip(self.classes_, words, strict=True))
            # A fold of a cross-validation may lack a class, so a spare weight is only a slip if a class has none.
            if word_of.keys() <= weights.keys():
                weights = {label: weights[label] for label in word_of}
            weights = {word_of.get(label, label): weight for label, weight in weights.items()}
        texts = [{"text": [words[position] for position in positions]}]
        return self._fit(inputs, texts, y, "softmax", sample_weight, weights)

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
