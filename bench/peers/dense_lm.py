"""Dense Levenberg-Marquardt on the fit of `hfopt-bench surrogate`, in float64.

Each step forms the whole Jacobian, one triangle of J'J, and its Cholesky factor.
"""

from collections.abc import Iterator

import race
import torch
from scipy.linalg.blas import dsyrk

# Each layer's inputs, with one more for its bias, and its units.
SHAPES = ((3, 32), (33, 32), (33, 1))


def layers(weights: torch.Tensor) -> list[torch.Tensor]:
    pieces = weights.split([rows * cols for rows, cols in SHAPES])
    return [piece.view(shape) for piece, shape in zip(pieces, SHAPES, strict=True)]


class Grid:
    def __init__(self, axis: torch.Tensor) -> None:
        self.inputs = torch.cartesian_prod(axis, axis)
        a, b = self.inputs.unbind(1)
        self.targets = (b * (torch.pi * a).sin()).exp() * (2 * a * b).cos()

    def sweep(self, weights: torch.Tensor) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Each layer's inputs, and the residuals."""
        *hidden, last = layers(weights)
        seen = [self.inputs]
        for layer in hidden:
            seen.append(torch.addmm(layer[-1], seen[-1], layer[:-1]).tanh_())
        return seen, torch.addmm(last[-1], seen[-1], last[:-1]).squeeze(1) - self.targets

    def rmse(self, weights: torch.Tensor) -> float:
        return float(self.sweep(weights)[1].square().mean().sqrt())


def fill_jacobian(jacobian: torch.Tensor, weights: torch.Tensor, seen: list[torch.Tensor]) -> None:
    ones = torch.ones(len(jacobian), 1)
    blocks = jacobian.split([rows * cols for rows, cols in SHAPES], dim=1)
    deltas = ones
    for block, layer, inputs in reversed(list(zip(blocks, layers(weights), seen, strict=True))):
        torch.mul(torch.cat([inputs, ones], 1)[:, :, None], deltas[:, None, :], out=block.unflatten(1, layer.shape))
        deltas = (deltas @ layer[:-1].T) * (1 - inputs.square())


def train(grid: Grid, weights: torch.Tensor) -> Iterator[torch.Tensor]:
    jacobian, identity, damping = torch.empty(len(grid.targets), len(weights)), torch.eye(len(weights)), 1.0
    while True:
        seen, residuals = grid.sweep(weights)
        fill_jacobian(jacobian, weights, seen)
        gram = jacobian.T @ jacobian if weights.is_cuda else torch.from_numpy(dsyrk(1, jacobian.numpy().T, lower=True))
        gradient = (residuals @ jacobian).unsqueeze(1)
        for _ in range(30):
            factor, status = torch.linalg.cholesky_ex(gram.add(identity, alpha=damping))
            trial = weights - torch.cholesky_solve(gradient, factor).squeeze(1)
            if status == 0 and grid.sweep(trial)[1].norm() < residuals.norm():
                weights, damping = trial, damping / 3
                break
            damping *= 2
        yield weights


def main() -> None:
    parser = race.parser_for(__doc__)
    parser.add_argument("--backend", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    torch.set_default_dtype(torch.float64)
    torch.set_default_device("cuda" if args.backend == "gpu" else "cpu")
    if args.threads > 0:
        torch.set_num_threads(args.threads)
    axis = torch.linspace(-1, 1, 64)
    training, test = Grid(axis), Grid((axis[:-1] + axis[1:]) / 2)
    for seed in range(args.runs):
        torch.manual_seed(seed)
        start = torch.cat([torch.randn(rows * cols) * rows**-0.5 for rows, cols in SHAPES])
        next(train(training, start))  # Warms the libraries up.
        race.run("dense LM", seed, train(training, start), test.rmse, training.rmse, args)


if __name__ == "__main__":
    main()
