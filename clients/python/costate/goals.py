"""Set points, limits on outputs and periods. They are written into the request's own copy of its system.

The command line's goal.c makes the same requests, which a test holds it to.
"""
import math
from collections.abc import Mapping
from typing import Any

from .errors import Error
from .subjects import document_of, with_subject
from .transport import Transport
from .wire import Json

GOAL_FIELDS = ("setpoint", "min", "max", "period", "move_weight")
USUAL_STEPS = 100  # the daemon's
MOVE_SHARE = 1 / 30  # of the horizon; goal.c says what it rests on


def setpoint_parameters(setpoint: Mapping[str, Any]) -> Json:
    return {f"{name}_setpoint": value for name, value in setpoint.items()}


def _named(system: Json, *groups: str) -> dict[str, Json]:
    return {variable.get("name"): variable for group in groups for variable in system.get(group) or []}


def _check_names(system: Json, field: str, names: Mapping[str, Any], *further: str) -> None:
    known = [*(system.get("outputs") or {}), *_named(system, "states", "algebraic", *further)]
    for name in names:
        if name not in known:
            raise Error(f"unknown name '{name}'; choose from {', '.join(known)}", pointer=f"/{field}/{name}")


def _horizon(request: Json, field: str) -> float:
    if request.get("times") is not None:
        return float(request["times"][-1])
    horizon = request.get("horizon") or request["system"].get("horizon")
    if horizon is None or isinstance(horizon, Mapping):
        raise Error(f"{field} needs a fixed horizon; give one", pointer="/horizon")
    return float(horizon)


def _set_period(request: Json, period: float) -> None:
    """The horizon becomes the nearest whole number of periods."""
    if request["system"].get("time") == "discrete":
        raise Error("a discrete system has its own period", pointer="/period")
    if request.get("steps") is not None or request.get("times") is not None:
        raise Error("steps or times already set the period", pointer="/period")
    steps = max(1, math.floor(_horizon(request, "period") / period + 0.5))
    request.update(steps=steps, horizon=steps * period)


def _fix_step(request: Json) -> float:
    """The length of the first step. A grid that was left open is fixed, since a move penalty belongs to one."""
    if request["system"].get("time") == "discrete":
        return 1
    if request.get("times") is not None:
        return float(request["times"][1])
    request["steps"] = request.get("steps") or USUAL_STEPS
    return _horizon(request, "setpoint") / int(request["steps"])


def _set_limits(request: Json, side: str, limits: Mapping[str, Any]) -> None:
    """States and controls have bounds, and the other variables get constraints."""
    system = request["system"]
    _check_names(system, side, limits, "controls")
    for name, value in limits.items():
        if name in _named(system, "states", "controls"):
            bounds = request.get("bounds") or {}
            request["bounds"] = {**bounds, name: {**(bounds.get(name) or {}), side: value}}
        else:
            relation = ">=" if side == "min" else "<="
            system["constraints"] = [*(system.get("constraints") or []), f"{name} {relation} {float(value)!r}"]


def _error_scale(system: Json, model: Json, name: str, target: float) -> float:
    """Its standard deviation in the model's data, or else the way from its start to its set point, or else 1."""
    rmse, percent = (((model.get("fit") or {}).get(score) or {}).get(name) for score in ("rmse", "fit_percent"))
    if rmse and percent is not None and percent < 100:
        return float(rmse / (1 - percent / 100))
    start = _named(system, "states").get(name, {}).get("initial")
    return abs(target - start) if isinstance(start, (int, float)) and start != target else 1


def _penalise_moves(request: Json, weight: float) -> None:
    time = MOVE_SHARE * _horizon(request, "setpoint")
    price = weight * time * time / _fix_step(request)
    for name, control in _named(request["system"], "controls").items():
        if control.get("move_penalty") is not None or control.get("values"):
            continue
        given = (request.get("bounds") or {}).get(name) or {}
        low, high = (given.get(side) if control.get(side) is None else control[side] for side in ("min", "max"))
        if not (isinstance(low, (int, float)) and isinstance(high, (int, float))):
            raise Error(f"a set point weighs the moves of '{name}' by its range; give min and max", pointer="/setpoint")
        if high > low:
            control["move_penalty"] = price / ((high - low) * (high - low))


