"""Between the library's tables and data frames, dicts of columns and arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, numbers


@dataclass
class Column:
    name: str
    values: Array
    is_categorical: bool = False


def is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "dtypes")


def columns_of(table: Any) -> list[Column]:
    """Only a string is a name."""
    if is_frame(table) or isinstance(table, Mapping):
        keys = list(table.columns if is_frame(table) else table)
        if len(set(keys)) < len(keys):
            raise _core.InputError(f"two columns are both called {max(keys, key=keys.count)!r}; rename one")
        return [_column(key if isinstance(key, str) else "", table[key]) for key in keys]
    array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if array.ndim != 2:
        raise _core.InputError(f"a table must be a frame, a dict of columns or have two dimensions, not {array.shape}")
    return [_column("", values) for values in (array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)).T]


def _column(name: str, values: Any) -> Column:
    array = numbers(values, name) if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.ndim != 1:
        raise _core.InputError(f"the column {name!r} must have one dimension, but has the shape {array.shape}")
    return Column(
        name, array, str(getattr(values, "dtype", "")).lower().startswith(("category", "categorical", "enum"))
    )


def _cell(value: object) -> tuple[float, str]:
    """As the reader of files has it, but that a word such as "NA" stays a word."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if value is None or text in ("<NA>", "NaT"):
        return math.nan, ""
    if isinstance(value, bool | np.bool_):
        return math.nan, text
    try:
        return (math.nan, text) if "_" in text else (float(text), "")
    except ValueError:
        return math.nan, text.strip()


def fields_of(column: Column) -> dict[str, Any]:
    if column.values.dtype.kind in "iufc":
        return {"name": column.name, "numbers": numbers(column.values, f"the column {column.name!r}")[:, None]}
    cells = [_cell(value) for value in column.values]
    return {
        "name": column.name,
        "numbers": np.array([number for number, _ in cells])[:, None],
        "text": [text for _, text in cells],
    }


def table_of(columns: list[Column]) -> _core.Table:
    return _core.Table([fields_of(column) for column in columns])


def arrays_of(table: _core.Table) -> dict[str, Array]:
    arrays = {}
    for index, name in enumerate(table.names()):
        values, text = table.column(index)
        arrays[name] = np.array(text) if text else values
    return arrays
