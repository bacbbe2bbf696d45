"""Frames, structured arrays and mappings of series, as the columns of a data set."""
import datetime
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .errors import Error
from .wire import is_pandas


def columns_of(table: Any) -> dict[str, list[Any]]:
    """Ready for JSON, with None for what was not measured."""
    columns: dict[str, list[Any]] = {}
    for label, series in _labelled_series(table):
        name = str(label)
        if name in columns:
            raise Error(f"the data has two columns called '{name}'")
        columns[name] = _cells(name, _array_of(series))
    return columns


def _labelled_series(table: Any) -> Iterable[tuple[object, Any]]:
    if is_pandas(table, "DataFrame"):
        return [*_index_series(table), *table.items()]
    if isinstance(table, Mapping):
        return table.items()
    if hasattr(table, "column_names"):  # a PyArrow table or batch
        return zip(table.column_names, table.columns)
    if hasattr(table, "get_columns"):  # a Polars frame
        return [(series.name, series) for series in table.get_columns()]
    if isinstance(table, np.ndarray) and table.dtype.names:
        return [(name, table[name]) for name in table.dtype.names]
    raise Error("data needs named columns, as in a frame, a dict of series or a structured array; "
                f"this is of type {type(table).__name__}")


def _index_series(frame: Any) -> Iterable[tuple[object, Any]]:
    """The index's named levels; and an unnamed one of stamps, durations or floats, if no column has the time."""
    has_time = any(str(label).lower() in ("t", "time") for label in (*frame.columns, *frame.index.names))
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and not has_time and values.dtype.kind in "Mmf":
            name = "t"
        if name is not None and name not in frame.columns:
            yield name, values.to_series()


def _array_of(series: Any) -> Any:
    """NumPy has no time zones, categories or nulls, so columns that may have them go by way of Python's objects."""
    if is_pandas(series, "Index"):
        series = series.to_series()
    if hasattr(series, "to_pylist"):  # PyArrow's own conversion loses a category's nulls
        return np.fromiter(series.to_pylist(), object, len(series))
    if not is_pandas(series, "Series") or isinstance(series.dtype, np.dtype) and series.dtype != object:
        return np.asanyarray(series)
    if series.dtype.kind in "biuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if series.dtype.kind == "M" and not hasattr(series.dtype, "pyarrow_dtype"):
        return series.dt.tz_convert(None).to_numpy()
    return series.astype(object).where(series.notna(), None).to_numpy()


def _cells(name: str, values: Any) -> list[Any]:
    if values.ndim != 1:
        raise Error(f"column '{name}' must have one dimension, but its shape is {values.shape}")
    if values.dtype.kind == "M":
        return list(np.datetime_as_string(values, unit="ns", timezone="UTC").tolist())
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind not in "biuf":
        return [_cell(value) for value in values.tolist()]
    cells: list[Any] = (values.astype(int) if values.dtype.kind == "b" else values).tolist()
    for row in np.flatnonzero(np.isnan(values)).tolist():
        cells[row] = None
    return cells


def _cell(value: object) -> float | str | None:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, (Real, Decimal)):
        return None if math.isnan(value) else float(value)
    return None if value is None else str(value)
