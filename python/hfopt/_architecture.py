from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from . import _core


@dataclass(frozen=True)
class SoftLif:
    """An activation: amplitude / (tau_ref + tau_rc log(1 + 1 / j)), with j = sigma log(1 + exp(x / sigma))."""

    sigma: float = 1.0
    tau_rc: float = 0.02
    tau_ref: float = 0.002
    amplitude: float = 0.01


@dataclass(frozen=True)
class Huber:
    """A loss that is squared up to an error of `delta`, and linear beyond it."""

    delta: float = 1.0


Activation: TypeAlias = (
    Literal["linear", "tanh", "logistic", "relu", "exponential", "gaussian", "softplus", "sine", "silu", "gelu"]
    | Literal["softmax", "soft_lif"]
    | SoftLif
)
Loss: TypeAlias = Literal["squared", "softmax", "logistic", "huber", "absolute"] | Huber
Cell: TypeAlias = Literal["none", "elman", "leaky", "gru", "lstm"]


@dataclass(frozen=True)
class Layer:
    """activation(W x + b), where x is the outputs of its sources side by side. A cell makes it recurrent."""

    width: int
    activation: Activation = "linear"
    """A GRU's or LSTM's must be tanh."""
    _: KW_ONLY
    cell: Cell = "none"
    time_constants: Sequence[float] = ()
    """Of a leaky cell's units, in steps. One value stands for all."""
    learns_initial_state: bool = False
    name: str = ""
    """Default: "layers.K", from 0."""
    sources: Sequence[str] = ()
    """Names of layers, or "input". Default: the layer before it."""
    adds: Sequence[str] = ()
    """Layers of its own width, or the input, that are added to W x + b as they are."""
    learns_bias: bool = True
    """If not, b is 0 from the start, and training leaves it as it is."""


@dataclass(frozen=True)
class LossTerm:
    """A multiple of a loss on a layer's outputs. The targets are all `level`, or else come with the Dataset."""

    layer: str
    loss: Loss = "squared"
    weight: float = 1.0
    level: float | None = None


@dataclass(frozen=True)
class Architecture:
    """Any graph of layers without a cycle. The last gives the outputs, or the logits of a softmax or logistic loss."""

    inputs: int
    layers: Sequence[Layer]
    loss: Loss = "squared"
    terms: Sequence[LossTerm] = ()


def architecture_from(fields: dict[str, Any]) -> Architecture:
    layers = tuple(Layer(**layer) for layer in fields["layers"])
    return Architecture(fields["inputs"], layers, fields["loss"], tuple(LossTerm(**term) for term in fields["terms"]))


def mlp(widths: Sequence[int], activation: Activation = "tanh", loss: Loss = "squared") -> Architecture:
    """`widths` runs from the inputs to the outputs. The last layer is linear."""
    return rnn(widths, "none", activation, loss)


def rnn(
    widths: Sequence[int], cell: Cell = "elman", activation: Activation = "tanh", loss: Loss = "squared"
) -> Architecture:
    """As mlp, with recurrent hidden layers."""
    return architecture_from(_core.chain(widths, cell, activation, loss))
