"""The bounds that were in force for a request. Results do not repeat them, so they are looked up when wanted."""
import json
import math

from .transport import Transport, path_of
from .wire import Json

Bound = float | list[float] | Json  # a constant, a value per step, or a timed series
Bounds = dict[str, tuple[Bound, Bound]]


def bounds_of(transport: Transport, body: bytes) -> Bounds:
    """For the body of a plan, a simulation or a closed loop."""
    def resolve(kind: str, document: str | Json) -> Json:
        return dict(transport.call("GET", path_of(kind, document))) if isinstance(document, str) else document

    request = json.loads(body)
    problem = resolve("controllers", request.get("controller", request))
    system = resolve("systems", problem["system"])
    overrides = [source.get("bounds") or {} for source in (problem, problem.get("changes") or {})]
    # No one bound was in force on a side that a phase overrides.
    overrides += [{name: dict.fromkeys(sides or ("min", "max")) for name, sides in (phase.get("bounds") or {}).items()}
                  for phase in system.get("phases") or []]
    bounds = {}
    for variable in system["states"] + (system.get("controls") or []):
        for override in overrides:
            variable |= override.get(variable["name"]) or {}
        low, high = variable.get("min"), variable.get("max")
        bounds[variable["name"]] = (-math.inf if low is None else low, math.inf if high is None else high)
    return bounds
