"""The bounds and set points that were in force: from a plan's margins, or else from the request."""
import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from .transport import Transport, path_of
from .wire import Json

Bound = float | list[float] | Json  # a constant, a value per step, or a timed series
Bounds = dict[str, tuple[Bound, Bound]]

UNBOUNDED = (-math.inf, math.inf)
SETPOINT_SUFFIX = "_setpoint"
SIMPLE_CONSTRAINT = re.compile(r"\s*(\w+)\s*([<>])=\s*(-?\d+\.?\d*(?:e[-+]?\d+)?)\s*")


def _bounds_in(sides: Json) -> tuple[Bound, Bound]:
    low, high = sides.get("min"), sides.get("max")
    return -math.inf if low is None else low, math.inf if high is None else high


def _with_constraints(bounds: Bounds, constraints: Iterable[str]) -> Bounds:
    """A goal's bound on an output becomes a constraint such as "y <= 5". The tighter of two constants holds."""
    for match in filter(None, map(SIMPLE_CONSTRAINT.fullmatch, constraints)):
        name, upper, value = match[1], match[2] == "<", float(match[3])
        low, high = bounds.get(name, UNBOUNDED)
        if upper and isinstance(high, (int, float)):
            bounds[name] = low, min(high, value)
        elif not upper and isinstance(low, (int, float)):
            bounds[name] = max(low, value), high
    return bounds


def recorded_bounds(names: Iterable[str], margins: Sequence[Json]) -> Bounds | None:
    """None if some bounds vary, since margins have only constant ones."""
    own = {margin["limit"]: _bounds_in(margin) for margin in margins if margin["kind"] in ("min", "max")}
    if UNBOUNDED in own.values():
        return None
    return _with_constraints({name: UNBOUNDED for name in names} | own,
                             (margin["limit"] for margin in margins if margin["kind"] == "constraint"))


class Problem:
    """The body of a plan, a simulation or a closed loop. What it only names is fetched when first needed."""

    def __init__(self, transport: Transport | None = None, body: bytes = b"{}") -> None:
        self._transport = transport
        self._body = body

    def _resolve(self, kind: str, document: str | Json) -> Json:
        if not isinstance(document, str):
            return document
        return dict(self._transport.call("GET", path_of(kind, document))) if self._transport else {}

    @cached_property
    def _request(self) -> Json:
        request = json.loads(self._body)
        return self._resolve("controllers", request.get("controller", request))

    def _overrides(self, field: str) -> list[Json]:
        return [source.get(field) or {} for source in (self._request, self._request.get("changes") or {})]

    @cached_property
    def bounds(self) -> Bounds:
        system = self._resolve("systems", self._request.get("system", {}))
        # No one bound was in force on a side that a phase overrides.
        phased = [{name: dict.fromkeys(sides or ("min", "max")) for name, sides in (phase.get("bounds") or {}).items()}
                  for phase in system.get("phases") or []]
        variables = {variable["name"]: variable for kind in ("states", "controls", "algebraic")
                     for variable in system.get(kind) or []}
        for override in self._overrides("bounds") + phased:
            for name, sides in override.items():
                variables[name] = {} if sides is None else variables.get(name, {}) | sides
        return _with_constraints({name: _bounds_in(sides) for name, sides in variables.items()},
                                 (own if isinstance(own, str) else own["constraint"]
                                  for own in system.get("constraints") or []))

    @cached_property
    def setpoints(self) -> dict[str, Bound]:
        """A stored controller has them as parameters of its own copy of the system."""
        system = self._request.get("system")
        stored = (system.get("parameters") or {}) if "id" in self._request and isinstance(system, dict) else {}
        given = {name.removesuffix(SETPOINT_SUFFIX): value for name, value in stored.items()
                 if name.endswith(SETPOINT_SUFFIX) and not isinstance(value, dict)}
        given |= self._request.get("setpoint") or {}
        for override in self._overrides("parameters"):
            given = {name: override.get(name + SETPOINT_SUFFIX, value) for name, value in given.items()}
        return given

    def fetch(self) -> None:
        _ = self.bounds, self.setpoints
