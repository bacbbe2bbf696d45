"""The indirect methods' requests and results, and stored policies."""
import math

import pytest
from pytest import approx

from harness import Daemon
from samples import SLIDER, Json

# The cost to go is x^2 at all times, and the best control is -x.
SCALAR: Json = {"name": "scalar", "states": [{"name": "x", "initial": 1}], "controls": [{"name": "u"}],
                "dynamics": {"x": "u"}, "running_cost": "x^2 + u^2", "terminal_cost": "x^2", "horizon": 1}
HJB: Json = {"type": "plan", "system": SCALAR, "method": "hjb", "steps": 20, "box": {"x": {"min": -2, "max": 2}}}


@pytest.mark.parametrize("method", ["sweep", "msa", "lqr", "neural_control"])
def test_result(daemon: Daemon, method: str) -> None:
    request = {"system": SCALAR, "method": method, "steps": 20, "costates": True}
    plan = daemon.post("/v1/plan", request)
    assert plan["status"] == "approximate" and plan["method"] == method and "solver" not in plan
    assert plan["check"]["cost"] == approx(1, abs=1e-3) and plan["check"]["step_error"] <= 1e-6
    assert plan["costates"]["x"] == approx([2 * math.exp(-t) for t in plan["time"]], abs=0.02)
    assert ("gains" in plan) == (method == "lqr")
    assert daemon.post("/v1/plan", {"system": SCALAR, "guess": plan})["status"] == "optimal"


@pytest.mark.parametrize("method", ["sweep", "msa", "lqr", "neural_control"])
def test_a_pulse_within_a_step(daemon: Daemon, method: str) -> None:
    request = {"system": SCALAR | {"dynamics": {"x": "u + w"}, "inputs": {"w": 0}}, "steps": 10,
               "inputs": {"w": {"time": [0, 0.52, 0.57], "values": [0, 30, 0]}}}
    best = daemon.post("/v1/plan", request)["cost"]
    assert daemon.post("/v1/plan", request | {"method": method})["cost"] == approx(best, rel=5e-4)


@pytest.mark.parametrize("method, accuracy", [("sweep", 1e-6), ("msa", 1e-6), ("neural_control", 1e-2)])
@pytest.mark.parametrize("least", [[0] * 10 + [-2] * 10, [-2] * 10 + [-0.1] * 10], ids=["widening", "narrowing"])
def test_bounds_that_change(daemon: Daemon, method: str, accuracy: float, least: list[float]) -> None:
    request = {"system": SCALAR, "steps": 20, "bounds": {"u": {"min": least, "max": 0}}}
    plan = daemon.post("/v1/plan", request | {"method": method})
    assert plan["status"] == "approximate"
    assert plan["cost"] == approx(daemon.post("/v1/plan", request)["cost"], rel=accuracy)
    assert all(u >= bound for u, bound in zip(plan["controls"]["u"], least))


def test_a_policy_takes_no_bounds_that_change(daemon: Daemon) -> None:
    reply = daemon.request("POST", "/v1/jobs", HJB | {"bounds": {"u": {"min": [0] * 10 + [-2] * 10}}})
    assert reply.status == 422 and b"bounds change in time" in reply.body


def test_gains(daemon: Daemon) -> None:
    shifted = SCALAR | {"running_cost": "(x - 3)^2 + u^2", "terminal_cost": "(x - 3)^2"}
    plan = daemon.post("/v1/plan", {"system": shifted, "method": "lqr", "steps": 4})
    assert plan["gains"] == {"u": {"x": approx([-1] * 4)}} and plan["feedforward"] == {"u": approx([3] * 4)}


@pytest.mark.parametrize("fields, words, pointer", [
    ({"method": "lqr", "system": "pendulum"}, "nonlinear equation", "/method"),
    ({"method": "hjb", "system": SLIDER}, "final value", "/method"),
    ({"method": "sweep", "solver": "ipopt"}, "its own solver", "/solver"),
    ({"method": "msa", "hold": "linear"}, "leave the hold out", "/hold"),
    ({"method": "msa", "starts": 2}, "one start", "/starts"),
    ({"method": "neural_control", "integrator": "backward_euler"}, "explicit", "/integrator"),
    ({"box": {"x": {"min": 0}}}, "only 'hjb'", "/box"),
    ({"method": "hjb", "box": {"x": {"min": 2}}}, "initial value", "/box/x"),
    ({"method": "hjb", "box": {"u": {"min": 2}}}, "unknown state", "/box/u"),
])
def test_refused_when_posted(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    daemon.request("POST", "/v1/jobs", {"type": "plan", "system": SCALAR} | fields).assert_problem(422, words, pointer)


def test_hjb_is_a_job(daemon: Daemon) -> None:
    daemon.request("POST", "/v1/plan", HJB).assert_problem(422, "post it to /v1/jobs", "/method")


def test_unfinished_policy_is_not_stored(daemon: Daemon) -> None:
    plan = daemon.result(daemon.submit(HJB | {"max_iterations": 1}))
    assert plan["status"] == "iteration_limit" and "policy" not in plan
    assert daemon.get("/v1/policies")["items"] == []


def test_policy(own: Daemon) -> None:
    own.start()
    plan = own.result(own.submit(HJB))
    assert plan["status"] == "approximate" and plan["cost"] == approx(1, abs=2e-3) and plan["residual"] < 0.01
    own.kill()
    own.start()

    path = f"/v1/policies/{plan['policy']}"
    [listed] = own.get("/v1/policies")["items"]
    assert listed["id"] == plan["policy"] and listed["system"] == "scalar" and "controls" not in listed
    document = own.get(path)
    assert document["states"] == [{"name": "x", "min": -2, "max": 2}] and document["controls"][0]["layers"]

    def ask(x: float, time: float) -> Json:
        return dict(own.post(f"{path}/control", {"state": {"x": x}, "time": time}))

    for x, time, u in zip(plan["states"]["x"], plan["time"], plan["controls"]["u"]):
        assert ask(x, time) == {"control": {"u": approx(u, rel=1e-12)}, "inside": True}
    assert ask(-1.5, 0.3)["control"]["u"] == approx(1.5, abs=0.03)
    assert not ask(3, 0.5)["inside"] and ask(1, 7) == ask(1, 1) | {"inside": False}
    for question, words, pointer in (({"state": {}, "time": 0}, "lacks 'x'", "/state"),
                                     ({"state": {"x": 1}}, "time", "/time"),
                                     ({"state": {"y": 1}, "time": 0}, "unknown state", "/state/y")):
        own.request("POST", f"{path}/control", question).assert_problem(422, words, pointer)

    own.call("DELETE", path)
    own.request("POST", f"{path}/control", {"state": {"x": 1}, "time": 0}).assert_problem(404, "GET /v1/policies")
