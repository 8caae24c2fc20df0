"""What the library reports. Losses are means over the cases, and leave out weight decay."""

from dataclasses import dataclass, field
from typing import Any

from ._arrays import Vector


@dataclass(frozen=True)
class Update:
    number: int
    loss: float
    validation_loss: float | None
    damping: float
    reduction_ratio: float
    """The fall in loss over the fall that the quadratic model predicted."""
    cg_steps: int
    cg_exit: str
    chosen_cg_step: int
    step_length: float
    """The share of that CG iterate which was taken. 0: the weights did not change."""
    products: int
    """Curvature products since training began."""
    seconds: float
    curvature_batch: int
    weight_decay: float
    stage: str


@dataclass(frozen=True)
class Summary:
    stop: str
    """converged, stalled, early_stopping, target_loss, max_updates, max_seconds, callback or not_finite."""
    updates: int
    products: int
    seconds: float
    kept_update: int
    """The update whose weights the net holds."""
    loss: float
    validation_loss: float | None
    preconditioner: str
    weight_decay: float
    history: tuple[Update, ...] = field(repr=False)


@dataclass(frozen=True)
class Metrics:
    rows: int
    loss: float
    rmse: float | None
    """In the targets' own units. A classifier has an accuracy instead."""
    accuracy: float | None


@dataclass(frozen=True)
class Fit:
    summary: Summary
    train: Metrics
    validation: Metrics | None
    is_refitted: bool
    """Whether the validation rows joined the training after they were scored."""


@dataclass(frozen=True, eq=False)
class CurvatureSolution:
    x: Vector
    exit: str
    """Only "residual" claims the tolerance."""
    residual: float
    steps: int


@dataclass(frozen=True)
class DerivativeCheck:
    passed: bool
    report: str

    def __bool__(self) -> bool:
        return self.passed


def summary_from(fields: dict[str, Any]) -> Summary:
    return Summary(**{**fields, "history": tuple(Update(**update) for update in fields["history"])})


def fit_from(fields: dict[str, Any]) -> Fit:
    validation = None if fields["validation"] is None else Metrics(**fields["validation"])
    return Fit(summary_from(fields["summary"]), Metrics(**fields["train"]), validation, fields["is_refitted"])
