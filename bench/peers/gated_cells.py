"""Times one CG iteration of a GRU or LSTM in jitted JAX, on the workloads of `hfopt-bench cg`.

    python3 bench/peers/gated_cells.py [--only NAME,...]

It runs on JAX's default device. As in hfopt, the forward sweep is done once, outside the timed loop, and the
input projection is outside the scan. cuDNN's cells have no second derivative, so they cannot be the peer.
"""

import argparse
import statistics
import time
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

Array = Any  # JAX is not installed where the types are checked.
State = tuple[Array, Array]
DAMPING = 1e-3


class Workload(NamedTuple):
    gates: int
    inputs: int
    width: int
    outputs: int
    steps: int
    gpu_batch: int
    cpu_batch: int


WORKLOADS = {
    "gru-small": Workload(3, 2, 100, 1, 200, 1000, 100),
    "lstm-small": Workload(4, 2, 100, 1, 200, 1000, 100),
    "gru-wide": Workload(3, 16, 512, 16, 128, 4, 4),
    "lstm-wide": Workload(4, 16, 512, 16, 128, 4, 4),
}


def gru_step(weights: dict[str, Array], state: State, drive: Array) -> tuple[State, Array]:
    reset_x, update_x, candidate_x = jnp.split(drive, 3, axis=1)
    reset_h, update_h, candidate_h = jnp.split(state[0] @ weights["hh"] + weights["bias_hh"], 3, axis=1)
    update = jax.nn.sigmoid(update_x + update_h)
    candidate = jnp.tanh(candidate_x + jax.nn.sigmoid(reset_x + reset_h) * candidate_h)
    h = (1 - update) * candidate + update * state[0]
    return (h, None), h


def lstm_step(weights: dict[str, Array], state: State, drive: Array) -> tuple[State, Array]:
    enter, forget, candidate, leave = jnp.split(drive + state[0] @ weights["hh"] + weights["bias_hh"], 4, axis=1)
    c = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
    h = jax.nn.sigmoid(leave) * jnp.tanh(c)
    return (h, c), h


def random_weights(work: Workload) -> dict[str, Array]:
    sums = work.gates * work.width
    shapes = {
        "ih": (work.inputs, sums),
        "hh": (work.width, sums),
        "bias_ih": (sums,),
        "bias_hh": (sums,),
        "out": (work.width, work.outputs),
        "bias_out": (work.outputs,),
    }
    return {
        name: jax.random.normal(jax.random.key(seed), shape) / shape[0] ** 0.5
        for seed, (name, shape) in enumerate(shapes.items())
    }


def seconds_per_iteration(work: Workload, batch: int, iterations: int) -> float:
    flat, unflatten = ravel_pytree(random_weights(work))
    inputs = jax.random.normal(jax.random.key(9), (work.steps, batch, work.inputs))

    def outputs(x: Array, parameters: Array) -> Array:
        weights = unflatten(parameters)
        zeros = jnp.zeros((batch, work.width))
        step, start = (gru_step, (zeros, None)) if work.gates == 3 else (lstm_step, (zeros, zeros))
        hidden = jax.lax.scan(partial(step, weights), start, x @ weights["ih"] + weights["bias_ih"], unroll=8)[1]
        return hidden @ weights["out"] + weights["bias_out"]

    def solve(tangent: Any, b: Array) -> Array:
        adjoint = jax.linear_transpose(tangent, b)

        def step(_: int, vectors: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            x, r, p = vectors
            product = adjoint(tangent(p))[0] / batch + DAMPING * p
            alpha = (r @ r) / (p @ product)
            next_r = r - alpha * product
            return x + alpha * p, next_r, next_r + (next_r @ next_r) / (r @ r) * p

        return jax.lax.fori_loop(0, iterations, step, (jnp.zeros_like(b), b, b))[0]

    linearised = jax.jit(lambda x, parameters: jax.linearize(partial(outputs, x), parameters)[1])(inputs, flat)
    compiled = jax.jit(solve)
    if not jnp.isfinite(compiled(linearised, flat)).all():
        raise RuntimeError("the solve is not finite")
    times = []
    for _ in range(5):
        start = time.perf_counter()
        compiled(linearised, flat).block_until_ready()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / iterations


def main() -> None:
    parser = argparse.ArgumentParser(description="Times one CG iteration of a GRU or LSTM in jitted JAX.")
    parser.add_argument("--only", default=",".join(WORKLOADS), help="workloads, separated by commas")
    on_gpu = jax.default_backend() == "gpu"
    for name in parser.parse_args().only.split(","):
        work = WORKLOADS[name]
        batch = work.gpu_batch if on_gpu else work.cpu_batch
        for math in ["exact", "tf32"] if on_gpu else ["exact"]:
            with jax.default_matmul_precision("highest" if math == "exact" else "tensorfloat32"):
                seconds = seconds_per_iteration(work, batch, 10 if on_gpu else 4)
            print(f"{name:<11} {batch:>6} {math:>5} {1e6 * seconds:>12.1f} us", flush=True)


if __name__ == "__main__":
    main()
