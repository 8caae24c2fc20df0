import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._architecture import Architecture, architecture_from
from ._arrays import DTYPES, Array, Vector, dtype_name, input_rows, numbers, vector
from ._backend import Backend, Device, backend_of
from ._core import InputError
from ._dataset import Data, views_of
from ._options import Initialization, TrainOptions, split_options
from ._results import Summary, summary_from

Path: TypeAlias = str | PathLike[str]


class Network:
    """A net with its weights. It works on the numbers as they are given, so scale them to a size near 1."""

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
        self._dtype = DTYPES[core.dtype()]
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._places: dict[str, range] = {}
        for tensor in core.tensors():
            first = tensor["range"]["first"]
            self._shapes[tensor["name"]] = tensor["shape"]
            self._places[tensor["name"]] = range(first, first + tensor["range"]["count"])
        return self

    @classmethod
    def load(cls, path: Path, *, backend: Backend | Device = "auto") -> Self:
        """The file of a Model gives its network, which expects standardised inputs, and a warning."""
        backend = backend_of(backend)
        model = _core.Model.load(backend._core, path)
        if not model.is_bare():
            warnings.warn(
                f"{str(path)!r} holds a Model, whose network alone takes and gives standardised numbers; for raw "
                "rows, use Model.load, and for that network without this warning, Model.load(path).network",
                stacklevel=2,
            )
        return cls.__new__(cls)._adopt(model.network(), backend)

    def save(self, path: Path) -> None:
        """Writes a safetensors file, which holds any resumable run too. A failure leaves the earlier file whole."""
        self._core.save(path)

    @property
    def backend(self) -> Backend:
        return self._backend

    @property
    def architecture(self) -> Architecture:
        return self._architecture

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def parameters(self) -> Vector:
        """A read-only copy of all weights, flat and in PyTorch's order. Assign a whole vector to change them."""
        flat = self._core.parameters()
        flat.flags.writeable = False
        return flat

    @parameters.setter
    def parameters(self, flat: ArrayLike) -> None:
        self._core.set_parameters(vector(flat, "the parameters"))

    def state_dict(self) -> dict[str, Array]:
        """A copy of each tensor, under its name in a saved file and in PyTorch's layout."""
        flat = self._core.parameters().astype(self._dtype, copy=False)
        return {name: flat[at.start : at.stop].reshape(self._shapes[name]) for name, at in self._places.items()}

    def load_state_dict(self, tensors: Mapping[str, ArrayLike]) -> None:
        if tensors.keys() != self._shapes.keys():
            raise InputError(f"the net has the tensors {', '.join(self._shapes)}, not {', '.join(tensors)}")
        arrays = {name: numbers(tensors[name], name) for name in self._shapes}
        for name, array in arrays.items():
            if array.shape != self._shapes[name]:
                raise InputError(f"{name} must have the shape {self._shapes[name]}, not {array.shape}")
        self.parameters = np.concatenate([array.ravel() for array in arrays.values()])

    def predict(self, inputs: ArrayLike) -> Array:
        """A row of outputs for each row or step. With a softmax or logistic loss they are probabilities.

        A recurrent net takes (sequences, steps, features), or (steps, features) as one sequence.
        """
        rows, leading = input_rows(inputs)
        outputs = self._room_for_outputs(rows)
        if len(leading) == 2:
            self._core.advance(rows, self.initial_state(leading[0]), outputs)
        else:
            self._core.predict(rows, outputs)
        return outputs.reshape(*leading, outputs.shape[1])

    def initial_state(self, sequences: int = 1) -> Array:
        """The state before a first step, as a row for each sequence."""
        return self._core.initial_state(sequences)

    def advance(self, inputs: ArrayLike, state: Array) -> Array:
        """Predicts from `state` on, and updates it. Inputs are (sequences, steps, features), or one step of each."""
        rows, leading = input_rows(inputs)
        if not (isinstance(state, np.ndarray) and state.dtype in DTYPES.values() and state.flags.writeable):
            raise InputError("the state must be a writable array of floats, as initial_state returns")
        if state.ndim != 2 or len(state) != leading[0]:
            raise InputError(f"the inputs have {leading[0]} sequences, but the state has the shape {state.shape}")
        outputs = self._room_for_outputs(rows)
        self._core.advance(rows, state, outputs)
        return outputs.reshape(*leading, outputs.shape[1])

    def layer_outputs(self, inputs: ArrayLike, layer: str) -> Array:
        """What a layer, such as "layers.0", gives for each row or step. Logits stay logits."""
        rows, leading = input_rows(inputs)
        is_recurrent = any(layer.cell != "none" for layer in self._architecture.layers)
        steps = leading[-1] if is_recurrent or len(leading) == 2 else 1
        outputs = self._core.layer_outputs({"inputs": rows, "steps": steps}, layer)
        return outputs.reshape(*leading, outputs.shape[1])

    def loss(self, data: Data) -> float:
        """Summed over outputs and steps, and averaged over cases. Squared error has the factor 1/2."""
        return self._core.loss(views_of(data))

    def gradient(self, data: Data) -> Vector:
        return self._core.gradient(views_of(data))

    def _room_for_outputs(self, rows: Array) -> Array:
        return np.empty((len(rows), self._architecture.layers[-1].width), self._dtype)

    def __repr__(self) -> str:
        return f"<hfopt.Network {self._core.describe()}, {self._dtype} on the {self._backend.device}>"

    def __getstate__(self) -> tuple[Backend, bytes]:
        return self._backend, self._core.to_bytes()

    def __setstate__(self, state: tuple[Backend, bytes]) -> None:
        backend, file = state
        self._adopt(_core.Model.from_bytes(backend._core, file).network(), backend)


def checked(network: Network) -> Network:
    if not isinstance(network, Network):
        raise TypeError(f"expected a Network, such as hfopt.Network(architecture), not {type(network).__name__}")
    return network


def train(network: Network, data: Data, *, validation: Data | None = None, **options: Unpack[TrainOptions]) -> Summary:
    """Trains the net from its present weights. With `validation` it stops early, and keeps the weights that did best.

    Other threads run meanwhile. Ctrl-C, or an exception in the callback, ends the run after the update under way, and
    is raised when the net holds its best weights.
    """
    fields, callback = split_options(options, checked(network)._places)
    held_out = None if validation is None else views_of(validation)
    return summary_from(network._core.train(views_of(data), held_out, fields, callback))