def _track(request: Json, model: Json, setpoint: Mapping[str, float], move_weight: float) -> None:
    """Set points take the place of the system's own costs and targets."""
    system = request["system"]
    _check_names(system, "setpoint", setpoint)
    system["running_cost"] = " + ".join(f"(({name} - {name}_setpoint)/{_error_scale(system, model, name, value):.3g})^2"
                                        for name, value in setpoint.items())
    system["parameters"] = (system.get("parameters") or {}) | setpoint_parameters(setpoint)
    system.pop("terminal_cost", None)
    for state in _named(system, "states").values():
        state.pop("final", None)
        state.pop("final_penalty", None)
    _penalise_moves(request, move_weight)


def _check_black_box_has_cost(system: object) -> None:
    """With nothing to minimise, whatever it did would be called optimal."""
    if not isinstance(system, Mapping) or not isinstance(system.get("outputs"), Mapping):
        return
    name, output = next(iter(system["outputs"].items()), (None, None))
    if (isinstance(output, Mapping) and output.get("learned")
            and not any(system.get(aim) for aim in ("running_cost", "terminal_cost", "terminal_constraints"))):
        raise Error(f'the system has no cost; give a goal, as in setpoint={{"{name}": VALUE}}', pointer="/setpoint")


def plan_request(transport: Transport, fields: Json) -> Json:
    """The API's request, from keywords that may have a goal among them."""
    goal = {name: fields[name] for name in GOAL_FIELDS if fields.get(name) is not None}
    request = with_subject(transport, {name: value for name, value in fields.items() if name not in GOAL_FIELDS})
    for name in ("period", "move_weight"):
        if not 0 < goal.get(name, 1) < math.inf:
            raise Error(f"{name} must be above 0, not {goal[name]}", pointer=f"/{name}")
    for name in ("setpoint", "min", "max"):
        if not isinstance(goal.get(name, {}), Mapping):
            raise Error(f'expected numbers by name, as in {name}={{"y": 50}}', pointer=f"/{name}")
    if "move_weight" in goal and "setpoint" not in goal:
        raise Error("move_weight goes with setpoint", pointer="/move_weight")
    if goal:
        request["system"] = document_of(transport, request, "system")
    if "period" in goal:
        _set_period(request, goal["period"])
    for side in ("min", "max"):
        if side in goal:
            _set_limits(request, side, goal[side])
    if goal.get("setpoint"):
        _track(request, document_of(transport, request, "model"), goal["setpoint"], goal.get("move_weight", 1))
    _check_black_box_has_cost(request["system"])
    return request


def controller_request(transport: Transport, fields: Json) -> Json:
    """Likewise. For each set point it estimates an offset to a control, as the daemon does for a black box."""
    request = plan_request(transport, fields)
    estimator = request.get("estimator") or {}
    if fields.get("setpoint") and request["system"].get("dynamics") and estimator.get("disturbances") is None:
        smooth = [name for name, control in _named(request["system"], "controls").items() if not control.get("values")]
        request["estimator"] = {**estimator, "disturbances": smooth[:len(fields["setpoint"])]}
    return request


def likely_plant(transport: Transport, controller: Json, plant: Json) -> Json:
    """The model is the best likeness of the plant that there is, and its fit knows the sensors and their noise."""
    if controller.get("model") is None or "system" in plant:
        return plant
    noise = (document_of(transport, controller, "model").get("noise") or {}).get("measurement")
    sensors = {"measured": list(noise), "noise": noise} if noise and "measured" not in plant else {}
    return {"model": controller["model"], **sensors, **plant}
