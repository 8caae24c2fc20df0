"""One CG iteration in jitted JAX. As in hfopt, a recurrent net's input projection is outside its scan."""

import os
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from random_problem import random_problem
from workloads import DAMPING, Array, Machine, Workload, loss_curvature, median_seconds

Vector = list[Array]
State = tuple[Array, Array]  # h, and an LSTM's c
Linear = Callable[[Vector], Array]


def elman_step(p: Vector, state: State, drive: Array) -> tuple[State, Array]:
    h = jnp.tanh(drive + state[0] @ p[4])
    return (h, None), h


def gru_step(p: Vector, state: State, drive: Array) -> tuple[State, Array]:
    reset_x, update_x, candidate_x = jnp.split(drive, 3, axis=1)
    reset_h, update_h, candidate_h = jnp.split(state[0] @ p[4] + p[5], 3, axis=1)
    update = jax.nn.sigmoid(update_x + update_h)
    candidate = jnp.tanh(candidate_x + jax.nn.sigmoid(reset_x + reset_h) * candidate_h)
    h = (1 - update) * candidate + update * state[0]
    return (h, None), h


def lstm_step(p: Vector, state: State, drive: Array) -> tuple[State, Array]:
    enter, forget, candidate, leave = jnp.split(drive + state[0] @ p[4] + p[5], 4, axis=1)
    c = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
    h = jax.nn.sigmoid(leave) * jnp.tanh(c)
    return (h, c), h


def forward(w: Workload, x: Array, p: Vector) -> Array:
    if w.cell:
        step = {"elman": elman_step, "gru": gru_step, "lstm": lstm_step}[w.cell]
        zeros = jnp.zeros((x.shape[1], w.widths[1]), x.dtype)
        start = (zeros, zeros if w.cell == "lstm" else None)
        return jax.lax.scan(partial(step, p), start, x @ p[0] + p[1], unroll=8)[1] @ p[2] + p[3]
    act = jnp.tanh if w.activation == "tanh" else jax.nn.sigmoid
    for weight, bias in zip(p[0:-2:2], p[1:-2:2], strict=True):
        x = act(x @ weight + bias)
    return x @ p[-2] + p[-1]


def linearize(w: Workload, p: Vector, x: Array) -> tuple[Array, Linear]:
    logits, push = jax.linearize(partial(forward, w, x), p)
    return (jax.nn.softmax(logits) if w.loss == "softmax" else jax.nn.sigmoid(logits)), push


def cast(vector: Vector, dtype: object) -> Vector:
    return [piece.astype(dtype) for piece in vector]


def dot(a: Vector, b: Vector) -> Array:
    return sum(jnp.vdot(u, v) for u, v in zip(a, b, strict=True))


def axpy(alpha: Array, a: Vector, b: Vector) -> Vector:
    return [alpha * u + v for u, v in zip(a, b, strict=True)]


def cg(w: Workload, batch: int, iterations: int, probs: Array, push: Linear, rhs: Vector) -> Array:
    pull = jax.linear_transpose(push, cast(rhs, probs.dtype))

    def iterate(_: int, carry: tuple[Vector, Vector, Vector, Array]) -> tuple[Vector, Vector, Vector, Array]:
        step, residual, direction, before = carry
        (curved,) = pull(loss_curvature(w.loss, probs, push(cast(direction, probs.dtype))) / batch)
        curved = axpy(DAMPING, direction, cast(curved, jnp.float32))
        alpha = before / dot(direction, curved)
        residual = axpy(-alpha, curved, residual)
        after = dot(residual, residual)
        return axpy(alpha, direction, step), residual, axpy(after / before, direction, residual), after

    start = ([jnp.zeros_like(r) for r in rhs], rhs, rhs, dot(rhs, rhs))
    return jax.lax.fori_loop(0, iterations, iterate, start)[0]


def configure(machine: Machine, math: str) -> None:
    # JAX reads these when it first opens a device.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if machine.threads:
        os.environ["PJRT_NPROC"] = str(machine.threads)
    jax.config.update("jax_platforms", "cuda" if machine.device == "gpu" else "cpu")
    if machine.device == "gpu":
        jax.config.update("jax_default_device", jax.devices()[machine.gpu])
    jax.config.update("jax_default_matmul_precision", {"exact": "highest", "tf32": "tensorfloat32", "bf16": None}[math])


def seconds_per_iteration(w: Workload, batch: int, machine: Machine, math: str) -> float:
    configure(machine, math)
    operand = jnp.bfloat16 if math == "bf16" else jnp.float32
    params, x = jax.tree.map(jnp.asarray, random_problem(w, batch))
    probs, push = jax.jit(partial(linearize, w))(cast(params, operand), x.astype(operand))
    compiled = jax.jit(partial(cg, w, batch, machine.iterations))
    if not all(jnp.isfinite(piece).all() for piece in compiled(probs, push, params)):
        raise ArithmeticError("the solve is not finite")
    return median_seconds(lambda: jax.block_until_ready(compiled(probs, push, params))) / machine.iterations
