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
from ._model import Columns, Model, categorical_names
from ._options import TrainOptions
from ._results import Fit
from ._table import Column, columns_of, fields_of, is_frame, labels_of, table_of

_PARAMETERS = """
    It scales the numbers, encodes a frame's text as categories and fills in missing inputs by itself.

    Parameters
    ----------
    hidden : the hidden layers' widths. () makes a linear model.
    activation : of the hidden layers, such as "tanh", "relu" or "gelu".{}
    weight_decay : by default it is chosen from the data.
    max_updates, max_seconds : the limits. Most fits end sooner.
    validation_fraction : the share of rows held out to stop early. By default 0.15 of them measure the model, and then
        join the training.
    categorical : names, positions from 0 or a mask of columns whose numbers are categories.
    dtype : of the training, "float32" or "float64". The fitted model always computes in float64.
    backend : "auto", "cpu", "gpu" or a Backend.
    random_state : for the first weights and the held-out rows.
    options : a dict of any further TrainOptions.

    Attributes
    ----------
    model_ : the Model, whose `save` writes a file for the hfopt command.
    fit_ : the Fit, with the metrics and the history.
    n_iter_ : the number of updates.
    """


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
            verbatim=len(inputs) if loss == "softmax" else (),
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


class HFRegressor(RegressorMixin, _Estimator):
    __module__ = "hfopt"
    __doc__ = "A neural net for one or more quantities, trained by Hessian-free optimization.\n" + _PARAMETERS.format(
        '\n    loss : "squared", or "huber", Huber(delta) or "absolute" against outliers.'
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
        if self.loss in (None, "softmax", "logistic"):
            raise _core.InputError(f"a regressor's loss cannot be {self.loss!r}; for classes, use HFClassifier")
        inputs = self._begin_fit(X, y)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        self._target_shape = targets.shape[1:]
        columns = [{"numbers": column[:, None]} for column in targets.reshape(len(targets), -1).T]
        return self._fit(inputs, columns, y, self.loss)

    def predict(self, X: Any) -> Array:
        return self._answers(X, 0).reshape(-1, *self._target_shape)


class HFClassifier(ClassifierMixin, _Estimator):
    __module__ = "hfopt"
    __doc__ = "A neural net for classes, trained by Hessian-free optimization.\n" + _PARAMETERS.format("")

    def fit(self, X: Any, y: Any) -> Self:
        inputs = self._begin_fit(X, y)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y", estimator=self)
        check_classification_targets(labels)
        self.classes_, positions = np.unique(labels, return_inverse=True)
        # The model keeps the classes as text, in its alphabetical order.
        words = [str(label) or '""' for label in self.classes_]
        self._places = np.argsort(sorted(range(len(words)), key=words.__getitem__))
        return self._fit(inputs, [{"text": [words[position] for position in positions]}], y, "softmax")

    def predict_proba(self, X: Any) -> Array:
        probabilities = self._answers(X, 1)[:, self._places]
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
