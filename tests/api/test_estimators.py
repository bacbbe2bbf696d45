"""A controller's estimators: bounds, the moving horizon, measurements that wrap, and offsets to controls."""
import math
import random
from pathlib import Path
from typing import Any

import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, Json, linear_network

KINDS = pytest.mark.parametrize("kind", ["kalman", "moving_horizon"])
TANK: Json = {"states": [{"name": "c", "initial": 1, "min": 0, "max": 2}],
              "controls": [{"name": "u", "min": 0, "max": 4}],
              "parameters": {"k": {"min": 1.5, "max": 3, "guess": 2}}, "dynamics": {"c": "u - k*c"},
              "running_cost": "c^2 + u^2", "horizon": 2}
SHIP: Json = {"states": [{"name": "psi", "initial": 2.5, "wraps": math.tau}, {"name": "r", "initial": 0}],
              "controls": [{"name": "u", "min": -2, "max": 2}], "dynamics": {"psi": "r", "r": "u - 0.5*r"},
              "outputs": {"compass": {"expression": "psi*180/pi", "wraps": 360},
                          "bearing": {"expression": "atan2(sin(psi), cos(psi))", "wraps": math.tau}},
              "running_cost": "10*(psi - 7)^2 + r^2 + 0.1*u^2", "horizon": 2}
REACTOR: Json = {"states": [{"name": "A", "initial": 0.1, "min": 0}, {"name": "B", "initial": 4.5, "min": 0}],
                 "controls": [{"name": "u", "min": 0, "max": 1}], "dynamics": {"A": "-0.32*A^2", "B": "0.16*A^2"},
                 "outputs": {"P": "A + B"}, "running_cost": "u^2", "horizon": 1}


def create(daemon: Daemon, system: Json, steps: int = 20, **estimator: Any) -> str:
    request = {"system": system, "steps": steps, "estimator": estimator}
    return f"/v1/controllers/{daemon.post('/v1/controllers', request)['id']}/step"


def loop(daemon: Daemon, model: Json, estimator: Json, **plant: Any) -> Any:
    request = {"type": "closed_loop", "duration": 10, "plant": plant,
               "controller": {"system": model, "steps": 20, "estimator": estimator}}
    return daemon.post("/v1/jobs?wait=60", request)["result"]


@KINDS
@pytest.mark.parametrize("told", [{"c": 0.02}, {}])
def test_noise_keeps_estimates_within_bounds(daemon: Daemon, kind: str, told: Json) -> None:
    result = loop(daemon, TANK, {"kind": kind, "measurement_noise": told}, noise={"c": 0.02})
    assert min(result["estimates"]["c"]) >= 0
    assert "infeasible" not in result["statuses"] and max(result["controls"]["u"]) < 0.01


def test_a_projection_moves_what_is_correlated(daemon: Daemon) -> None:
    step = create(daemon, REACTOR, initial_uncertainty={"A": 6, "B": 6}, measurement_noise={"P": 0.01})
    assert daemon.post(step, {"measurements": {"P": 4}})["estimate"] == approx({"A": 0, "B": 4}, abs=1e-4)


@KINDS
@pytest.mark.parametrize("level, steps", [(2.04, 40), (3, 3)])
def test_a_bound_that_really_is_broken_is_not_hidden(daemon: Daemon, kind: str, level: float, steps: int) -> None:
    slow = TANK | {"states": [{"name": "c", "initial": 2, "max": 2}], "dynamics": {"c": "0.01*(u - 2)"}}
    step = create(daemon, slow, kind=kind, measurement_noise={"c": 0.01}, process_noise={"c": 0.03})
    reply = [daemon.post(step, {"measurements": {"c": level}}) for _ in range(steps)][-1]
    assert reply["status"] == "infeasible" and reply["estimate"] == {"c": 2}


def test_a_soft_bound_does_not_hold_an_estimate(daemon: Daemon) -> None:
    step = create(daemon, TANK | {"states": [{"name": "c", "initial": 1, "max": 1, "penalty": 1}]})
    assert daemon.post(step, {"measurements": {"c": 1.01}})["estimate"]["c"] == approx(1.01, abs=1e-4)


@KINDS
def test_the_first_uncertainty_weighs_the_first_measurement(daemon: Daemon, kind: str) -> None:
    step = create(daemon, TANK, kind=kind, initial_uncertainty={"c": 0.1}, measurement_noise={"c": 0.2})
    assert daemon.post(step, {"measurements": {"c": 1.5}})["estimate"]["c"] == approx(1.1, abs=1e-5)


