"""Between the library's tables and data frames, dicts of columns and arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, numbers
from ._tensors import on_host


@dataclass
class Column:
    label: object
    values: Array
    is_categorical: bool = False
    is_index: bool = False

    @property
    def name(self) -> str:
        return self.label if isinstance(self.label, str) else ""


def is_frame(table: object) -> bool:
    """Whether it has named columns, as the tables of pandas, Polars and Arrow and NumPy's record arrays do."""
    return (
        (hasattr(table, "columns") and hasattr(table, "dtypes"))
        or hasattr(table, "column_names")
        or (isinstance(table, np.ndarray) and table.dtype.names is not None)
    )


def labels_of(frame: Any) -> list[object]:
    if isinstance(frame, np.ndarray):
        return list(frame.dtype.names or ())
    return list(frame.columns if hasattr(frame, "dtypes") else frame.column_names)


def columns_of(table: Any) -> list[Column]:
    table = on_host(table)
    if is_frame(table) or isinstance(table, Mapping):
        keys = labels_of(table) if is_frame(table) else list(table)
        if len(set(keys)) < len(keys):
            raise _core.InputError(f"two columns are both called {max(keys, key=keys.count)!r}; rename one")
        return [_column(key, on_host(table[key])) for key in keys]
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "__dataframe__") or hasattr(table, "columns"):
        raise _core.InputError(
            f"hfopt cannot read the column names of a {type(table).__name__}; convert it to a frame of pandas or "
            "Polars, or to an Arrow table"
        )
    array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if array.ndim != 2:
        raise _core.InputError(f"a table must be a frame, a dict of columns or have two dimensions, not {array.shape}")
    return [_column(*pair) for pair in enumerate((array if np.ma.isMaskedArray(array) else np.asarray(array)).T)]


def series_columns_of(table: Any) -> list[Column]:
    """For a recurrent model. A lone series is a table too, and pandas often keeps the time in its index."""
    table = on_host(table)
    if hasattr(table, "to_frame"):
        table = table.to_frame(table.name if isinstance(table.name, str) and table.name else "y")
    elif isinstance(table, np.ndarray) and table.ndim == 1 and not is_frame(table):
        table = table[:, None]
    columns, index = columns_of(table), getattr(table, "index", None)
    if index is not None and str(getattr(index, "dtype", "")).startswith(("datetime", "period")):
        name, names = index.name or "time", [column.name for column in columns]
        if all(names) and name not in names:
            times = index.to_timestamp() if hasattr(index, "to_timestamp") else index
            columns.insert(0, Column(name, np.asarray(times), is_index=True))
    return columns


def _column(label: object, values: Any) -> Column:
    dtype = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    if hasattr(values, "to_pylist") and values.null_count and dtype.startswith(("dictionary", "int", "uint")):
        # NumPy would give an Arrow dictionary's nulls one of its values, and round long whole numbers to floats.
        values = np.array(values.to_pylist(), dtype=object)
    array = numbers(values, f"the column {label!r}") if np.ma.isMaskedArray(values) else np.asarray(values)
    if array.ndim != 1:
        raise _core.InputError(f"the column {label!r} must have one dimension, but has the shape {array.shape}")
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    return Column(label, array, dtype.startswith(("category", "categorical", "enum", "dictionary")))


def _cell(value: object) -> tuple[float, str]:
    """A number and its spelling, or a word. As the reader of files has it, but that a word such as "NA" stays one."""
    try:
        text = (value.decode() if isinstance(value, bytes) else str(value)).strip()
    except UnicodeDecodeError:
        raise _core.InputError(f"the cell {value!r} is not UTF-8; decode its column first") from None
    if value is None or text in ("<NA>", "NaT"):
        return math.nan, ""
    if isinstance(value, timedelta):
        return value.total_seconds(), ""
    try:
        number = math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan, text
    return number, "" if isinstance(value, float | np.floating) or text.lower() == "nan" else text


def _is_exact_as_floats(values: Array) -> bool:
    return values.dtype.kind in "fc" or (values.dtype.kind in "iu" and not (np.abs(values) > 2**53).any())


def fields_of(column: Column) -> dict[str, Any]:
    if _is_exact_as_floats(column.values):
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
    """Of a model's answers. It keeps classes as text, so False and True become booleans again.

    A file's empty rows get NaN, "" or, among booleans, None, so that the answers line up with the file.
    """
    arrays = {}
    names = table.names()
    for index, name in enumerate(names):
        values, text = table.column(index)
        probabilities = {other for other in names if other.startswith(f"p({name}=")} if text else None
        gaps = np.array(table.empty_rows(), dtype=int)
        answers = np.insert(np.array(text), gaps, "") if text else np.insert(values, gaps, math.nan)
        if probabilities == {f"p({name}=False)", f"p({name}=True)"}:
            answers = np.array([None if answer == "" else bool(answer == "True") for answer in answers])
        arrays[name] = answers
    return arrays
