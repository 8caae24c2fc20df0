"""Tuned Adam, Muon and SOAP on the net of `hfopt-bench autoencoder`. A step is one CUDA graph, in TF32.

A method is a name, or NAME:STEPS:RATE:BATCH:DECAY to try other settings. The learning rate rises at first, and falls
to 0 at the last step.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import autoencoder_net as net
import race
import torch


def side_by_side(streams: list[torch.cuda.Stream], work: Callable[[int], None]) -> None:
    """Calls work(layer) for each layer, on a stream of its own."""
    for layer, stream in enumerate(streams):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work(layer)
    for stream in streams:
        torch.cuda.current_stream().wait_stream(stream)


class Method:
    def __init__(self, weights: torch.Tensor, gradient: torch.Tensor, rate: torch.Tensor) -> None:
        self.weights, self.gradients, self.rate = net.layers(weights), net.layers(gradient), rate
        self.means = net.layers(torch.zeros_like(weights))
        self.streams = [torch.cuda.Stream() for _ in net.SHAPES]

    def direction(self, layer: int) -> torch.Tensor:
        raise NotImplementedError

    def step(self) -> None:
        def move(layer: int) -> None:
            self.weights[layer].addcmul_(self.direction(layer), self.rate, value=-1)

        side_by_side(self.streams, move)

    def after(self, steps: int) -> None:
        """Does the work that is no part of the graph."""


class Adam(Method):
    def __init__(self, weights: torch.Tensor, gradient: torch.Tensor, rate: torch.Tensor) -> None:
        weights.grad = gradient
        self.adam = torch.optim.Adam([weights], lr=rate, betas=(0.9, 0.99), fused=True, capturable=True)

    def step(self) -> None:
        self.adam.step()


class Muon(Method):
    """Nesterov's momentum, made orthogonal by five Newton-Schulz steps in bfloat16 (Jordan et al., 2024)."""

    def direction(self, layer: int) -> torch.Tensor:
        gradient = self.gradients[layer]
        momentum = gradient.lerp(self.means[layer].lerp_(gradient, 0.05), 0.95)
        is_tall = momentum.shape[0] > momentum.shape[1]
        wide = (momentum.T if is_tall else momentum) / (momentum.norm() + 1e-12)
        rows, cols = wide.shape
        # The fast kernels need multiples of 8.
        x = torch.nn.functional.pad(wide.bfloat16(), (0, -cols % 8, 0, -rows % 8))
        for _ in range(5):
            square = x @ x.T
            x = torch.addmm(x, torch.addmm(square, square, square, beta=-4.775, alpha=2.0315), x, beta=3.4445)
        scaled: torch.Tensor = x[:rows, :cols].float() * (0.2 * cols**0.5)
        return scaled.T if is_tall else scaled


class Soap(Method):
    """Adam in the eigenbases of the gradient's two second moments (Vyas et al., 2024)."""

    def __init__(self, weights: torch.Tensor, gradient: torch.Tensor, rate: torch.Tensor) -> None:
        super().__init__(weights, gradient, rate)
        self.squares = net.layers(torch.zeros_like(weights))
        self.moments = [[torch.zeros(order, order) for order in shape] for shape in net.SHAPES]
        self.bases = [[torch.eye(order) for order in shape] for shape in net.SHAPES]

    def direction(self, layer: int) -> torch.Tensor:
        gradient, (left, right) = self.gradients[layer], self.bases[layer]
        for moment, side in zip(self.moments[layer], (gradient, gradient.T), strict=True):
            moment.addmm_(side, side.T, beta=0.99, alpha=0.01)
        deviation = self.squares[layer].lerp_((left.T @ gradient @ right).square_(), 0.01).sqrt().add_(1e-8)
        return left @ (left.T @ self.means[layer].lerp_(gradient, 0.05) @ right).div_(deviation) @ right.T

    def after(self, steps: int) -> None:
        if steps in (10, 30) or steps % 200 == 0:
            side_by_side(self.streams, partial(self.renew_bases, forgets=steps <= 10))

    def renew_bases(self, layer: int, forgets: bool) -> None:
        """One step of the power method, with the directions sorted by their moments."""
        square = self.squares[layer]
        for axis, (moment, basis) in enumerate(zip(self.moments[layer], self.bases[layer], strict=True)):
            image = moment @ basis + 1e-7 * moment.trace() / len(moment) * basis
            order = (basis * image).sum(0).argsort(descending=True)
            square.copy_(square.mean() if forgets else square.index_select(axis, order))
            basis.copy_(torch.linalg.qr(image[:, order]).Q)


@dataclass(frozen=True)
class Recipe:
    method: type[Method]
    steps: int
    rate: float
    batch: int
    decay: float = 1e-5
    rising_steps: int = 100
    steps_between_looks: int = 10


RECIPES = {
    "adam": Recipe(Adam, 25_000, 5e-3, 1000, rising_steps=1000, steps_between_looks=100),
    "muon": Recipe(Muon, 1350, 2e-2, 2000),
    "soap": Recipe(Soap, 3000, 3e-2, 1000),
}


def recipe_for(setting: str) -> Recipe:
    name, *numbers = setting.split(":")
    if not numbers:
        return RECIPES[name]
    steps, rate, batch, decay = numbers
    return replace(RECIPES[name], steps=int(steps), rate=float(rate), batch=int(batch), decay=float(decay))


def prepare(images: torch.Tensor, recipe: Recipe) -> Iterator[torch.Tensor]:
    """Records the graph at once, and trains only when the result is iterated."""
    weights, rate = net.sparse_weights(), torch.zeros(())
    gradient = torch.zeros_like(weights)
    method = recipe.method(weights, gradient, rate)

    def step() -> None:
        net.write_gradient(weights, images[torch.randint(len(images), (recipe.batch,))], recipe.decay, gradient)
        method.step()

    step()
    method.after(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    torch.cuda.synchronize()

    def train(stretch: int) -> Iterator[torch.Tensor]:
        for done in range(0, recipe.steps, stretch):
            rate.fill_(recipe.rate * min((done + stretch) / recipe.rising_steps, 1 - done / recipe.steps))
            for _ in range(stretch):
                graph.replay()
            method.after(done + stretch)
            torch.cuda.synchronize()
            yield weights

    return train(recipe.steps_between_looks)


def main() -> None:
    parser = race.parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("methods", nargs="*", default=list(RECIPES))
    args = parser.parse_args()
    torch.set_default_device("cuda")
    torch.backends.cuda.matmul.allow_tf32 = True
    training, test = (net.read_images(args.folder / f"{name}-images-idx3-ubyte.gz") for name in ("train", "t10k"))
    for setting in args.methods:
        for seed in range(args.runs):
            torch.manual_seed(seed)
            steps = prepare(training, recipe_for(setting))
            race.run(setting, seed, steps, partial(net.error, training), partial(net.error, test), args)


if __name__ == "__main__":
    main()
