"""A model's preprocessing as PyTorch modules. It follows the description in the model's file (docs/model-file.md)."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from .._architecture import Activation
from .._core import InputError
from .._model import Model
from ._graph import activate

_UNSCALED = {"mean": 0, "scale": 1}


def _asinh(x: torch.Tensor) -> torch.Tensor:
    # ONNX Runtime has no asinh in float64. Unlike abs, this sign keeps the derivative at 0.
    sign = 1 - 2 * (x < 0).to(x.dtype)
    size = (sign * x).detach().clamp(min=1)  # It is factored out, so that no square overflows.
    return sign * (size.log() + torch.log(sign * x / size + torch.sqrt((x / size) ** 2 + size**-2)))


def _clip(x: torch.Tensor, low: torch.Tensor, high: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    within = x.clamp(low, high)
    return within + scale * _asinh((x - within) / scale)


def _sine_of_turns(turns: torch.Tensor) -> torch.Tensor:
    # PyTorch's exporter rounds 2 pi to float32, so the many whole turns of a date must be taken off first.
    return torch.sin(2 * math.pi * (turns - turns.floor()))


# Each takes a column's number and then its constants.
_FORMULAS: dict[str, Callable[..., torch.Tensor]] = {
    "number": lambda x: x,
    "clipped": _clip,
    "category": lambda x, code: (x == code).to(x.dtype),
    "asinh": lambda x, constant: _asinh(x / constant),
    "sine": lambda x, period: _sine_of_turns(x / period),
    "cosine": lambda x, period: _sine_of_turns(x / period + 0.25),
    "weekday": lambda x, day: ((x.floor() + 3 - day).remainder(7) == 0).to(x.dtype),
}


def _preprocessing_of(model: Model) -> dict[str, Any]:
    file = model._core.to_bytes()
    header = json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])
    return json.loads(header["__metadata__"]["hfopt.model"])["preprocessing"] or {}


def _needs_float64(variable: dict[str, Any], codes: list[float]) -> bool:
    """Whether float32 would merge a column's categories, or round its numbers by a hundredth of their spread."""
    if codes:
        return len(np.unique(np.array(codes, np.float32))) < len(codes)
    return bool(0 < variable["scale"] < 100 * np.finfo(np.float32).eps * abs(variable["mean"]))


class Unrounded(nn.Module):
    """A module whose buffers follow it to another device, but keep their type under `float()` and the like."""

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        super()._apply(lambda tensor: tensor.to(fn(tensor).device), recurse)
        return self


class Features(nn.Module):
    """All of a net's inputs that have one formula. Each is (formula(column, constants) - mean) / scale."""

    def __init__(self, kind: str, rows: list[list[float]]) -> None:
        """A row has the column, the mean, 1 / scale and the constants of one input."""
        super().__init__()
        self.kind = kind
        table = torch.tensor(rows, dtype=torch.float64).T
        self.register_buffer("columns", table[0].long())
        self.register_buffer("numbers", table[1:].contiguous())

    def forward(self, cells: torch.Tensor, is_known: torch.Tensor) -> torch.Tensor:
        """`is_known` is 1, or 0 for a missing cell."""
        mean, factor, *constants = self.numbers.to(cells.dtype).unbind()
        known = is_known.index_select(-1, self.columns)
        if self.kind == "missing":
            return (1 - known - mean) * factor
        return (_FORMULAS[self.kind](cells.index_select(-1, self.columns), *constants) - mean) * factor * known


class Encoder(Unrounded):
    """Turns raw numbers into a net's inputs."""

    def __init__(self, variables: list[dict[str, Any]], categories: list[list[float]]) -> None:
        """`categories` has the numbers that stand for each variable's categories, if it has any."""
        super().__init__()
        rows: dict[str, list[list[float]]] = defaultdict(list)
        kinds: list[str] = []

        def add(kind: str, column: int, mean: float, scale: float, *constants: float) -> None:
            kinds.append(kind)
            rows[kind].append([column, mean, 1 / scale if scale else 0, *constants])

        for column, (variable, codes) in enumerate(zip(variables, categories, strict=True)):
            for code, share in zip(codes, variable.get("shares", []), strict=True):
                add("category", column, share, 1, code)
            if variable.get("clipped"):
                add("clipped", column, *(variable[key] for key in ("mean", "scale", "low", "high", "scale")))
            elif not codes:
                add("number", column, variable["mean"], variable["scale"])
            for feature in variable.get("features", []):
                add(feature["kind"], column, feature["mean"], feature["scale"], feature["constant"])
        self.features = nn.ModuleList(Features(kind, each) for kind, each in rows.items())
        # The features come out sorted by kind, and `order` undoes that.
        ranks = torch.tensor([list(rows).index(kind) for kind in kinds])
        self.register_buffer("order", ranks.argsort(stable=True).argsort())

        # A category is known if it is in its column's list, and a number if it is not. NaN pads the lists.
        lists = [codes or each.get("missing_codes", []) for each, codes in zip(variables, categories, strict=True)]
        longest = max(1, *map(len, lists))
        padded = [codes + [math.nan] * (longest - len(codes)) for codes in lists]
        self.register_buffer("codes", torch.tensor(padded, dtype=torch.float64))
        self.register_buffer("has_categories", torch.tensor([bool(codes) for codes in categories]))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        is_listed = (cells.unsqueeze(-1) == self.codes.to(cells.dtype)).any(-1)
        is_known = (is_listed == self.has_categories) & ~cells.isnan()
        filled, marks = torch.where(is_known, cells, 0), is_known.to(cells.dtype)
        return torch.cat([features(filled, marks) for features in self.features], -1).index_select(-1, self.order)