def test_the_moving_horizon_finds_what_the_filter_misses(daemon: Daemon) -> None:
    """Only the sum is measured, and the first guess is poor (Haseltine and Rawlings's reactor)."""
    errors, draw = {}, random.Random(1)
    truth = [3 / (1 + 0.096 * k) for k in range(30)]
    pressures = [a + 1 + (3 - a) / 2 + draw.gauss(0, 0.1) for a in truth]
    for kind in ("kalman", "moving_horizon"):
        step = create(daemon, REACTOR, 10, kind=kind, initial_uncertainty={"A": 6, "B": 6},
                      measurement_noise={"P": 0.1}, process_noise={"A": 0.003, "B": 0.003})
        found = [daemon.post(step, {"measurements": {"P": p}})["estimate"]["A"] for p in pressures]
        errors[kind] = max(abs(a - b) for a, b in zip(found[10:], truth[10:]))
    assert errors["moving_horizon"] < min(0.15, errors["kalman"] / 2)


@KINDS
@pytest.mark.parametrize("true, found", [(2.6, 2.6), (4, 3)])
def test_a_parameter_is_estimated_within_its_bounds(daemon: Daemon, kind: str, true: float, found: float) -> None:
    system = TANK | {"running_cost": "(c - 0.8)^2 + 1e-4*u^2"}
    result = loop(daemon, system, {"kind": kind, "disturbances": ["k"]}, parameters={"k": true},
                  system=system | {"parameters": {"k": 2}})
    assert result["disturbances"]["k"][-1] == approx(found, abs=0.01) and max(result["disturbances"]["k"]) <= 3


@KINDS
@pytest.mark.parametrize("acting", ["u", "delay(u, 0.25)"])
def test_an_offset_to_a_control_leaves_no_steady_error(daemon: Daemon, kind: str, acting: str) -> None:
    system = {"states": [{"name": "x", "initial": 1}], "controls": [{"name": "u", "min": -3, "max": 3, "max_rate": 9}],
              "dynamics": {"x": f"sinh({acting}) - x"}, "running_cost": "x^2 + 0.1*u^2", "horizon": 2}
    result = loop(daemon, system, {"kind": kind, "disturbances": ["u"]},
                  system=system | {"dynamics": {"x": f"sinh({acting} + 0.4) - x"}})
    assert result["disturbances"]["u"][-1] == approx(0.4, abs=1e-3)
    assert result["states"]["x"][-1] == approx(0, abs=1e-3)


def test_an_output_sees_the_offset_to_a_control(daemon: Daemon) -> None:
    step = create(daemon, TANK | {"outputs": {"flow": "u"}}, disturbances=["u"], measurement_noise={"flow": 1e-4})
    reply = daemon.post(step, {"measurements": {"flow": 0.3}, "prediction": True})
    assert reply["disturbances"]["u"] == approx(0.3, abs=1e-4)
    assert reply["outputs"]["flow"][:-1] == approx([u + 0.3 for u in reply["controls"]["u"]], abs=1e-4)


@KINDS
def test_a_network_sees_the_offset_to_a_control(daemon: Daemon, kind: str) -> None:
    controller = {"system": SLIDER, "model": linear_network(1), "steps": 10,
                  "estimator": {"kind": kind, "disturbances": ["u"]}}
    step = f"/v1/controllers/{daemon.post('/v1/controllers', controller)['id']}/step"
    replies = [daemon.post(step, {"time": 0.1 * k, "measurements": {"x": 0.05 * k}, "applied": {"u": 0.2}})
               for k in range(40)]
    assert replies[-1]["disturbances"]["u"] == approx(0.3, abs=1e-3)


def test_the_moving_horizon_follows_dead_times_and_series(daemon: Daemon) -> None:
    system = {"states": [{"name": "x", "initial": 1}, {"name": "v", "initial": 0}], "controls": [{"name": "u"}],
              "inputs": {"w": 0}, "dynamics": {"x": "v", "v": "delay(u, 0.33) + w - v"}, "running_cost": "x^2 + u^2",
              "horizon": 2}
    steps, draw = [create(daemon, system, kind=kind) for kind in ("kalman", "moving_horizon")], random.Random(2)
    wind = {"time": [0, 0.77, 1.21, 9], "values": [0, 1, -1, 2], "hold": "linear"}
    for k in range(25):
        request = {"time": 0.17 * k + 1.5 * (k > 20), "measurements": {"x": 1 + draw.gauss(0, 0.02)},
                   "inputs": {"w": wind}}
        plain, windowed = (daemon.post(step, request)["estimate"] for step in steps)
        assert windowed == approx(plain, abs=1e-5)


