"""One CG iteration in PyTorch, and the speed of its largest matrix products."""

from collections.abc import Callable

import torch
from random_problem import random_problem
from torch_products import autograd_product, manual_product, scan_and_stack, scan_in_place
from workloads import DAMPING, Machine, Workload, median_seconds


def configure(machine: Machine, math: str) -> torch.dtype:
    """Returns the type of the products' operands."""
    if machine.device == "gpu":
        torch.cuda.set_device(machine.gpu)
    if machine.threads:
        torch.set_num_threads(machine.threads)
    torch.backends.cuda.matmul.allow_tf32 = math != "exact"
    return torch.bfloat16 if math == "bf16" else torch.float32


def device_of(machine: Machine) -> str:
    return "cuda" if machine.device == "gpu" else "cpu"


def as_graph(work: Callable[[], object]) -> Callable[[], None]:
    work()  # Compilation and cuBLAS's set-up cannot be captured.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Callable[[], None] = graph.replay
    return replay


def seconds_per_iteration(peer: str, w: Workload, batch: int, machine: Machine, math: str) -> float:
    operand, device = configure(machine, math), device_of(machine)
    arrays, inputs = random_problem(w, batch)
    params = [torch.tensor(p, device=device).to(operand) for p in arrays]
    x = torch.tensor(inputs, device=device).to(operand)
    if peer == "autograd":
        product = autograd_product(w, params, x)
    else:
        product = manual_product(w, params, x, scan_and_stack if peer == "compile" else scan_in_place)
    sizes = [p.numel() for p in params]
    rhs = torch.randn(sum(sizes), device=device)
    step, residual, direction = torch.zeros_like(rhs), rhs.clone(), rhs.clone()

    def iterate() -> None:
        pieces = [d.view_as(p) for d, p in zip(direction.to(operand).split(sizes), params, strict=True)]
        curved = torch.cat([g.flatten() for g in product(pieces)]).float().div_(batch).add_(direction, alpha=DAMPING)
        before = residual @ residual
        alpha = before / (direction @ curved)
        step.addcmul_(direction, alpha)
        residual.addcmul_(curved, alpha, value=-1)
        direction.mul_(residual @ residual / before).add_(residual)

    run: Callable[[], None] = iterate
    if peer == "compile":
        torch.compiler.reset()  # After a few recompilations of one function, PyTorch gives up on it.
        run = torch.compile(iterate, fullgraph=True, dynamic=False)
    if peer != "autograd" and machine.device == "gpu":
        run = as_graph(run)

    def solve() -> None:
        step.zero_()
        residual.copy_(rhs)
        direction.copy_(rhs)
        for _ in range(machine.iterations):
            run()
        if not torch.isfinite(step).all().item():
            raise ArithmeticError("the solve is not finite")

    return median_seconds(solve) / machine.iterations


def flops_per_second(size: int, machine: Machine, math: str) -> float:
    """Of a product of square matrices."""
    operand = configure(machine, math)
    a, b, out = torch.randn(3, size, size, device=device_of(machine)).to(operand)
    repeats = 4 if machine.device == "gpu" else 1

    def multiply() -> None:
        for _ in range(repeats):
            torch.mm(a, b.T, out=out)
        out[0, 0].item()

    return 2 * size**3 * repeats / median_seconds(multiply)
