"""These test the installed package. --device=gpu runs them on the GPU."""

from pathlib import Path

import numpy as np
import pytest

import hfopt


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", choices=["cpu", "gpu"])


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture
def wave(rng):
    inputs = rng.uniform(-1, 1, (200, 2))
    return inputs, np.sin(3 * inputs[:, 0]) * inputs[:, 1]


@pytest.fixture
def net(device):
    return hfopt.Network(hfopt.mlp([2, 16, 1]), backend=device, dtype="float64")
