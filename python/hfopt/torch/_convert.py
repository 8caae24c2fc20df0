"""Converts between a Network and PyTorch's modules."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from operator import attrgetter
from typing import TypeAlias

import torch
from torch import nn

from .._architecture import Activation, Architecture, Cell, Layer, Loss
from .._backend import Backend, Device, log
from .._core import InputError
from .._help import with_plain_signatures
from .._model import Model
from .._network import Network
from ._graph import LayerGraph, layer_names, layers_with_tensors
from ._scaling import ScaledNet

Chain: TypeAlias = nn.Module | Iterable[nn.Module]

_ACTIVATIONS: dict[Activation, nn.Module] = {
    "tanh": nn.Tanh(),
    "logistic": nn.Sigmoid(),
    "relu": nn.ReLU(),
    "softplus": nn.Softplus(),
    "silu": nn.SiLU(),
    "gelu": nn.GELU(),
    "softmax": nn.Softmax(dim=-1),
}
_CELLS: dict[Cell, type[nn.Module]] = {"elman": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


@with_plain_signatures
class StepOutputs(nn.Module):
    """A module that lets a recurrent module stand in a Sequential.

    PyTorch's RNN, GRU and LSTM return both their outputs and their last state. Put this after one of them, so
    that the next module receives only the outputs.
    """

    def forward(self, outputs_and_state: tuple[torch.Tensor, object]) -> torch.Tensor:
        """Drop the last state from the result of a recurrent module.

        Parameters
        ----------
        outputs_and_state : tuple of (Tensor, state)
            What the recurrent module returned.

        Returns
        -------
        Tensor
            Its outputs at every step.
        """
        return outputs_and_state[0]


def _links(chain: Chain) -> Iterator[nn.Module]:
    # A subclass with its own forward, such as a residual block, is no chain.
    if not isinstance(chain, nn.Module) or (
        isinstance(chain, nn.Sequential | nn.ModuleList)
        and type(chain).forward in (nn.Sequential.forward, nn.ModuleList.forward)
    ):
        for part in chain:
            yield from _links(part)
    elif not isinstance(chain, nn.Identity | StepOutputs):
        yield chain


def _activation_of(module: nn.Module) -> Activation | None:
    for name, known in _ACTIVATIONS.items():
        settings = ("beta", "threshold", "approximate", "dim")
        if type(module) is type(known) and all(getattr(module, s, None) == getattr(known, s, None) for s in settings):
            return name
    return None


def _read(chain: Chain) -> tuple[int, list[Layer], list[torch.Tensor | None]]:
    """The number of inputs, the layers, and their tensors in the net's order, with None for an absent bias."""
    layers: list[Layer] = []
    tensors: list[torch.Tensor | None] = []
    for module in _links(chain):
        cell = next((cell for cell, kind in _CELLS.items() if type(module) is kind), None)
        if isinstance(module, nn.Dropout):
            continue
        if type(module) is nn.Linear:
            layers.append(Layer(module.out_features, learns_bias=module.bias is not None))
            tensors += [module.weight, module.bias]
        elif cell and not module.bidirectional and not module.proj_size:
            for k in range(module.num_layers):
                nonlinearity: Activation = getattr(module, "nonlinearity", "tanh")
                layers.append(Layer(module.hidden_size, nonlinearity, cell=cell, learns_bias=module.bias))
                parts = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
                tensors += [getattr(module, f"{part}_l{k}", None) for part in parts]
        elif (activation := _activation_of(module)) and layers and layers[-1].activation == "linear":
            layers[-1] = replace(layers[-1], activation=activation)
        else:
            raise InputError(
                f"hfopt has no match for {module!r} here; give a Sequential or a list of Linear, RNN, GRU and LSTM "
                f"modules, in which a Linear may be followed by one of: {', '.join(map(repr, _ACTIVATIONS.values()))}"
            )
    if not tensors or tensors[0] is None:
        raise InputError("the modules have no weights")
    present = [tensor for tensor in tensors if tensor is not None]
    if len({tensor.data_ptr() for tensor in present}) < len(present):
        raise InputError("hfopt has no match for weights that several modules share")
    if not all(isinstance(tensor, nn.Parameter) for tensor in present):
        raise InputError("hfopt has no match for weights that a module computes, as under spectral_norm or pruning")
    return tensors[0].shape[1], layers, tensors


@with_plain_signatures
def from_module(chain: Chain, *, loss: Loss = "squared", backend: Backend | Device = "auto") -> Network:
    """Make a Network with the layers, the dtype and a copy of the weights of PyTorch modules.

    The net has no dropout, and a bias that the modules lack stays 0. It always takes sequences batch first,
    as (n_sequences, n_steps, n_features).

    Parameters
    ----------
    chain : Module or iterable of Module
        A Sequential or a list of Linear, RNN, GRU and LSTM modules. A Linear may be followed by Tanh, Sigmoid,
        ReLU, Softplus, SiLU, GELU or ``Softmax(dim=-1)``.
    loss : {"squared", "absolute", "huber", "softmax", "logistic"} or Huber, default="squared"
        The loss that training minimizes. For "softmax" or "logistic", the last module must give the logits.
    backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
        Where the net will compute.

    Returns
    -------
    Network
        The net. Training it does not change the modules; `copy_weights` does that.

    Raises
    ------
    InputError
        If hfopt has no match for one of the modules.

    Examples
    --------
    >>> import hfopt.torch
    >>> from torch import nn
    >>> modules = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
    >>> net = hfopt.torch.from_module(modules)
    >>> summary = hfopt.train(net, ([0.0, 0.5, 1.0], [1.0, 0.0, 1.0]), max_updates=10)
    >>> hfopt.torch.copy_weights(net, modules)
    """
    modules = list(_links(chain))
    inputs, layers, tensors = _read(modules)
    if not all(getattr(module, "batch_first", True) for module in modules):
        log(b"the modules take sequences with the steps first, but the net takes (sequences, steps, features)")
    if any(module.p if isinstance(module, nn.Dropout) else getattr(module, "dropout", 0) for module in modules):
        log(b"the modules have Dropout, but the net trains without it; its weight decay is there for the same purpose")
    if not all(tensor is None or tensor.requires_grad for tensor in tensors):
        log(b"some weights have requires_grad=False, but the net trains them all, unless you name them in `frozen`")
    is_double = any(tensor is not None and tensor.dtype == torch.float64 for tensor in tensors)
    network = Network(Architecture(inputs, layers, loss), backend=backend, dtype="float64" if is_double else "float32")
    network.load_state_dict(
        {
            name: 0 * drawn if tensor is None else tensor.detach().cpu().double().numpy()
            for (name, drawn), tensor in zip(network.state_dict().items(), tensors, strict=True)
        }
    )
    return network


