"""Model predictive controllers, which live in the daemon."""
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import Error
from .goals import goal_request, setpoint_parameters
from .results import Step
from .stores import Document, Id, Store
from .transport import Transport, path_of
from .wire import Handle, Json, encode, is_keyed


class Controller(Handle):
    """It outlives this process unless it is deleted, which leaving a `with` does."""

    def __init__(self, transport: Transport, id: str) -> None:
        self.id = id
        self._transport = transport
        self._path = path_of("controllers", id)

    def __repr__(self) -> str:
        return f"<Controller {self.id}>"

    def __enter__(self) -> "Controller":
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()

    def step(self, state: Mapping[str, float] | ArrayLike | None = None, *,
             measurements: Mapping[str, float] | None = None, time: float | None = None,
             setpoint: Mapping[str, Any] | None = None, **fields: Any) -> Step:
        """The control for a `state`, by name or in the system's order; or for `measurements`, where NaN is a gap.

        `setpoint` moves those that it was created with. A step is never sent twice, since that would move the
        controller's clock and filter twice.
        """
        if state is not None:
            fields["state"] = state if is_keyed(state) else self._by_name(state)
        if measurements is not None:
            fields["measurements"] = {name: value for name, value in measurements.items() if value == value}
        if time is not None:
            fields["time"] = time
        if setpoint is not None:
            fields["parameters"] = {**(fields.get("parameters") or {}), **setpoint_parameters(setpoint)}
        return Step(self._transport.call("POST", self._path + "/step", encode(fields), retry=False))

    def document(self) -> Json:
        """Its settings, its own copies of the system and the model, and the `changes` that steps have made."""
        return dict(self._transport.call("GET", self._path))

    def recent_steps(self) -> list[Step]:
        """Up to 100 since the daemon started, oldest first, each with its `state` or `estimate`."""
        return [Step(step) for step in self.document()["recent_steps"]]

    def delete(self) -> None:
        self._transport.call("DELETE", self._path)

    @cached_property
    def state_names(self) -> list[str]:
        return [state["name"] for state in self.document()["system"]["states"]]

    def _by_name(self, state: Any) -> Json:
        values = np.asarray(state)
        if values.shape != (len(self.state_names),):
            raise Error(f"expected a value for each of {', '.join(self.state_names)}, but the shape is {values.shape}",
                        pointer="/state")
        return dict(zip(self.state_names, values.tolist()))


class Controllers(Store):
    kind = "controllers"

    def add(self, system: Document | None = None, **fields: Any) -> Controller:
        """The default system is the `model`'s own. `setpoint`, `min`, `max` and `period` give a goal, as in a plan."""
        request = goal_request(self._transport, {"system": system, **fields})
        return Controller(self._transport, self._create(encode(request))["id"])

    def get(self, id: Id) -> Controller:
        return Controller(self._transport, self._fetch(id)["id"])

    def attach(self, id: str) -> Controller:
        """As `get`, but without asking the daemon, which a token that may only step could not do."""
        return Controller(self._transport, id)
