"""The workloads of `hfopt-bench cg`, and what every peer shares."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Array = Any  # Of NumPy, PyTorch or JAX, which are not installed where the types are checked.

DAMPING = 1e-3


@dataclass(frozen=True)
class Workload:
    widths: tuple[int, ...]
    gpu_batch: int
    cpu_batch: int
    activation: str = "tanh"
    loss: str = "squared"  # squared | logistic | softmax
    cell: str | None = None  # elman | gru | lstm: a recurrent hidden layer, and an output at every step.
    steps: int = 1


def mirrored(*encoder: int) -> tuple[int, ...]:
    return encoder + encoder[-2::-1]


WORKLOADS = {
    "tabular": Workload((8, 64, 64, 1), 1024, 1024),
    "actor": Workload((19, 128, 64, 32, 12), 65536, 8192),
    "actor-wide": Workload((19, 512, 256, 128, 12), 1024, 1024),
    "curves": Workload(mirrored(784, 400, 200, 100, 50, 25, 6), 5000, 1000, "logistic", "logistic"),
    "mnist": Workload(mirrored(784, 1000, 500, 250, 30), 7500, 500, "logistic", "logistic"),
    "classifier": Workload((256, 512, 10000), 4096, 256, "tanh", "softmax"),
    "rnn-small": Workload((2, 100, 1), 1000, 100, cell="elman", steps=200),
    "rnn-wide": Workload((16, 1152, 16), 4, 4, cell="elman", steps=128),
    "gru-small": Workload((2, 100, 1), 1000, 100, cell="gru", steps=200),
    "lstm-small": Workload((2, 100, 1), 1000, 100, cell="lstm", steps=200),
    "gru-wide": Workload((16, 512, 16), 4, 4, cell="gru", steps=128),
    "lstm-wide": Workload((16, 512, 16), 4, 4, cell="lstm", steps=128),
}


@dataclass(frozen=True)
class Machine:
    device: str  # cpu | gpu
    gpu: int = 0
    threads: int = 0  # 0: the framework's default

    @property
    def iterations(self) -> int:
        """Of one timed solve."""
        return 40 if self.device == "gpu" else 8


def loss_curvature(loss: str, probs: Array, tangent: Array) -> Array:
    if loss == "logistic":
        return probs * (1 - probs) * tangent
    if loss == "softmax":
        return probs * (tangent - (probs * tangent).sum(-1)[..., None])
    return tangent


def median_seconds(work: Callable[[], object]) -> float:
    """The median of five runs, after one to warm up. `work` must wait for its own end."""
    work()
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
