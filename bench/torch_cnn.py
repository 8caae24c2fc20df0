"""A convolutional net of 1.2 million parameters on MNIST, with hfopt.torch.HessianFree and with Adam, in float32.

The clock stands still while the test accuracy is measured. HFOPT_DATA must name a folder with mnist/.
"""

import argparse
import gzip
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from hfopt.torch import HessianFree

Step = Callable[[Tensor, Tensor], object]
LEVELS = (0.98, 0.99)


def read(part: str) -> tuple[Tensor, Tensor]:
    def numbers(kind: str, offset: int) -> Tensor:
        data = gzip.decompress((Path(os.environ["HFOPT_DATA"]) / f"mnist/{part}-{kind}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=offset).to(torch.get_default_device())

    return (numbers("images-idx3", 16).view(-1, 1, 28, 28) - 33.3) / 78.6, numbers("labels-idx1", 8).long()


def make_net() -> nn.Module:
    features = [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    return nn.Sequential(*features, nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))


def hfopt(net: nn.Module) -> Step:
    step: Step = HessianFree(net, "cross_entropy").step
    return step


def adam(net: nn.Module) -> Step:
    optimizer = torch.optim.Adam(net.parameters(), fused=True)

    def step(images: Tensor, labels: Tensor) -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(images), labels).backward()
        optimizer.step()

    return step


def race(method: Callable[[nn.Module], Step], batch: int, seconds: float, seed: int) -> None:
    (images, labels), (test_images, test_labels) = read("train"), read("t10k")
    method(make_net())(images[:batch], labels[:batch])  # It loads the libraries.
    torch.manual_seed(seed)
    net, elapsed, cases, reached = make_net(), 0.0, 0, dict[float, str]()
    step = method(net)
    while elapsed < seconds:
        for stretch in torch.randperm(len(labels)).split(6000):
            begin = time.perf_counter()
            for rows in stretch.split(batch):
                step(images[rows], labels[rows])
            next(net.parameters()).sum().item()  # It waits for the device.
            elapsed, cases = elapsed + time.perf_counter() - begin, cases + len(stretch)
            with torch.no_grad():
                guesses = torch.cat([net(part).argmax(1) for part in test_images.split(1000)])
            accuracy = (guesses == test_labels).float().mean().item()
            reached = {level: f"{level:.0%} at {elapsed:.2f} s" for level in LEVELS if accuracy >= level} | reached
            if elapsed >= seconds:
                break
    line = f"{method.__name__:6} batch {batch:5}: {accuracy:.2%} after {cases / len(labels):.1f} epochs"
    if images.is_cuda:
        free, total = torch.cuda.mem_get_info()
        line += f", {(total - free) / 1e9:.1f} GB of the GPU in use"
    print(line, *reached.values(), sep="; ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--adam-batches", type=int, nargs="*", default=[250, 1000])
    parser.add_argument("--batches", type=int, nargs="*", default=[1000])
    args = parser.parse_args()
    torch.set_default_device(args.device)
    for method, batches in ((adam, args.adam_batches), (hfopt, args.batches)):
        for batch in batches:
            race(method, batch, args.seconds, args.seed)


if __name__ == "__main__":
    main()
