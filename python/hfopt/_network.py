import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._architecture import Architecture, architecture_from, custom_parts_of
from ._arrays import DTYPES, Array, Rows, Vector, dtype_name, input_rows, numbers, vector
from ._backend import Backend, Device, backend_of
from ._core import InputError
from ._custom import CustomPart, parts_to_load
from ._dataset import Data, views_of
from ._options import Initialization, TrainOptions, split_options
from ._results import Summary, summary_from
from ._tensors import view_of

Path: TypeAlias = str | PathLike[str]


class Network:
    """A neural net with its weights, which `train` trains.

    A Network works on the numbers exactly as they are given, so scale its inputs and targets to a size near 1.
    `Model` and the estimators do that for you. A Network can be pickled. It also takes the arrays of PyTorch,
    CuPy and JAX, on the host or on a GPU, and always returns NumPy arrays.

    Parameters
    ----------
    architecture : Architecture
        The layers and the loss, as `mlp` or `rnn` returns them.
    backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
        Where to compute. "auto" uses the GPU if there is one, and otherwise the CPU.
    dtype : {"float32", "float64"} or numpy dtype, default="float32"
        The type of the weights and of the arithmetic.
    seed : int, default=0
        The random seed for the initial weights.
    initialization : dict, default=None
        How the initial weights are drawn; see `Initialization`.

    Examples
    --------
    >>> import hfopt
    >>> net = hfopt.Network(hfopt.mlp([2, 8, 1]))
    >>> net.parameters.shape
    (33,)
    >>> net.predict([[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]).shape
    (3, 1)
    """

    def __init__(
        self,
        architecture: Architecture,
        *,
        backend: Backend | Device = "auto",
        dtype: DTypeLike = "float32",
        seed: int = 0,
        initialization: Initialization | None = None,
    ) -> None:
        if not isinstance(architecture, Architecture):
            raise TypeError(f"a Network needs an Architecture, such as hfopt.mlp([2, 8, 1]), not {architecture!r}")
        backend = backend_of(backend)
        options = {"dtype": dtype_name(dtype), "seed": seed, "initialization": initialization}
        self._adopt(_core.Network(backend._core, architecture, options), backend)

    def _adopt(self, core: _core.Network, backend: Backend) -> Self:
        self._core = core
        self._backend = backend
        self._architecture = architecture_from(core.architecture())
        self._custom = custom_parts_of(self._architecture)
        self._dtype = DTYPES[core.dtype()]
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._places: dict[str, range] = {}
        for tensor in core.tensors():
            first = tensor["range"]["first"]
            self._shapes[tensor["name"]] = tensor["shape"]
            self._places[tensor["name"]] = range(first, first + tensor["range"]["count"])
        return self

    @classmethod
    def load(cls, path: Path, *, backend: Backend | Device = "auto", custom: Sequence[CustomPart] = ()) -> Self:
        """Read a net from a file that `save` wrote.

        The file of a Model gives that model's net, with a warning, because the net alone takes and gives
        standardised numbers. Use `Model.load` for such a file.

        Parameters
        ----------
        path : str or path-like
            The file.
        backend : {"auto", "cpu", "gpu"} or Backend, default="auto"
            Where the net will compute. It need not be where the net was trained.
        custom : sequence of CustomActivation or CustomLoss, default=()
            Your own functions that the net uses, of which the file holds only the names.

        Returns
        -------
        Network
            The net.
        """
        backend = backend_of(backend)
        model = _core.Model.load(backend._core, path, parts_to_load(custom))
        if not model.is_bare():
            warnings.warn(
                f"{str(path)!r} holds a Model, whose network alone takes and gives standardised numbers; for raw "
                "rows, use Model.load, and for that network without this warning, Model.load(path).network",
                stacklevel=2,
            )
        return cls.__new__(cls)._adopt(model.network(), backend)

    def save(self, path: Path) -> None:
        """Write the net to a safetensors file, with the state of any resumable run.

        Parameters
        ----------
        path : str or path-like
            The file. If writing fails, an earlier file at this path is left whole.
        """
        self._core.save(path)

    @property
    def backend(self) -> Backend:
        """The Backend on which the net computes."""
        return self._backend

    @property
    def architecture(self) -> Architecture:
        """The Architecture that describes the net's layers and loss."""
        return self._architecture

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the weights and of the arithmetic, which is float32 or float64."""
        return self._dtype

    @property
    def parameters(self) -> Vector:
        """A read-only copy of all weights and biases, as one float64 vector.

        It holds the tensors of `state_dict` in order, each row by row. To change them, assign a whole vector.
        """
        flat = self._core.parameters()
        flat.flags.writeable = False
        return flat

    @parameters.setter
    def parameters(self, flat: ArrayLike) -> None:
        self._core.set_parameters(vector(flat, "the parameters"))

    def state_dict(self) -> dict[str, Array]:
        """Copy the weights and biases, tensor by tensor.

        Returns
        -------
        dict of str to ndarray
            Each tensor in PyTorch's layout, under the name that it has in a saved file.

        Examples
        --------
        >>> import hfopt
        >>> list(hfopt.Network(hfopt.mlp([2, 8, 1])).state_dict())
        ['layers.0.weight', 'layers.0.bias', 'layers.1.weight', 'layers.1.bias']
        """
        flat = self._core.parameters().astype(self._dtype, copy=False)
        return {name: flat[at.start : at.stop].reshape(self._shapes[name]) for name, at in self._places.items()}

    def load_state_dict(self, tensors: Mapping[str, ArrayLike]) -> None:
        """Replace all weights and biases.

        Parameters
        ----------
        tensors : dict of str to array-like
            The new values, with exactly the names and shapes that `state_dict` returns.
        """
        if tensors.keys() != self._shapes.keys():
            raise InputError(f"the net has the tensors {', '.join(self._shapes)}, not {', '.join(tensors)}")
        arrays = {name: numbers(tensors[name], name) for name in self._shapes}
        for name, array in arrays.items():
            if array.shape != self._shapes[name]:
                raise InputError(f"{name} must have the shape {self._shapes[name]}, not {array.shape}")
        self.parameters = np.concatenate([array.ravel() for array in arrays.values()])

    def predict(self, inputs: ArrayLike) -> Array:
        """Compute the net's outputs.

        Parameters
        ----------
        inputs : array-like of shape (n_rows, n_features) or (n_sequences, n_steps, n_features)
            The inputs. A recurrent net takes an array of two dimensions as the steps of one sequence.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs) or (n_sequences, n_steps, n_outputs)
            The outputs for each row or step. With a softmax or logistic loss they are probabilities.
        """
        rows, leading = input_rows(inputs, self._backend)
        outputs = self._make_outputs(rows)
        if len(leading) == 2:
            self._core.advance(view_of(rows, self._backend), self.initial_state(leading[0]), outputs)
        else:
            self._core.predict(view_of(rows, self._backend), outputs)
        return outputs.reshape(*leading, outputs.shape[1])

    def jacobian(self, inputs: ArrayLike) -> Array:
        """Compute the derivatives of `predict` by the inputs.

        Parameters
        ----------
        inputs : array-like of shape (n_rows, n_features) or (n_sequences, n_steps, n_features)
            The inputs, as for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, n_features) or (n_sequences, n_steps, n_outputs, n_features)
            A matrix for each row. For a recurrent net, it has the derivatives of a step's outputs by that same
            step's inputs.

        Examples
        --------
        >>> import hfopt
        >>> hfopt.Network(hfopt.mlp([2, 8, 3])).jacobian([[0.0, 1.0]]).shape
        (1, 3, 2)
        """
        rows, leading = input_rows(inputs, self._backend)
        steps = leading[-1]
        parts = [rows[first : first + steps] for first in range(0, len(rows), steps)] if len(rows) > steps else [rows]
        stack = np.concatenate([self._core.jacobian(view_of(part, self._backend)) for part in parts], dtype=self._dtype)
        return stack.reshape(*leading, self._architecture.layers[-1].width, rows.shape[1])

    def to_c(self, prefix: str = "hfopt") -> str:
        """Write the net as one C99 file, as `Model.to_c` does for a model.

        Parameters
        ----------
        prefix : str, default="hfopt"
            What every name in the file begins with.

        Returns
        -------
        str
            The text of the file.
        """
        return self._core.to_c(prefix)

    def initial_state(self, sequences: int = 1) -> Array:
        """Make the state that a recurrent net has before its first step, to pass to `advance`.

        Parameters
        ----------
        sequences : int, default=1
            The number of sequences that will run side by side.

        Returns
        -------
        ndarray of shape (sequences, n_state)
            A row for each sequence. It holds the hidden state of each recurrent layer in turn, with an LSTM's
            cell state after its hidden state.
        """
        return self._core.initial_state(sequences)

    def advance(self, inputs: ArrayLike, state: Array) -> Array:
        """Run a recurrent net onward from a state, and update that state in place.

        Parameters
        ----------
        inputs : array-like of shape (n_sequences, n_steps, n_features) or (n_sequences, n_features)
            The next inputs. An array of two dimensions holds one step of each sequence.
        state : ndarray of shape (n_sequences, n_state)
            The state, as `initial_state` made it or an earlier call left it.

        Returns
        -------
        ndarray of shape (n_sequences, n_steps, n_outputs) or (n_sequences, n_outputs)
            The outputs at those steps.

        Examples
        --------
        >>> import hfopt
        >>> import numpy as np
        >>> net = hfopt.Network(hfopt.rnn([1, 8, 1], "gru"))
        >>> state = net.initial_state()
        >>> steps = [net.advance([[x]], state)[0] for x in (0.1, 0.2, 0.3)]
        >>> np.allclose(steps, net.predict([[0.1], [0.2], [0.3]]), atol=1e-5)
        True
        """
        rows, leading = input_rows(inputs, self._backend)
        if not (isinstance(state, np.ndarray) and state.dtype in DTYPES.values() and state.flags.writeable):
            raise InputError("the state must be a writable array of floats, as initial_state returns")
        if state.ndim != 2 or len(state) != leading[0]:
            raise InputError(f"the inputs have {leading[0]} sequences, but the state has the shape {state.shape}")
        outputs = self._make_outputs(rows)
        self._core.advance(view_of(rows, self._backend), state, outputs)
        return outputs.reshape(*leading, outputs.shape[1])

    def layer_outputs(self, inputs: ArrayLike, layer: str) -> Array:
        """Compute the outputs of any one layer.

        Parameters
        ----------
        inputs : array-like of shape (n_rows, n_features) or (n_sequences, n_steps, n_features)
            The net's inputs, as for `predict`.
        layer : str
            The name of the layer, such as "layers.0".

        Returns
        -------
        ndarray of shape (n_rows, width) or (n_sequences, n_steps, width)
            The layer's outputs for each row or step. A classifier's logits are not turned into probabilities.
        """
        rows, leading = input_rows(inputs, self._backend)
        is_recurrent = any(layer.cell != "none" for layer in self._architecture.layers)
        steps = leading[-1] if is_recurrent or len(leading) == 2 else 1
        outputs = self._core.layer_outputs({"inputs": view_of(rows, self._backend), "steps": steps}, layer)
        return outputs.reshape(*leading, outputs.shape[1])

    def loss(self, data: Data) -> float:
        """Compute the loss at the present weights, without weight decay.

        Parameters
        ----------
        data : Dataset or tuple of (inputs, targets)
            The cases to score.

        Returns
        -------
        float
            The loss, summed over outputs and steps, and averaged over rows or sequences. The squared loss of
            an output is half the square of its error.
        """
        return self._core.loss(views_of(data, self._backend))

    def gradient(self, data: Data) -> Vector:
        """Compute the gradient of `loss` with respect to the parameters.

        Parameters
        ----------
        data : Dataset or tuple of (inputs, targets)
            The cases over which the loss is averaged.

        Returns
        -------
        ndarray of shape (n_parameters,)
            The gradient, in the order of `parameters`.
        """
        return self._core.gradient(views_of(data, self._backend))

    def _make_outputs(self, rows: Rows) -> Array:
        return np.empty((len(rows), self._architecture.layers[-1].width), self._dtype)

    def __repr__(self) -> str:
        return f"<hfopt.Network {self._core.describe()}, {self._dtype} on the {self._backend.device}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._backend, self._core.to_bytes(), *self._custom

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        backend, file, *custom = state
        self._adopt(_core.Model.from_bytes(backend._core, file, parts_to_load(custom)).network(), backend)


def checked(network: Network) -> Network:
    if not isinstance(network, Network):
        raise TypeError(f"expected a Network, such as hfopt.Network(architecture), not {type(network).__name__}")
    return network


def train(network: Network, data: Data, *, validation: Data | None = None, **options: Unpack[TrainOptions]) -> Summary:
    """Train a net in place, starting from its present weights.

    Other Python threads can run meanwhile. Ctrl-C, or an exception in the callback, ends the run after the
    update under way, and is raised once the net holds its best weights.

    Parameters
    ----------
    network : Network
        The net to train.
    data : Dataset or tuple of (inputs, targets)
        The training cases.
    validation : Dataset or tuple of (inputs, targets), default=None
        Cases that are scored after each update, but not trained on. The run stops early when their loss no
        longer improves, and keeps the weights that did best on them.
    **options
        Any of the keys of `TrainOptions`, such as `max_updates`, `weight_decay` or `callback`.

    Returns
    -------
    Summary
        Why the run stopped, its final loss, and the history of its updates.

    Examples
    --------
    >>> import hfopt
    >>> import numpy as np
    >>> inputs = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> targets = np.sin(3 * inputs[:, 0]) * inputs[:, 1]
    >>> net = hfopt.Network(hfopt.mlp([2, 16, 1]))
    >>> summary = hfopt.train(net, (inputs, targets), max_updates=50)
    >>> summary.loss < 1e-3
    True
    """
    fields, callback = split_options(options, checked(network)._places)
    held_out = None if validation is None else views_of(validation, network.backend)
    return summary_from(network._core.train(views_of(data, network.backend), held_out, fields, callback))
