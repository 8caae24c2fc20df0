from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from . import _core
from ._custom import CustomActivation, CustomLoss, CustomPart


@dataclass(frozen=True)
class SoftLif:
    """The soft leaky integrate-and-fire activation, with constants of your choice.

    Its value at x is ``amplitude / (tau_ref + tau_rc * log(1 + 1 / j))``, where
    ``j = sigma * log(1 + exp(x / sigma))``. The activation "soft_lif" is the same as ``SoftLif()``.

    Parameters
    ----------
    sigma : float, default=1.0
        How much the firing threshold is smoothed.
    tau_rc : float, default=0.02
        The time constant of the membrane.
    tau_ref : float, default=0.002
        The refractory period.
    amplitude : float, default=0.01
        A factor on the firing rate.
    """

    sigma: float = 1.0
    tau_rc: float = 0.02
    tau_ref: float = 0.002
    amplitude: float = 0.01


@dataclass(frozen=True)
class Huber:
    """Huber's loss, which is quadratic for small errors and linear for large ones.

    Outliers affect it less than they affect the squared error. The loss "huber" is the same as ``Huber()``.

    Parameters
    ----------
    delta : float, default=1.0
        The size of error at which the loss becomes linear. In a Model or an estimator, its unit is the
        median distance of the targets from their median.
    """

    delta: float = 1.0


Activation: TypeAlias = (
    Literal["linear", "tanh", "logistic", "relu", "exponential", "gaussian", "softplus", "sine", "silu", "gelu"]
    | Literal["softmax", "soft_lif"]
    | SoftLif
    | CustomActivation
)
Loss: TypeAlias = Literal["squared", "softmax", "logistic", "huber", "absolute"] | Huber | CustomLoss
Cell: TypeAlias = Literal["none", "elman", "leaky", "gru", "lstm"]


@dataclass(frozen=True)
class Layer:
    """One layer of an Architecture.

    A dense layer computes ``activation(W x + b)``, where x is the outputs of its sources side by side.

    Parameters
    ----------
    width : int
        The number of units.
    activation : str, SoftLif or CustomActivation, default="linear"
        One of "linear", "tanh", "logistic", "relu", "exponential", "gaussian", "softplus", "sine", "silu",
        "gelu", "softmax" and "soft_lif". A GRU or LSTM layer must have "tanh".
    cell : {"none", "elman", "leaky", "gru", "lstm"}, default="none"
        Any cell but "none" makes the layer recurrent. Elman, GRU and LSTM cells follow PyTorch's equations.
        A leaky cell is an Elman cell whose units move only part of the way to their new values at each step.
    time_constants : sequence of float, default=()
        For a leaky cell, the time constants of the units, each of 1 step or more. Give one value for all
        units, or one for each.
    learns_initial_state : bool, default=False
        Whether the state before a sequence's first step is trained. Otherwise it is 0.
    name : str, default=""
        The name by which other layers, loss terms and the net's tensors refer to this layer. By default it
        is "layers.K", where K is the layer's position from 0.
    sources : sequence of str, default=()
        The names of the layers that feed this one, with "input" for the net's inputs. By default the source
        is the previous layer in the list, or for the first layer the inputs.
    adds : sequence of str, default=()
        The names of layers, or "input", whose outputs are added to ``W x + b`` without weights, as in a
        residual connection. They must have this layer's width. A GRU or LSTM layer cannot have any.
    learns_bias : bool, default=True
        Whether b is trained. Otherwise it stays 0.
    """

    width: int
    activation: Activation = "linear"
    _: KW_ONLY
    cell: Cell = "none"
    time_constants: Sequence[float] = ()
    learns_initial_state: bool = False
    name: str = ""
    sources: Sequence[str] = ()
    adds: Sequence[str] = ()
    learns_bias: bool = True


@dataclass(frozen=True)
class LossTerm:
    """A further loss on the outputs of any layer, which is added to an Architecture's main loss.

    Parameters
    ----------
    layer : str
        The name of the layer.
    loss : {"squared", "absolute", "huber", "softmax", "logistic"}, Huber or CustomLoss, default="squared"
        The loss on that layer's outputs.
    weight : float, default=1.0
        The factor by which this loss is multiplied.
    level : float, default=None
        A constant target for every output of the layer. With None, the targets come from the Dataset: its
        `targets` for the last layer, and its `layer_targets` for any other.

    Examples
    --------
    An L1 penalty that makes the outputs of the layer "code" sparse:

    >>> import hfopt
    >>> penalty = hfopt.LossTerm("code", "absolute", weight=1e-3, level=0)
    >>> layers = [hfopt.Layer(16, "relu", name="code"), hfopt.Layer(4)]
    >>> net = hfopt.Network(hfopt.Architecture(4, layers, terms=[penalty]))
    """

    layer: str
    loss: Loss = "squared"
    weight: float = 1.0
    level: float | None = None


