"""Series that carry their own times."""
from typing import Any

import numpy as np

from .errors import Error
from .wire import Json, is_pandas


def timed(values: Any, time: Any = None, *, hold: str = "zero", start: Any = None) -> Json:
    """A series with its own times, for a parameter, an input, a bound, a control or a guess.

    `time` defaults to the index of a pandas series. Durations become seconds, and so do stamps, counted from the
    stamp `start`, which is when the plan starts or the controller's clock shows 0. `hold` may be "linear".
    """
    if time is None and not is_pandas(values, "Series"):
        raise Error("a timed series needs its `time`, unless it is a pandas series with that as its index")
    time = values.index if time is None else time
    time = time if hasattr(time, "dtype") else np.asarray(time)
    if time.dtype.kind == "M" and start is None:
        raise Error("the times are stamps, so give `start`: the stamp at which t is 0")
    if start is not None:
        time = time - start
    if time.dtype.kind == "m":
        time = time / np.timedelta64(1, "s")
    return {"time": np.asarray(time, dtype=np.float64).tolist(),
            "values": np.asarray(values, dtype=np.float64).tolist(), "hold": hold}
