"""Tuned Adam on the net of `hfopt-bench autoencoder`: hand-written backpropagation in TF32, as one CUDA graph.

The learning rate rises for 1,000 steps, and falls to 0 at the last.
"""

import gzip
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import race
import torch

WIDTHS = (784, 1000, 500, 250, 30, 250, 500, 1000, 784)
# Each layer's inputs, with one more for its bias, and its units.
SHAPES = [(inputs + 1, units) for inputs, units in pairwise(WIDTHS)]
CODE_LAYER, LAST_LAYER = 3, 7
STEPS, RATE, BATCH, WEIGHT_DECAY = 25_000, 5e-3, 1000, 1e-5


def read_images(path: Path) -> torch.Tensor:
    pixels = torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8, offset=16)
    return pixels.cuda().view(-1, WIDTHS[0]) / 255


def layers(vector: torch.Tensor) -> list[torch.Tensor]:
    pieces = vector.split([rows * cols for rows, cols in SHAPES])
    return [piece.view(shape) for piece, shape in zip(pieces, SHAPES, strict=True)]


def sweep(weights: torch.Tensor, images: torch.Tensor) -> list[torch.Tensor]:
    """The images, and then each layer's outputs."""
    seen = [images]
    for k, layer in enumerate(layers(weights)):
        sums = torch.addmm(layer[-1], seen[-1], layer[:-1])
        seen.append(sums if k == CODE_LAYER else sums.sigmoid_())
    return seen


def error(images: torch.Tensor, weights: torch.Tensor) -> float:
    return float((sweep(weights, images)[-1] - images).square().sum() / len(images))


def write_gradient(weights: torch.Tensor, images: torch.Tensor, gradient: torch.Tensor) -> None:
    seen, matrices, parts = sweep(weights, images), layers(weights), layers(gradient)
    deltas = seen[-1] - images
    for k in range(LAST_LAYER, -1, -1):
        torch.mm(seen[k].T, deltas, out=parts[k][:-1])
        torch.sum(deltas, 0, out=parts[k][-1])
        if k > 0:
            deltas = deltas @ matrices[k][:-1].T
        if k > 0 and k - 1 != CODE_LAYER:
            deltas = torch.ops.aten.sigmoid_backward(deltas, seen[k])
    gradient.div_(len(images)).add_(weights, alpha=WEIGHT_DECAY)


def sparse_weights() -> torch.Tensor:
    weights = torch.zeros(sum(rows * cols for rows, cols in SHAPES))
    for layer in layers(weights):
        connected = torch.rand_like(layer[:-1]).topk(15, dim=0).indices
        layer.scatter_(0, connected, torch.randn(connected.shape))
    return weights


def prepare(images: torch.Tensor) -> Iterator[torch.Tensor]:
    """Records the graph at once, and trains only when the result is iterated."""
    weights, rate = sparse_weights(), torch.zeros(())
    weights.grad = torch.zeros_like(weights)
    adam = torch.optim.Adam([weights], lr=rate, betas=(0.9, 0.99), fused=True, capturable=True)

    def step() -> None:
        write_gradient(weights, images[torch.randint(len(images), (BATCH,))], weights.grad)
        adam.step()

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def train(optimizer: torch.optim.Adam) -> Iterator[torch.Tensor]:
        for done in range(0, STEPS, 100):
            optimizer.param_groups[0]["lr"].fill_(RATE * min((done + 100) / 1000, 1 - done / STEPS))
            for _ in range(100):
                graph.replay()
            torch.cuda.synchronize()
            yield weights

    return train(adam)


def main() -> None:
    parser = race.parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    torch.set_default_device("cuda")
    torch.backends.cuda.matmul.allow_tf32 = True
    training, test = (read_images(args.folder / f"{name}-images-idx3-ubyte.gz") for name in ("train", "t10k"))
    for seed in range(args.runs):
        torch.manual_seed(seed)
        race.run("Adam", seed, prepare(training), partial(error, training), partial(error, test), args)


if __name__ == "__main__":
    main()
