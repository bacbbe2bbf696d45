"""Python values to JSON and back. Doubles keep every bit both ways."""
import json
import math
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import Error

Json = dict[str, Any]
Array = NDArray[np.float64]

DOCUMENT_FIELDS = {"system", "model", "start_from", "controller", "explore", "plant"}


class Handle:
    """Stands for something stored, wherever its id would do."""
    id: str


def is_pandas(value: object, kind: str) -> bool:
    """Never imports pandas: whoever has one of its objects has done so."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def is_keyed(value: Any) -> bool:
    """Whether its items have names, as in a mapping, a frame or a frame's row."""
    return (isinstance(value, Mapping) or is_pandas(value, "DataFrame")
            or is_pandas(value, "Series") and value.index.inferred_type == "string")


def _simplify(value: Any) -> Any:
    """One step from what `json` does not know towards what it does."""
    if isinstance(value, Handle):
        return value.id
    if isinstance(value, np.floating):
        return float(value)
    if is_keyed(value):
        return dict(value.items())
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, os.PathLike):
        try:
            return json.loads(Path(value).read_bytes())
        except ValueError as cause:
            raise Error(f"{value} is not JSON: {cause}") from None
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_simplify)


def _faults(value: Any, pointer: str) -> Iterator[Error]:
    if isinstance(value, float):
        if not math.isfinite(value):
            yield Error(f"{value} is not a finite number; None leaves a value out", pointer=pointer)
    elif isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _faults(item, pointer + "/" + str(key).replace("~", "~0").replace("/", "~1"))
    elif not isinstance(value, (str, int, type(None))):
        try:
            yield from _faults(_simplify(value), pointer)
        except TypeError as cause:
            yield Error(str(cause), pointer=pointer)


def _with_paths(document: object) -> object:
    """Where a document may stand, a string that ends in .json is its file."""
    if isinstance(document, dict):
        return document | {name: _with_paths(document[name]) for name in DOCUMENT_FIELDS.intersection(document)}
    return Path(document) if isinstance(document, str) and document.endswith(".json") else document


def encode(request: object) -> bytes:
    """NaN is refused rather than sent as null, which would silently free a start or remove a bound."""
    request = _with_paths(request)
    try:
        return _ENCODER.encode(request).encode()
    except (TypeError, ValueError) as cause:
        raise next(_faults(request, ""), Error(str(cause))) from None


def with_arrays(value: Any) -> Any:
    """A computed result, with arrays for its series and matrices, and NaN for its nulls."""
    if isinstance(value, dict):
        return {name: with_arrays(item) for name, item in value.items()}
    if isinstance(value, list):
        if value and not isinstance(value[0], (str, dict)):
            return np.array(value, dtype=np.float64)
        return [with_arrays(item) for item in value]
    return math.nan if value is None else value
