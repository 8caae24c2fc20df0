"""The arrays of PyTorch, CuPy and JAX, here called tensors. They are known by their methods, without an import."""

from contextlib import suppress
from typing import Any

import numpy as np

from . import _core
from ._backend import Backend

# DLPack's device types kDLCUDA and kDLCUDAManaged.
_GPU_MEMORIES = (2, 13)


def _is_tensor(values: object) -> bool:
    # Arrow's arrays have DLPack's methods too, but no shape to change.
    return hasattr(values, "__dlpack_device__") and hasattr(values, "reshape") and not isinstance(values, np.ndarray)


def _type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _detached(tensor: Any) -> Any:
    return tensor.detach() if hasattr(tensor, "detach") else tensor


def _as_float32(tensor: Any) -> Any:
    return tensor.float() if hasattr(tensor, "float") else tensor.astype("float32")


def on_host(values: Any) -> Any:
    """A tensor as a NumPy array, and anything else as it is."""
    if not _is_tensor(values):
        return values
    tensor = _detached(values)
    if _type_name(tensor).startswith(("bfloat16", "float8")):  # NumPy has no such types.
        tensor = _as_float32(tensor)
    # PyTorch and CuPy leave the GPU only when they are told to.
    return np.asarray(tensor.cpu() if hasattr(tensor, "cpu") else tensor.get() if hasattr(tensor, "get") else tensor)


def floats_on_gpu(values: Any, backend: Backend) -> Any | None:
    """A tensor on the backend's GPU in a type that the library reads there, or None if the values have no such form."""
    if backend.device != "gpu" or not _is_tensor(values):
        return None
    with suppress(BufferError):  # JAX raises this for an array on several devices.
        memory, index = values.__dlpack_device__()
        if memory in _GPU_MEMORIES and index == backend._options["gpu_index"]:
            if _type_name(values) in ("float16", "float32", "float64"):
                return _detached(values)
            if values.dtype.itemsize <= 2:  # A float32 holds every value of so narrow a type.
                return _as_float32(_detached(values))
    return None


def view_of(rows: Any, backend: Backend) -> Any:
    """What the library takes for a matrix. A tensor stays on the GPU if it is stored by rows or by columns."""
    if isinstance(rows, np.ndarray):
        return rows
    if min(getattr(rows, "strides", [0])) < 0:  # Only CuPy has negative strides, and DLPack need not carry them.
        return on_host(rows)
    with suppress(BufferError):  # PyTorch raises this for a tensor that is not on its current GPU.
        shared = _core.DlpackMatrix(backend._core, rows)
        if shared.has_adjacent_elements():
            return shared
    return on_host(rows)
