"""The C++ library's Stepper, on the device and the stream of a module."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from .. import _core
from .._arrays import DTYPES
from ._products import Replayer


class Solver:
    """It outlasts changes of its options and its device, by saving one stepper's state for the next."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._saved = saved or {}
        self._stepper: _core.Stepper | None = None
        self._made_for: object = None
        self._streams: dict[torch.device, torch.cuda.Stream] = {}
        self.replayer = Replayer()

    @contextmanager
    def on_stream(self, device: torch.device) -> Iterator[None]:
        """The default stream cannot be recorded, so a step runs on another, in order with the caller's."""
        if device.type == "cpu":
            yield
            return
        own = self._streams[device] = self._streams.get(device) or torch.cuda.Stream(device)
        callers = torch.cuda.current_stream(device)
        own.wait_stream(callers)
        try:
            with torch.cuda.device(device), torch.cuda.stream(own):
                yield
        finally:
            callers.wait_stream(own)

    def stepper(self, device: torch.device, options: dict[str, Any]) -> _core.Stepper:
        if self._stepper is None or self._made_for != (device, options):
            saved, threads = self.save(), torch.get_num_threads()
            place = {"device": "gpu", "gpu_index": device.index} if device.type == "cuda" else {"device": "cpu"}
            stream = self._streams[device].cuda_stream if device.type == "cuda" else 0
            stepper = _core.Stepper({**place, "threads": threads}, stream, options)
            if saved:
                stepper.restore(
                    {
                        name: (f"f{8 * array.itemsize}", len(array), array.shape[1], array.cpu().numpy().tobytes())
                        for name, array in saved.items()
                    }
                )
            self._stepper, self._made_for, self._saved = stepper, (device, options), {}
        return self._stepper

    def save(self) -> dict[str, torch.Tensor]:
        if self._stepper is None:
            return self._saved
        return {
            name: torch.from_numpy(np.frombuffer(data, DTYPES[dtype]).reshape(rows, cols).copy())
            for name, (dtype, rows, cols, data) in self._stepper.save().items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.save(),)
