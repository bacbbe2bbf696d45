"""closed_loop jobs."""
from typing import Any

import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, TRACKER, Json, linear_network

CONTROLLER: Json = {"system": TRACKER, "steps": 10}
LOOP: Json = {"type": "closed_loop", "controller": CONTROLLER, "duration": 4}


def run(daemon: Daemon, **fields: Any) -> Any:
    return daemon.result(daemon.submit(LOOP | fields))


def test_result(daemon: Daemon) -> None:
    job = daemon.submit({"type": "closed_loop", "controller": {"system": SLIDER, "steps": 4, "shrinking": True}})
    result = daemon.result(job)
    assert result["time"] == [0, 0.25, 0.5, 0.75, 1] and result["states"]["x"] == approx(result["time"], abs=1e-4)
    assert result["cost"] == approx(1, abs=1e-4) and result["violation"] == 0 and result["statuses"] == {"optimal": 4}
    assert 0 < result["median_solve_ms"] <= result["worst_solve_ms"]
    lines = daemon.request("GET", f"{job}?format=csv").body.decode().splitlines()
    assert lines[0] == "t,x,twice,u" and len(lines) == 6


def test_plant_has_its_own_equations(daemon: Daemon) -> None:
    mistaken = {**CONTROLLER, "model": linear_network(2)}
    stronger = {**SLIDER, "parameters": {"gain": 4}}
    for plant, gain in (({}, 1), ({"model": linear_network(3)}, 3), ({"system": stronger}, 4)):
        result = run(daemon, controller=mistaken, plant=plant, period=0.05, duration=0.1)
        assert result["states"]["x"][1] == approx(0.05 * gain * result["controls"]["u"][0])


def test_disturbance_estimate_removes_the_offset(daemon: Daemon) -> None:
    plant = {"inputs": {"wind": 2}, "initial": {"x": 0.5}, "measured": ["twice"]}
    plain, aware = (run(daemon, controller=CONTROLLER | extra, plant=plant, duration=10)["states"]["x"]
                    for extra in ({}, {"estimator": {"disturbances": ["wind"]}}))
    assert plain[0] == 0.5 and plain[-1] > 1.1 and aware[-1] == approx(1, abs=0.01)


def test_delay(daemon: Daemon) -> None:
    x = run(daemon, controller=CONTROLLER | {"delay": 0.3})["states"]["x"]
    assert x[3] == approx(0) and max(x) < 1.05 and x[-1] == approx(1, abs=1e-3)


@pytest.mark.parametrize("noise", ["noise", "process_noise"])
def test_noise_follows_the_seed(daemon: Daemon, noise: str) -> None:
    first, same, other = (run(daemon, plant={noise: {"x": 0.05}}, seed=seed)["states"] for seed in (1, 1, 2))
    assert first == same != other


def test_job_copies_a_stored_controller_as_it_is(own: Daemon) -> None:
    stored = own.start("--workers", 0).post("/v1/controllers", CONTROLLER)["id"]
    own.post(f"/v1/controllers/{stored}/step", {"state": {"x": 0}, "parameters": {"goal": -2}, "final": {"x": None}})
    job = own.submit(LOOP | {"controller": stored})
    own.call("DELETE", f"/v1/controllers/{stored}")
    own.stop()
    assert own.start().result(job)["states"]["x"][-1] == approx(-2, abs=1e-3)


@pytest.mark.parametrize("fields, words, pointer", [
    ({"controller": None}, "missing", "/controller"),
    ({"controller": "controller_0"}, "unknown controller", "/controller"),
    ({"controller": CONTROLLER | {"horizon": -1}}, "horizon", "/controller/horizon"),
    ({"plant": {"system": "pendulum"}}, "2 states", "/plant/system"),
    ({"plant": {"system": "cancer_treatment"}}, "0 outputs", "/plant/system"),
    ({"plant": {"system": {**TRACKER, "outputs": {"y": "x"}}}}, "has 'y' where", "/plant/system"),
    ({"plant": {"measured": ["y"]}}, "unknown state or output", "/plant/measured/0"),
    ({"plant": {"noise": {"x": -1}}}, "0 or more", "/plant/noise/x"),
    ({"plant": {"inputs": {"wind": [1, 2]}}}, "2 values", "/plant/inputs/wind"),
    ({"period": 0.3}, "whole number", "/period"),
    ({"duration": 1e9}, "100000", "/duration"),
])
def test_bad_request(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/jobs", LOOP | fields).assert_problem(422, words, pointer)
