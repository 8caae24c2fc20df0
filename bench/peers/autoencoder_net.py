"""The net of `hfopt-bench autoencoder`, with hand-written backpropagation. Its weights are one vector."""

import gzip
from itertools import pairwise
from pathlib import Path

import torch

WIDTHS = (784, 1000, 500, 250, 30, 250, 500, 1000, 784)
# Each layer's inputs, with one more for its bias, and its units.
SHAPES = [(inputs + 1, units) for inputs, units in pairwise(WIDTHS)]
CODE_LAYER, LAST_LAYER = 3, 7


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


def write_gradient(weights: torch.Tensor, images: torch.Tensor, decay: float, gradient: torch.Tensor) -> None:
    seen, matrices, parts = sweep(weights, images), layers(weights), layers(gradient)
    deltas = seen[-1] - images
    for k in range(LAST_LAYER, -1, -1):
        torch.mm(seen[k].T, deltas, out=parts[k][:-1])
        torch.sum(deltas, 0, out=parts[k][-1])
        if k > 0:
            deltas = deltas @ matrices[k][:-1].T
        if k > 0 and k - 1 != CODE_LAYER:
            deltas = torch.ops.aten.sigmoid_backward(deltas, seen[k])
    gradient.div_(len(images)).add_(weights, alpha=decay)


def sparse_weights() -> torch.Tensor:
    weights = torch.zeros(sum(rows * cols for rows, cols in SHAPES))
    for layer in layers(weights):
        connected = torch.rand_like(layer[:-1]).topk(15, dim=0).indices
        layer.scatter_(0, connected, torch.randn(connected.shape))
    return weights