def test_the_window_outlives_a_restart(tmp_path: Path) -> None:
    daemon = Daemon(tmp_path).start()
    try:
        steps = [create(daemon, REACTOR, 10, kind="moving_horizon", initial_uncertainty={"A": 6, "B": 6},
                        measurement_noise={"P": 0.1}, process_noise={"A": 0.003, "B": 0.003}) for _ in range(2)]
        requests = [{"time": 0.1 * k, "measurements": {"P": 2.5 + 1.5 / (1 + 0.096 * k)}} for k in range(8)]
        expected = [daemon.post(steps[0], request)["estimate"] for request in requests][-1]
        for request in requests[:-1]:
            daemon.post(steps[1], request)
        daemon.stop()
        assert daemon.start().post(steps[1], requests[-1])["estimate"] == approx(expected, abs=1e-9)
    finally:
        daemon.stop()


@KINDS
@pytest.mark.parametrize("name, wrapped", [
    ("psi", lambda psi: psi % math.tau), ("compass", lambda psi: math.degrees(psi) % 360),
    ("bearing", lambda psi: math.remainder(psi, math.tau)), ("state", lambda psi: math.remainder(psi, math.tau))])
def test_a_measurement_that_wraps_gives_no_kick(daemon: Daemon, kind: str, name: str, wrapped: Any) -> None:
    plain, step, psi, r = create(daemon, SHIP), create(daemon, SHIP, kind=kind), 2.5, 0.0
    for _ in range(40):
        u = daemon.post(plain, {"state": {"psi": psi, "r": r}})["control"]["u"]
        seen = {"state": {"psi": wrapped(psi), "r": r}} if name == "state" else {"measurements": {name: wrapped(psi)}}
        assert daemon.post(step, seen)["control"]["u"] == approx(u, abs=0.01)
        gain = (2 * u - r) * (1 - math.exp(-0.05))
        psi, r = psi + 0.2 * u - 2 * gain, r + gain
    assert psi > math.tau


@pytest.mark.parametrize("state, first", [
    ({"initial": 0}, 5 - math.tau), ({}, 5), ({"initial": 0, "min": 0, "max": math.tau}, 5)])
def test_the_first_turn(daemon: Daemon, state: Json, first: float) -> None:
    step = create(daemon, SHIP | {"states": [{"name": "psi", "wraps": math.tau} | state, SHIP["states"][1]]})
    assert daemon.post(step, {"measurements": {"psi": 5}})["estimate"]["psi"] == approx(first, abs=0.01)