class Decoder(Unrounded):
    """Turns a net's predictions into raw units."""

    def __init__(self, targets: list[dict[str, Any]], integrators: list[dict[str, Any]]) -> None:
        """Classes have no scale, and a single target's serves all of a net's outputs."""
        super().__init__()
        self.integrators = integrators
        scales = [[target.get(key, default) for target in targets] for key, default in _UNSCALED.items()]
        self.register_buffer("scales", torch.tensor(scales, dtype=torch.float64))

    def forward(self, outputs: torch.Tensor) -> torch.Tensor:
        mean, scale = self.scales.to(outputs.dtype).unbind()
        return mean + scale * (self._sum_up(outputs) if self.integrators else outputs)

    def _sum_up(self, outputs: torch.Tensor) -> torch.Tensor:
        """A running sum has its start at the first step, and adds each later step's change."""
        columns = list(outputs.unbind(-1))
        for each in self.integrators:
            changes = each["mean"] + each["scale"] * columns[each["target"]]
            columns[each["target"]] = each["start"] + changes.cumsum(-1) - changes[..., :1]
        return torch.stack(columns, -1)


class ScaledNet(nn.Module):
    """A model: `encoder`, `net` and `decoder`. All but the net computes in the inputs' dtype."""

    def __init__(self, model: Model, net: nn.Module) -> None:
        super().__init__()
        preprocessing = _preprocessing_of(model)
        if preprocessing.get("horizon"):
            raise InputError(
                "a forecast cannot be exported, since it builds on a baseline that is computed from the whole series"
            )
        inputs = preprocessing.get("inputs", [_UNSCALED] * len(model.inputs))
        targets = preprocessing.get("targets", [_UNSCALED])
        categories = model.categories
        codes = [list(categories.get(name, {}).values()) for name in model.inputs]
        self.fine_inputs = list(compress(model.inputs, map(_needs_float64, inputs, codes)))
        self.encoder = Encoder(inputs, codes)
        self.net = net
        self.decoder = Decoder(targets, preprocessing.get("integrators", []))
        loss = model.network.architecture.loss
        self.link: Activation = "softmax" if loss == "softmax" else "logistic" if loss == "logistic" else "linear"
        self.gives_pairs = loss == "logistic" and "classes" in targets[0]
        self.delays = [(delay["input"], delay["steps"]) for delay in preprocessing.get("delays", [])]
        self.unread_inputs = 2 * len(targets) if preprocessing.get("read_steps") else 0

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.dtype not in (torch.float32, torch.float64) or inputs.shape[-1] != len(self.encoder.codes):
            raise InputError(
                f"the model takes {len(self.encoder.codes)} columns of float32 or float64, "
                f"not {inputs.shape[-1]} of {inputs.dtype}"
            )
        if self.fine_inputs and inputs.dtype != torch.float64:
            raise InputError(f"float32 cannot tell the values of {self.fine_inputs[0]!r} apart; give float64 inputs")
        encoded = self.encoder(inputs)
        parts = [encoded]
        for column, steps in self.delays:
            earlier = (torch.arange(inputs.shape[-2], device=inputs.device) - steps).clamp(min=0)
            parts.append(encoded[..., column : column + 1].index_select(-2, earlier))
        if self.unread_inputs:
            parts.append(encoded.new_zeros(*inputs.shape[:-1], self.unread_inputs))
        net_inputs = torch.cat(parts, -1).to(next(self.net.parameters()).dtype)
        outputs = activate(self.link, self.net(net_inputs)).to(inputs.dtype)
        if self.gives_pairs:
            return torch.stack([1 - outputs, outputs], -1).flatten(-2)
        return self.decoder(outputs)
