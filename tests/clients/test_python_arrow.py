"""Frames that Arrow backs, through the Python client. Debian has no PyArrow, so there these are skipped."""
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from python_support import costate

pa = pytest.importorskip("pyarrow")

START = datetime.datetime(2024, 3, 31, 0, 59, 59)
MOMENTS = [START, START + datetime.timedelta(seconds=1.25), None]
COLUMNS = {
    "double": (pa.array([1.5, None, 3]), [1.5, np.nan, 3]),
    "whole": (pa.array([1, None, 3]), [1, np.nan, 3]),
    "flag": (pa.array([True, None, False]), [1, np.nan, 0]),
    "decimal": (pa.array([Decimal("1.250"), None, Decimal(3)]), [1.25, np.nan, 3]),
    "text": (pa.array(["a", None, "b"]), ["a", "", "b"]),
    "category": (pa.array(["a", None, "b"]).dictionary_encode(), ["a", "", "b"]),
    "stamp": (pa.array(MOMENTS), [0, 1.25, np.nan]),
    "zoned": (pa.array(MOMENTS, pa.timestamp("ns", "Europe/Berlin")), [0, 1.25, np.nan]),
    "date": (pa.array([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2), None]), [0, 86400, np.nan]),
    "clock": (pa.array([datetime.time(10), datetime.time(10, 0, 7), None]), [0, 7, np.nan]),
    "duration": (pa.array([500, 1500, None], pa.duration("ms")), [0.5, 1.5, np.nan]),
    "null": (pa.nulls(3), [np.nan] * 3),
}
FRAMES = {
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "table": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "polars": lambda table: pytest.importorskip("polars").from_arrow(table),
}


@pytest.mark.parametrize("frame", FRAMES)
def test_kinds_of_column(daemon, frame):
    datasets = costate.Client(daemon.url).datasets
    for name, (column, expected) in COLUMNS.items():
        stored = datasets.get(datasets.add(FRAMES[frame](pa.table({name: column}))))
        np.testing.assert_array_equal(stored.data[name], expected, name)


def test_an_index_of_stamps_is_the_time(daemon):
    frame = pd.DataFrame({"y": [1, 2]}, pd.Index(MOMENTS[:2], dtype="timestamp[ms][pyarrow]"))
    datasets = costate.Client(daemon.url).datasets
    assert list(datasets.get(datasets.add(frame)).data["t"]) == [0, 1.25]