@pytest.mark.parametrize("name", ["psi", "compass", "bearing"])
def test_training_on_a_log_that_wraps(daemon: Daemon, name: str) -> None:
    draw, psi, r, rows = random.Random(3), 2.5, 0.0, []
    for k in range(300):
        u, seen = 1 + math.sin(k // 10), psi + draw.gauss(0, 0.01)
        rows.append((0.1 * k, u, math.degrees(seen) % 360 if name == "compass" else math.remainder(seen, math.tau)))
        gain = (2 * u - r) * (1 - math.exp(-0.05))
        psi, r = psi + 0.2 * u - 2 * gain, r + gain
    system = SHIP | {"parameters": {"drag": 0.8}, "dynamics": {"psi": "r", "r": "u - drag*r"}}
    data = dict(zip(("t", "u", name), map(list, zip(*rows))))
    fit = daemon.post("/v1/jobs?wait=60", {"type": "train", "system": system, "dataset": data,
                                           "model": {"kind": "parametric", "fit": {"drag": {}}}})["result"]
    assert fit["parameters"]["drag"] == approx(0.5, abs=1e-3)
    predicted = daemon.post("/v1/jobs?wait=60", {"type": "predict", "system": system, "dataset": data,
                                                 "model": fit["model"]})["result"]
    assert predicted["rmse"][name] < (5 if name == "compass" else 0.1)


@pytest.mark.parametrize("fields, pointer, words", [
    ({"estimator": {"window": 5}}, "/estimator/window", "moving_horizon"),
    ({"estimator": {"kind": "moving_horizon", "window": 0}}, "/estimator/window", "1"),
    ({"estimator": {"kind": "particle"}}, "/estimator/kind", "kalman"),
    ({"estimator": {"initial_uncertainty": {"c": -1}}}, "/estimator/initial_uncertainty/c", "0 or more"),
    ({"estimator": {"initial_uncertainty": {"k": 1}}}, "/estimator/initial_uncertainty", "'k' is not estimated"),
    ({"estimator": {"disturbances": ["u"]}, "system": TANK | {"controls": [{"name": "u", "values": [0, 1]}]}},
     "/estimator/disturbances", "few values"),
    ({"system": TANK | {"outputs": {"y": {"expression": "c", "wraps": 0}}}}, "/system/outputs/y/wraps", "0"),
    ({"system": TANK | {"outputs": {"y": {"wraps": 1}}}}, "/system/outputs/y/expression", "expression")])
def test_refusals(daemon: Daemon, fields: Json, pointer: str, words: str) -> None:
    reply = daemon.request("POST", "/v1/controllers", {"system": TANK} | fields)
    assert (reply.status, reply.json["pointer"]) == (422, pointer) and words in reply.json["detail"]


def closed_loop(daemon: Daemon, system: Json, plant: Json, periods: int, **estimator: Any) -> Any:
    controller = {"system": system, "steps": 50, "mode": "realtime", "estimator": estimator}
    return daemon.result(daemon.submit({"type": "closed_loop", "controller": controller, "plant": plant,
                                        "duration": periods * system["horizon"] / 50}))


@KINDS
def test_an_offset_to_a_control_settles_despite_a_lag_that_the_model_lacks(daemon: Daemon, kind: str) -> None:
    model: Json = {"states": [{"name": "block", "initial": 20}], "controls": [{"name": "u", "min": 0, "max": 100}],
                   "dynamics": {"block": "(20 + u - block)/110"}, "running_cost": "(block - 50)^2 + 0.001*u^2",
                   "horizon": 400}
    plant = model | {"states": [*model["states"], {"name": "element", "initial": 20}],
                     "dynamics": {"element": "(20 + 0.8*u - element)/10", "block": "(element - block)/100"}}
    loop = closed_loop(daemon, model, {"system": plant}, 250, kind=kind, disturbances=["u"])
    assert loop["controls"]["u"][-10:] == approx([37.5] * 10, abs=0.2)


@KINDS
@pytest.mark.parametrize("name", ["u", "v"])
@pytest.mark.parametrize("measured", [["x"], ["x", "v"]])
@pytest.mark.parametrize("start, unit", [(0.01, 1), (1, 1e-4)])
def test_a_late_load_is_found_whatever_its_size_and_unit(daemon: Daemon, kind: str, name: str, measured: list[str],
                                                         start: float, unit: float) -> None:
    system = {"states": [{"name": "x", "initial": start}, {"name": "v", "initial": 0}], "controls": [{"name": "u"}],
              "inputs": {"load": 0}, "dynamics": {"x": "v", "v": f"{unit}*u + load"},
              "running_cost": f"x^2 + 0.1*v^2 + 0.01*({unit}*u)^2", "horizon": 5}
    plant = {"inputs": {"load": [0] * 40 + [2] * 80}, "measured": measured}
    loop = closed_loop(daemon, system, plant, 120, kind=kind, disturbances=[name])
    assert loop["disturbances"][name][-1] == approx(2 / unit if name == "u" else 2, rel=0.01)
    assert abs(loop["states"]["x"][-1]) < 0.03


@KINDS
def test_a_stuck_sensor_does_not_spoil_a_constant_parameter(daemon: Daemon, kind: str) -> None:
    system = TANK | {"states": [{"name": "c", "initial": 1}], "parameters": {"k": 1.5}}
    path = create(daemon, system, kind=kind, disturbances={"k": 1e-6}, initial_uncertainty={"k": 0.5})
    for step in range(40):
        reply = daemon.post(path, {"measurements": {"c": 99 if step >= 30 else 1}, "applied": {"u": 2}})
    assert reply["disturbances"]["k"] == approx(2, rel=0.02)
