"""Any graph of layers as a PyTorch module."""

import math
from graphlib import TopologicalSorter

import numpy as np
import torch
from torch import nn

from .._architecture import Activation, Architecture, Layer, SoftLif
from .._arrays import Array
from .._core import InputError
from .._custom import CustomActivation
from .._network import Network


def _firing_rate(sums: torch.Tensor, lif: SoftLif) -> torch.Tensor:
    # Far below 0, the current sigma softplus(z) underflows, and log(1 + 1 / current) is -log(sigma) - z.
    z = sums / lif.sigma
    current = lif.sigma * nn.functional.softplus(z.clamp(min=-40))
    log_term = torch.where(z < -40, -math.log(lif.sigma) - z, torch.log1p(1 / current))
    return lif.amplitude / (lif.tau_ref + lif.tau_rc * log_term)


_FUNCTIONS = {
    "linear": lambda x: x,
    "tanh": torch.tanh,
    "logistic": torch.sigmoid,
    "relu": torch.relu,
    "exponential": torch.exp,
    "gaussian": lambda x: torch.exp(-x * x),
    "softplus": nn.functional.softplus,
    "sine": torch.sin,
    "silu": nn.functional.silu,
    "gelu": nn.functional.gelu,
    "softmax": lambda x: x.softmax(-1),
    "soft_lif": lambda x: _firing_rate(x, SoftLif()),
}


def activate(activation: Activation, sums: torch.Tensor) -> torch.Tensor:
    assert not isinstance(activation, CustomActivation)
    return _firing_rate(sums, activation) if isinstance(activation, SoftLif) else _FUNCTIONS[activation](sums)


def layer_names(architecture: Architecture) -> list[str]:
    return [layer.name or f"layers.{k}" for k, layer in enumerate(architecture.layers)]


def layers_with_tensors(network: Network) -> list[tuple[Layer, dict[str, Array]]]:
    """Each layer with its own tensors, under names such as "weight" and "bias"."""
    tensors: dict[str, dict[str, Array]] = {name: {} for name in layer_names(network.architecture)}
    for key, values in network.state_dict().items():
        name, _, part = key.rpartition(".")
        tensors[name][part] = values
    return list(zip(network.architecture.layers, tensors.values(), strict=True))


class Weighted(nn.Module):
    """A layer with its tensors as parameters, under the names that they have in the net."""

    def __init__(self, layer: Layer, tensors: dict[str, Array]) -> None:
        super().__init__()
        if isinstance(layer.activation, CustomActivation):
            raise InputError(f"PyTorch cannot run the activation {layer.activation.name!r}, which is written in NumPy")
        self.layer = layer
        for name, values in tensors.items():
            is_learned = layer.learns_bias or not name.startswith("bias")
            self.register_parameter(name, nn.Parameter(torch.tensor(values), requires_grad=is_learned))


class Dense(Weighted):
    def forward(self, inputs: torch.Tensor, addends: list[torch.Tensor]) -> torch.Tensor:
        return activate(self.layer.activation, sum(addends, nn.functional.linear(inputs, self.weight, self.bias)))


class Stepped(Weighted):
    """Elman or leaky cells with any activation and addends, which PyTorch has no module for."""

    def __init__(self, layer: Layer, tensors: dict[str, Array]) -> None:
        super().__init__(layer, tensors)
        self.register_buffer("rates", self.weight_hh.new_tensor(1 / np.array(layer.time_constants or [1])))

    def forward(self, inputs: torch.Tensor, addends: list[torch.Tensor]) -> torch.Tensor:
        sums = sum(addends, nn.functional.linear(inputs, self.weight_ih, self.bias_ih))
        state = self.initial_state if self.layer.learns_initial_state else sums.new_zeros(self.layer.width)
        steps = []
        for of_inputs in sums.unbind(-2):
            goal = activate(
                self.layer.activation, of_inputs + nn.functional.linear(state, self.weight_hh, self.bias_hh)
            )
            state = state + self.rates * (goal - state) if self.layer.cell == "leaky" else goal
            steps.append(state)
        return torch.stack(steps, -2)


class Gated(nn.Module):
    """PyTorch's own GRU or LSTM, which ONNX has an operator for."""

    def __init__(self, layer: Layer, tensors: dict[str, Array]) -> None:
        super().__init__()
        own = {f"{name}_l0": torch.tensor(values) for name, values in tensors.items() if name != "initial_state"}
        weights, kind = own["weight_ih_l0"], nn.LSTM if layer.cell == "lstm" else nn.GRU
        self.cells = kind(weights.shape[1], layer.width, batch_first=True, dtype=weights.dtype)
        self.cells.load_state_dict(own)
        self.initial_state = (
            nn.Parameter(torch.tensor(tensors["initial_state"])) if layer.learns_initial_state else None
        )

    def forward(self, inputs: torch.Tensor, addends: list[torch.Tensor]) -> torch.Tensor:
        if self.initial_state is None:
            return self.cells(inputs)[0]
        parts = self.initial_state.split(self.cells.hidden_size)
        states = tuple(part.expand(1, *inputs.shape[:-2], -1).contiguous() for part in parts)
        return self.cells(inputs, states if isinstance(self.cells, nn.LSTM) else states[0])[0]


class LayerGraph(nn.Module):
    """A net whose layers may read and add any others. `layers` has a module for each, in the net's order."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        layers = network.architecture.layers
        names = layer_names(network.architecture)
        positions = {name: k for k, name in enumerate(names)} | {"input": -1}
        self.sources = [[positions[name] for name in layer.sources] or [k - 1] for k, layer in enumerate(layers)]
        self.addends = [[positions[name] for name in layer.adds] for layer in layers]
        reads = {k: self.sources[k] + self.addends[k] for k in range(len(layers))}
        self.order = [k for k in TopologicalSorter(reads).static_order() if k >= 0]

        kinds = {"none": Dense, "elman": Stepped, "leaky": Stepped, "gru": Gated, "lstm": Gated}
        self.layers = nn.ModuleList(
            kinds[layer.cell](layer, tensors) for layer, tensors in layers_with_tensors(network)
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = {-1: inputs}
        for k in self.order:
            joined = torch.cat([outputs[source] for source in self.sources[k]], -1)
            outputs[k] = self.layers[k](joined, [outputs[addend] for addend in self.addends[k]])
        return outputs[len(self.layers) - 1]