@dataclass(frozen=True)
class Architecture:
    """The layers and the loss of a net, without its weights.

    The layers may form any graph without a cycle. For a plain chain, `mlp` and `rnn` are shorter.

    Parameters
    ----------
    inputs : int
        The number of input features.
    layers : sequence of Layer
        The layers. The last one gives the net's outputs. With a softmax or logistic loss it must be linear:
        it gives the logits, which prediction turns into probabilities.
    loss : {"squared", "absolute", "huber", "softmax", "logistic"}, Huber or CustomLoss, default="squared"
        The loss on the last layer. "softmax" is the cross-entropy for one class out of several, and
        "logistic" is that for outputs which each answer yes or no.
    terms : sequence of LossTerm, default=()
        Further losses, which are added to `loss`.

    Examples
    --------
    A net whose last layer sees the inputs as well as the hidden layer:

    >>> import hfopt
    >>> hidden = hfopt.Layer(8, "tanh", name="hidden")
    >>> out = hfopt.Layer(1, name="out", sources=["hidden", "input"])
    >>> hfopt.Network(hfopt.Architecture(3, [hidden, out])).state_dict()["out.weight"].shape
    (1, 11)
    """

    inputs: int
    layers: Sequence[Layer]
    loss: Loss = "squared"
    terms: Sequence[LossTerm] = ()


def architecture_from(fields: dict[str, Any]) -> Architecture:
    layers = tuple(Layer(**layer) for layer in fields["layers"])
    return Architecture(fields["inputs"], layers, fields["loss"], tuple(LossTerm(**term) for term in fields["terms"]))


def custom_parts_of(architecture: Architecture) -> list[CustomPart]:
    """Each once. A file or a pickle finds them by their names, so two different ones cannot share a name."""
    activations = [layer.activation for layer in architecture.layers]
    parts: dict[tuple[bool, str], CustomPart] = {}
    for part in [*activations, architecture.loss, *(term.loss for term in architecture.terms)]:
        if isinstance(part, CustomPart) and parts.setdefault((isinstance(part, CustomLoss), part.name), part) != part:
            raise _core.InputError(f"two different custom functions are both named {part.name!r}; rename one")
    return list(parts.values())


def mlp(widths: Sequence[int], activation: Activation = "tanh", loss: Loss = "squared") -> Architecture:
    """Describe a multilayer perceptron, which is a chain of dense layers.

    Parameters
    ----------
    widths : sequence of int
        The number of inputs, then the width of each hidden layer, and then the number of outputs.
    activation : str, SoftLif or CustomActivation, default="tanh"
        The activation of the hidden layers; `Layer` lists the names. The last layer is linear.
    loss : {"squared", "absolute", "huber", "softmax", "logistic"}, Huber or CustomLoss, default="squared"
        The loss that training minimizes.

    Returns
    -------
    Architecture
        The description, from which `Network` makes a net.

    Examples
    --------
    >>> import hfopt
    >>> [(layer.width, layer.activation) for layer in hfopt.mlp([4, 16, 3], "relu", "softmax").layers]
    [(16, 'relu'), (3, 'linear')]
    """
    return rnn(widths, "none", activation, loss)


def rnn(
    widths: Sequence[int], cell: Cell = "elman", activation: Activation = "tanh", loss: Loss = "squared"
) -> Architecture:
    """Describe a chain of recurrent layers, followed by a dense linear layer.

    Parameters
    ----------
    widths : sequence of int
        The number of inputs, then the width of each recurrent layer, and then the number of outputs.
    cell : {"elman", "leaky", "gru", "lstm", "none"}, default="elman"
        The kind of recurrent layer. Leaky units get time constants from 1 to 100 steps, in equal ratios.
    activation : str, SoftLif or CustomActivation, default="tanh"
        The activation of the recurrent layers; `Layer` lists the names. GRU and LSTM cells need "tanh".
    loss : {"squared", "absolute", "huber", "softmax", "logistic"}, Huber or CustomLoss, default="squared"
        The loss that training minimizes.

    Returns
    -------
    Architecture
        The description, from which `Network` makes a net.

    Examples
    --------
    >>> import hfopt
    >>> [layer.cell for layer in hfopt.rnn([1, 32, 1], "gru").layers]
    ['gru', 'none']
    """
    return architecture_from(_core.chain(widths, cell, activation, loss))
