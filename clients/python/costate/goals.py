"""Keywords for a goal, where they differ from the API's fields."""
from collections.abc import Mapping
from typing import Any

from .bounds import SETPOINT_SUFFIX
from .errors import Error
from .subjects import document_of, with_subject
from .transport import Transport
from .wire import Json

SIDES = ("min", "max")


def setpoint_parameters(setpoint: Mapping[str, Any]) -> Json:
    return {name + SETPOINT_SUFFIX: value for name, value in setpoint.items()}


def goal_request(transport: Transport, fields: Json) -> Json:
    """The request for a plan or a controller. `min` and `max` join its `bounds`."""
    request = with_subject(transport, {name: value for name, value in fields.items() if name not in SIDES})
    for side in SIDES:
        limits = {} if fields.get(side) is None else fields[side]
        if not isinstance(limits, Mapping):
            raise Error(f'expected numbers by name, as in {side}={{"y": 50}}', pointer=f"/{side}")
        for name, value in limits.items():
            bounds = request.get("bounds") or {}
            request["bounds"] = {**bounds, name: {**(bounds.get(name) or {}), side: value}}
    return request


def likely_plant(transport: Transport, controller: Json, plant: Json) -> Json:
    """The model is the best likeness of the plant that there is, and its fit knows the sensors and their noise."""
    if controller.get("model") is None or "system" in plant:
        return plant
    noise = (document_of(transport, controller, "model").get("noise") or {}).get("measurement")
    sensors = {"measured": list(noise), "noise": noise} if noise and "measured" not in plant else {}
    return {"model": controller["model"], **sensors, **plant}
