"""Train PyTorch's modules with hfopt, and move nets between the two.

`HessianFree` is an optimizer for any module. `from_module` and `copy_weights` move weights between a Network and a
chain of Linear, RNN, GRU and LSTM modules. `to_module` takes any Network or a Model, and its result can be exported
as ONNX. No other part of hfopt imports PyTorch.
"""

from ._convert import StepOutputs, copy_weights, from_module, to_module
from ._optimizer import HessianFree

__all__ = ["HessianFree", "StepOutputs", "copy_weights", "from_module", "to_module"]

# Pickles name a class by its module, and the private modules may move.
for _name in __all__:
    globals()[_name].__module__ = __name__
