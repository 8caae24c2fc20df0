"""Move weights between a Network and PyTorch's modules.

On PyTorch's side, the net must be a chain: a Sequential or a list of Linear, RNN, GRU and LSTM modules, with
activations between them. For any other net, `Network.state_dict` and `Network.load_state_dict` have the tensors in
PyTorch's layouts. No other part of hfopt imports PyTorch.
"""

from ._convert import StepOutputs, copy_weights, from_module, to_module

__all__ = ["StepOutputs", "copy_weights", "from_module", "to_module"]

# Pickles name a class by its module, and the private modules may move.
for _name in __all__:
    globals()[_name].__module__ = __name__