def _has_module(layer: Layer) -> bool:
    if layer.cell == "none":
        return layer.activation in ("linear", *_ACTIVATIONS)
    return layer.cell in _CELLS and layer.activation in ("tanh", "relu") and not layer.learns_initial_state


def _why_no_chain(architecture: Architecture) -> str | None:
    names = layer_names(architecture)
    for layer, name, before in zip(architecture.layers, names, ["input", *names], strict=False):
        if layer.adds or tuple(layer.sources) not in ((), (before,)):
            return f"{name} is no link of a chain"
        if not _has_module(layer):
            return f"PyTorch has no module for {layer}"
    return None


@with_plain_signatures
def copy_weights(network: Network, chain: Chain) -> None:
    """Copy the weights of a net into PyTorch modules that have the same layers.

    Parameters
    ----------
    network : Network
        The net to copy from.
    chain : Module or iterable of Module
        The modules to change, in a form that `from_module` accepts.

    Raises
    ------
    InputError
        If the modules do not match the net. They are then left as they were.
    """
    _, layers, tensors = _read(chain)
    if reason := _why_no_chain(network.architecture):
        raise InputError(f"{reason}; take its weights from the net's state_dict")
    form = attrgetter("width", "activation", "cell")
    if list(map(form, layers)) != list(map(form, network.architecture.layers)):
        raise InputError(f"the modules' layers or activations are not those of {network}")
    pairs = list(zip(network.state_dict().items(), tensors, strict=True))
    for (name, ours), theirs in pairs:
        if theirs is None and ours.any():
            raise InputError(f"the modules have no bias to take {name}; freeze it while training, or give them one")
        if theirs is not None and theirs.shape != ours.shape:
            raise InputError(f"{name} has the shape {ours.shape}, but the module's has {tuple(theirs.shape)}")
    with torch.no_grad():
        for (_, ours), theirs in pairs:
            if theirs is not None:
                theirs.copy_(torch.from_numpy(ours))


def _holds_fixed_biases(network: Network) -> bool:
    """PyTorch's modules either learn their biases or have none."""
    return any(
        not layer.learns_bias and name.startswith("bias") and values.any()
        for layer, tensors in layers_with_tensors(network)
        for name, values in tensors.items()
    )


def _sequential(network: Network) -> nn.Sequential:
    dtype = getattr(torch, network.dtype.name)
    modules = nn.Sequential()
    inputs = network.architecture.inputs
    for layer in network.architecture.layers:
        if layer.cell == "none":
            modules.append(nn.Linear(inputs, layer.width, bias=layer.learns_bias, dtype=dtype))
            if layer.activation != "linear":
                modules.append(deepcopy(_ACTIVATIONS[layer.activation]))
        else:
            settings = {"nonlinearity": layer.activation} if layer.cell == "elman" else {}
            cells = _CELLS[layer.cell]
            modules.append(
                cells(inputs, layer.width, bias=layer.learns_bias, batch_first=True, dtype=dtype, **settings)
            )
            modules.append(StepOutputs())
        inputs = layer.width
    copy_weights(network, modules)
    return modules


@with_plain_signatures
def to_module(network: Network | Model) -> nn.Module:
    """Make a PyTorch module that computes what a net or a model does, with a copy of its weights.

    ``torch.onnx.export`` can turn the module into ONNX. If it is recurrent, it takes sequences batch first, and
    starts each from the initial state.

    Parameters
    ----------
    network : Network or Model
        The net, with any graph of layers, or the model.

    Returns
    -------
    torch.nn.Module
        For a Network, a module from its inputs to its outputs, which for a classifier are logits. It is a
        Sequential if the net is a plain chain of layers that PyTorch has modules for.
        For a Model, a module from raw numbers to raw predictions or probabilities. Their columns are
        `Model.inputs` and `Model.outputs`. NaN is a missing cell, a category is its number in
        `Model.categories`, and a date is its days since the start of 1970.

    Raises
    ------
    InputError
        If the model forecasts.

    Examples
    --------
    >>> import hfopt.torch
    >>> modules = hfopt.torch.to_module(hfopt.Network(hfopt.mlp([2, 8, 1])))
    >>> [type(module).__name__ for module in modules]
    ['Linear', 'Tanh', 'Linear']
    """
    if isinstance(network, Model):
        return ScaledNet(network, to_module(network.network))
    if not isinstance(network, Network):
        raise TypeError(f"expected a Network or a Model, such as an estimator's model_, not {type(network).__name__}")
    # PyTorch's modules draw first weights, which should not move the caller's random numbers on.
    with torch.random.fork_rng(devices=[]):
        is_chain = not _why_no_chain(network.architecture) and not _holds_fixed_biases(network)
        return _sequential(network) if is_chain else LayerGraph(network)
