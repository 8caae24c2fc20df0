"""hfopt.torch.HessianFree beside Adam, L-BFGS and torch-levenberg-marquardt, on two modules that are no plain chain.

All train in float64, under squared error. The figure is the RMSE on fresh cases, and the clock stands still while
it is measured.
"""

import argparse
import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from hfopt.torch import HessianFree

LEVELS = (1e-2, 1e-3, 1e-4, 1e-5)


class Blocks(nn.Module):
    """Residual blocks with layer normalisation: 4,513 parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(3, 32), nn.Linear(32, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 32)) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        return self.last(x)


def blocks_cases(count: int) -> tuple[Tensor, Tensor]:
    x = 2 * torch.rand(count, 3) - 1
    a, b, c = x.T
    return x, (torch.exp(torch.sin(torch.pi * a) * b) * torch.cos(2 * b * c + a))[:, None]


def filter_net() -> nn.Module:
    """Convolutions over a signal of 32 samples: 1,473 parameters."""

    def layer(inputs: int, outputs: int) -> nn.Module:
        return nn.Conv1d(inputs, outputs, 5, padding=2)

    return nn.Sequential(layer(1, 16), nn.SiLU(), layer(16, 16), nn.SiLU(), layer(16, 1))


def filter_cases(count: int) -> tuple[Tensor, Tensor]:
    x = 2 * torch.rand(count // 8, 1, 32) - 1
    left, right = nn.functional.pad(x, (1, -1)), nn.functional.pad(x, (-1, 1))
    return x, x * (right - left) / 2 + torch.sin(x + left)


WORKLOADS = {"blocks": (Blocks, blocks_cases), "filter": (filter_net, filter_cases)}
Method = Callable[[nn.Module, Tensor, Tensor, float], Iterator[None]]


def hfopt(model: nn.Module, x: Tensor, y: Tensor, _seconds: float) -> Iterator[None]:
    optimizer = HessianFree(model)
    while True:
        optimizer.step(x, y)
        yield


def adam(model: nn.Module, x: Tensor, y: Tensor, seconds: float) -> Iterator[None]:
    optimizer, begin = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True), time.perf_counter()
    while True:
        optimizer.param_groups[0]["lr"] = 1e-2 * max(0.0, 1 - (time.perf_counter() - begin) / seconds) ** 2
        for batch in torch.randperm(len(x)).chunk(8) * 4:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(x[batch]), y[batch]).backward()
            optimizer.step()
        yield


def lbfgs(model: nn.Module, x: Tensor, y: Tensor, _seconds: float) -> Iterator[None]:
    optimizer = torch.optim.LBFGS(
        model.parameters(), tolerance_grad=0, tolerance_change=0, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = 1e4 * (model(x) - y).square().sum()  # scaled clear of PyTorch's absolute curvature cut-off
        loss.backward()
        return loss

    while True:
        optimizer.step(closure)
        yield


def lm(model: nn.Module, x: Tensor, y: Tensor, _seconds: float) -> Iterator[None]:
    import torch_levenberg_marquardt as tlm

    damping = tlm.damping.StandardDampingStrategy(dec_factor=1 / 3, inc_factor=2, min_value=1e-16)
    module = tlm.training.LevenbergMarquardtModule(model, damping_strategy=damping, solve_method="cholesky")
    while True:
        module.training_step(x, y)
        yield


def report(name: str, method: Method, seconds: float, seed: int = 0) -> None:
    torch.manual_seed(seed)
    make, cases = WORKLOADS[name]
    model, (x, y), (test_x, test_y) = make(), cases(4096), cases(4096)
    next(method(make(), x, y, seconds))  # loads the libraries
    steps, elapsed, count, reached = method(model, x, y, seconds), 0.0, 0, dict[float, str]()
    while elapsed < seconds:
        begin = time.perf_counter()
        next(steps)
        next(model.parameters()).sum().item()  # waits for the device
        elapsed, count = elapsed + time.perf_counter() - begin, count + 1
        with torch.no_grad():
            error = (model(test_x) - test_y).square().mean().sqrt().item()
        reached |= {
            level: f"{level:.0e} at {elapsed:.2f} s" for level in LEVELS if error <= level and level not in reached
        }
    print(f"{name:7} {method.__name__:8} final {error:.1e} ({count} steps)  " + "  ".join(reached.values()), flush=True)


def main(methods: dict[str, Method]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default=",".join(WORKLOADS))
    parser.add_argument("--methods", default=",".join(methods))
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_default_dtype(torch.float64)
    torch.set_default_device(args.device)
    for name in args.only.split(","):
        for method in args.methods.split(","):
            report(name, methods[method], args.seconds, args.seed)


if __name__ == "__main__":
    main({"hfopt": hfopt, "adam": adam, "lbfgs": lbfgs, "lm": lm})
