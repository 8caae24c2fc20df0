"""A workload's weights and inputs, the same for every peer."""

import numpy as np
from workloads import Array, Workload

GATES = {"elman": 1, "gru": 3, "lstm": 4}


def random_problem(w: Workload, batch: int) -> tuple[list[Array], Array]:
    """The parameters [W0, b0, W1, b1, ..., recurrent W, a gated cell's recurrent b], and the inputs."""
    rng = np.random.default_rng(0)
    sums = list(w.widths[1:])
    if w.cell:
        sums[0] *= GATES[w.cell]
    params = []
    for fan_in, fan_out in zip(w.widths[:-1], sums, strict=True):
        params += [rng.normal(0, fan_in**-0.5, (fan_in, fan_out)), rng.normal(0, 0.1, fan_out)]
    if w.cell:
        params.append(rng.normal(0, w.widths[1] ** -0.5, (w.widths[1], sums[0])))
    if w.cell in ("gru", "lstm"):
        params.append(rng.normal(0, 0.1, sums[0]))
    shape = (w.steps, batch, w.widths[0]) if w.cell else (batch, w.widths[0])
    return [p.astype(np.float32) for p in params], rng.standard_normal(shape, np.float32)
