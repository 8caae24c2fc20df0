"""Arrays in the forms that the library reads. One that has such a form already is not copied."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._backend import Backend
from ._core import InputError
from ._tensors import floats_on_gpu, on_host

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = Any
"""A NumPy array or a tensor on the GPU, which `view_of` hands to the library."""

DTYPES: dict[str, np.dtype[Any]] = {"f32": np.dtype(np.float32), "f64": np.dtype(np.float64)}
_VIEWABLE = frozenset(map(np.dtype, ("float16", "float32", "float64", "uint8", "int32", "int64")))


def dtype_name(dtype: DTypeLike) -> str:
    for name, known in DTYPES.items():
        if (isinstance(dtype, str) and dtype == name) or (dtype is not None and known == dtype):
            return name
    raise InputError(f"dtype must be float32 or float64, not {dtype!r}")


def numbers(values: ArrayLike, name: str) -> Array:
    """A masked element becomes NaN."""
    try:
        values = on_host(values)
        array = np.where(np.ma.getmask(values), np.nan, values) if np.ma.is_masked(values) else np.asarray(values)
        if array.dtype.kind not in "biufO" or (array.dtype.kind == "O" and array.ndim == 0):
            raise ValueError(f"found {type(values).__name__} of {array.dtype}")
        return array if array.dtype in _VIEWABLE and array.flags.aligned else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of real numbers: {error}") from None


def vector(values: ArrayLike, name: str) -> Vector:
    array = numbers(values, name)
    if array.ndim != 1:
        raise InputError(f"{name} must have one dimension, but has the shape {array.shape}")
    return np.ascontiguousarray(array, dtype=np.float64)


def _numbers_for(backend: Backend | None, values: ArrayLike, name: str) -> Rows:
    tensor = None if backend is None else floats_on_gpu(values, backend)
    return numbers(values, name) if tensor is None else tensor


def input_rows(values: ArrayLike, backend: Backend) -> tuple[Rows, tuple[int, ...]]:
    """Returns a row for each case or step, and the shape that they came in: (rows,) or (sequences, steps)."""
    array = _numbers_for(backend, values, "inputs")
    shape = tuple(array.shape)
    if not 1 <= len(shape) <= 3:
        raise InputError(f"inputs must be (rows, features) or (sequences, steps, features), not {shape}")
    leading = shape[: max(len(shape) - 1, 1)]
    return rows_like(leading, array, "inputs", backend), leading


def rows_like(leading: tuple[int, ...], values: ArrayLike, name: str, backend: Backend | None = None) -> Rows:
    """A row for each row of the inputs, on the host or the backend's GPU. A last dimension of 1 may be left out."""
    array = _numbers_for(backend, values, name)
    shape = tuple(array.shape)
    if shape[: len(leading)] != leading or len(shape) > len(leading) + 1:
        wanted = ", ".join(map(str, leading))
        raise InputError(f"{name} must have the shape {leading} or ({wanted}, columns), not {shape}")
    return array.reshape(int(np.prod(leading)), shape[-1] if len(shape) > len(leading) else 1)
