"""Hessian-free optimization for neural networks, on the CPU or an NVIDIA GPU.

Each update solves a damped Gauss-Newton system by conjugate gradients, so there is no learning rate to tune.
Call help() on any of these to begin:

- `HFRegressor` and `HFClassifier` are scikit-learn estimators.
- `Model` learns from the raw columns of a table or a file, can forecast, and shares its files with the hfopt command.
- `Network` and `train` work on your own arrays, with a net that `mlp`, `rnn` or an `Architecture` describes.
- `solve` trains a net to solve differential equations, and finds unknowns in them.
- `minimize` runs the same optimizer on an objective of your own.
- `TrainOptions` lists the options for training, and `Backend` those for the device.
- The module `hfopt.torch`, which must be imported separately, moves weights to and from PyTorch.

Examples
--------
>>> import hfopt
>>> from sklearn.datasets import load_iris
>>> X, y = load_iris(return_X_y=True)
>>> hfopt.HFClassifier().fit(X, y).predict(X[[0, 50, 100]])
array([0, 1, 2])
"""

import importlib
from typing import TYPE_CHECKING

try:
    from ._core import CheckError, DeviceError, Error, InputError
except ImportError as error:
    if "libcu" not in str(error):
        raise
    raise ImportError(
        f"this hfopt was built with CUDA, whose libraries are missing ({error}); add their folder to LD_LIBRARY_PATH, "
        "or install hfopt from source on this machine"
    ) from None

from ._architecture import Architecture, Huber, Layer, LossTerm, SoftLif, mlp, rnn
from ._backend import Backend, describe_system
from ._core import version as __version__
from ._curvature import Curvature
from ._custom import CustomActivation, CustomLoss
from ._dataset import Dataset, sequences
from ._equations import ConditionResidual, Solution, collocate, solve
from ._help import with_plain_signatures as _with_plain_signatures
from ._model import Model
from ._network import Network, train
from ._options import CgOptions, DampingOptions, FirstOrderOptions, Initialization, TrainOptions
from ._plant import Plant
from ._problems import LeastSquares, Problem, check_derivatives, minimize
from ._results import CurvatureSolution, DerivativeCheck, Fit, Metrics, Summary, TargetScore, Update

if TYPE_CHECKING:
    from ._estimators import HFClassifier, HFRegressor
else:

    def __getattr__(name: str) -> object:
        # scikit-learn takes a second to import.
        if name in ("HFClassifier", "HFRegressor"):
            return getattr(importlib.import_module("._estimators", __name__), name)
        raise AttributeError(f"module 'hfopt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Architecture",
    "Backend",
    "CgOptions",
    "CheckError",
    "ConditionResidual",
    "Curvature",
    "CurvatureSolution",
    "CustomActivation",
    "CustomLoss",
    "DampingOptions",
    "Dataset",
    "DerivativeCheck",
    "DeviceError",
    "Error",
    "FirstOrderOptions",
    "Fit",
    "HFClassifier",
    "HFRegressor",
    "Huber",
    "Initialization",
    "InputError",
    "Layer",
    "LeastSquares",
    "LossTerm",
    "Metrics",
    "Model",
    "Network",
    "Plant",
    "Problem",
    "SoftLif",
    "Solution",
    "Summary",
    "TargetScore",
    "TrainOptions",
    "Update",
    "__version__",
    "check_derivatives",
    "collocate",
    "describe_system",
    "minimize",
    "mlp",
    "rnn",
    "sequences",
    "solve",
    "train",
]

for _name in __all__:
    _with_plain_signatures(globals().get(_name))
    # Pickles name a class by its module, and the private modules may move.
    if isinstance(globals().get(_name), type):
        globals()[_name].__module__ = __name__
