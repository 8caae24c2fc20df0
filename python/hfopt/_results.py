"""What the library reports. Losses are means over the cases, and leave out weight decay."""

from dataclasses import dataclass, field
from typing import Any

from ._arrays import Vector


@dataclass(frozen=True)
class Update:
    """The record of one update, as a callback receives it and `Summary.history` keeps it.

    Its losses are means over the cases, and leave out weight decay.

    Attributes
    ----------
    number : int
        The number of the update, from 1.
    loss : float
        The training loss after the update, on the cases that gave its gradient.
    validation_loss : float or None
        The loss on the validation data, if there is any.
    damping : float
        The damping that this update used.
    reduction_ratio : float
        The actual fall in loss, divided by the fall that the quadratic model predicted. Near 1, the model was
        accurate.
    cg_steps : int
        The number of conjugate-gradient (CG) steps that this update took.
    cg_exit : str
        Why CG stopped, in the words of `CurvatureSolution.exit`.
    chosen_cg_step : int
        The CG iterate that the update stepped toward. Backtracking may choose an earlier one than the last.
    step_length : float
        The fraction of that iterate which the line search accepted. With 0, the weights did not change.
    products : int
        The number of products with the curvature matrix since training began.
    seconds : float
        The time since training began.
    curvature_batch : int
        The number of cases on which this update computed the curvature.
    weight_decay : float
        The weight decay of this update.
    stage : {"first", "trial", "more_cases"}
        The part of the run. Only a run with a tuned weight decay goes beyond "first". In "trial" it tries
        other nets or no decay, and in "more_cases" the held-out cases have joined the training.
    member : int, default=0
        Which of the nets that the training has tried this is, counted from 0.
    """

    number: int
    loss: float
    validation_loss: float | None
    damping: float
    reduction_ratio: float
    cg_steps: int
    cg_exit: str
    chosen_cg_step: int
    step_length: float
    products: int
    seconds: float
    curvature_batch: int
    weight_decay: float
    stage: str
    member: int = 0


@dataclass(frozen=True)
class Summary:
    """The outcome of a training run.

    Its losses are means over the cases, and leave out weight decay.

    Attributes
    ----------
    stop : str
        Why the run stopped:

        - "converged": what is left to gain is below rounding or, with a tuned weight decay, below the noise
          in the data.
        - "stalled": no step lowers the loss, however short it is.
        - "early_stopping": the validation loss has not improved for `patience` updates.
        - "target_loss", "max_updates" or "max_seconds": that limit was reached.
        - "callback": the callback returned True.
        - "not_finite": the loss or the gradient overflows at the present weights.
    updates : int
        The number of updates that were made.
    products : int
        The number of products with the curvature matrix.
    seconds : float
        The time that the run took.
    kept_update : int
        The number of the update whose weights the net now holds. 0 stands for the weights it started with.
    loss : float
        The loss of those weights on all training cases.
    validation_loss : float or None
        The loss of those weights on the validation data, if there is any.
    preconditioner : str
        The preconditioner that was used.
    weight_decay : float
        The weight decay of the kept update.
    history : tuple of Update
        A record of each update. ``pandas.DataFrame(summary.history)`` makes a table of them.
    """

    stop: str
    updates: int
    products: int
    seconds: float
    kept_update: int
    loss: float
    validation_loss: float | None
    preconditioner: str
    weight_decay: float
    history: tuple[Update, ...] = field(repr=False)


@dataclass(frozen=True)
class TargetScore:
    """How well a Model predicts one target, beside the trivial model.

    Attributes
    ----------
    name : str
        The target's column.
    model : float
        The model's root-mean-square error in the target's own units or, for classes, its accuracy.
    trivial : float
        The same for always giving the trivial answer.
    trivial_answer : str
        "the mean" of the training rows, "the commonest class" or, for a forecast, an earlier value.
    """

    name: str
    model: float
    trivial: float
    trivial_answer: str


@dataclass(frozen=True)
class Metrics:
    """How well a Model predicts the targets of a table.

    Attributes
    ----------
    rows : int
        The number of rows that were scored.
    loss : float
        The mean loss, in standardised units and without weight decay.
    rmse : float or None
        The root-mean-square error in the targets' own units, pooled over all targets. It is None for a
        classifier.
    accuracy : float or None
        The fraction of correct answers, from 0 to 1. It is None unless the model is a classifier.
    targets : tuple of TargetScore, default=()
        The score of each target.
    """

    rows: int
    loss: float
    rmse: float | None
    accuracy: float | None
    targets: tuple[TargetScore, ...] = ()


@dataclass(frozen=True)
class Fit:
    """The outcome of training a Model or an estimator.

    Attributes
    ----------
    summary : Summary
        Why the run stopped, and the history of its updates.
    train : Metrics
        The model's scores on the training rows.
    validation : Metrics or None
        The scores on the validation rows, if any were held out. They always come from weights that had not
        been trained on those rows.
    is_refitted : bool
        Whether the validation rows joined the training after they were scored.
    ensemble : tuple of (str, float), default=()
        If the fit chose the net: the kinds of net that it is made of, each with its share of the outputs.
    """

    summary: Summary
    train: Metrics
    validation: Metrics | None
    is_refitted: bool
    ensemble: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, eq=False)
class CurvatureSolution:
    """The result of `Curvature.solve`.

    Attributes
    ----------
    x : ndarray of shape (n_parameters,)
        The solution.
    exit : str
        Why the solver stopped. Only "residual" means that it reached the tolerance.

        - "residual": the residual is within the tolerance.
        - "rounding": the dtype is not precise enough for the tolerance.
        - "progress": further steps would gain too little.
        - "step_limit": it took the most steps allowed.
        - "negative_curvature": the matrix is not positive definite.
        - "not_finite": a number overflowed, or was NaN.
    residual : float
        The norm of the residual, as a fraction of the norm of the right-hand side.
    steps : int
        The number of conjugate-gradient steps that were taken.
    """

    x: Vector
    exit: str
    residual: float
    steps: int


@dataclass(frozen=True)
class DerivativeCheck:
    """The result of `check_derivatives`. It is true in a condition if the check passed.

    Attributes
    ----------
    passed : bool
        Whether all derivatives agree with finite differences.
    report : str
        A table of the errors, which shows the parameters whose derivatives are wrong.
    """

    passed: bool
    report: str

    def __bool__(self) -> bool:
        return self.passed


def summary_from(fields: dict[str, Any]) -> Summary:
    return Summary(**{**fields, "history": tuple(Update(**update) for update in fields["history"])})


def metrics_from(fields: dict[str, Any]) -> Metrics:
    return Metrics(**{**fields, "targets": tuple(TargetScore(**target) for target in fields["targets"])})


def fit_from(fields: dict[str, Any]) -> Fit:
    return Fit(
        summary_from(fields["summary"]),
        metrics_from(fields["train"]),
        None if fields["validation"] is None else metrics_from(fields["validation"]),
        fields["is_refitted"],
        tuple((part["name"], part["share"]) for part in fields["ensemble"]),
    )
