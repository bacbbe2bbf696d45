"""Simulation and prediction with error control, and the check of fixed steps."""
import math

import pytest
from pytest import approx


def ode(horizon, controls=(), **states):
    return {"states": [{"name": name, "initial": initial} for name, (initial, _) in states.items()],
            "controls": [{"name": name} for name in controls], "horizon": horizon,
            "dynamics": {name: rate for name, (_, rate) in states.items()}}


ROBERTSON = ode(1e5, a=(1, "-0.04*a + 1e4*b*c"), b=(0, "0.04*a - 1e4*b*c - 3e7*b^2"), c=(0, "3e7*b^2"))
DECAY = ode(1, x=(1, "-x")) | {"running_cost": "x"}
LAG = ode(4, ["u"], x=(0, "a"), a=(0, "(u - a)/1e-6"))


def simulate(daemon, system, **fields):
    return daemon.post("/v1/simulate", {"system": system, **fields})


@pytest.mark.parametrize("fields", [{}, {"integrator": "auto"}, {"integrator": "radau"}, {"steps": 1}])
def test_a_stiff_system_needs_no_settings(daemon, fields):
    run = simulate(daemon, ROBERTSON, **fields)
    assert run["states"]["a"][-1] == approx(0.01786592, rel=1e-6)
    assert run["status"] == "ok" and "check" not in run and run["solve_ms"] > 0


def test_the_explicit_method_says_what_to_use_instead(daemon):
    reply = daemon.request("POST", "/v1/simulate", {"system": ROBERTSON, "integrator": "adaptive", "steps": 1})
    assert reply.status == 422 and "too stiff" in reply.json["detail"] and "'auto'" in reply.json["detail"]


@pytest.mark.parametrize("fields", [{"integrator": "rk4"}, {"integrator": "radau", "substeps": 1}])
def test_fixed_steps_are_checked(daemon, fields):
    run = simulate(daemon, DECAY, **fields)
    assert run["status"] == "ok" and "reason" not in run
    assert run["check"]["error"] < 1e-8 and run["check"]["cost"] == approx(1 - math.exp(-1))


def test_coarse_steps_are_inaccurate(daemon):
    run = simulate(daemon, DECAY, integrator="euler", steps=2)
    assert (run["status"], run["states"]["x"]) == ("inaccurate", [1, 0.5, 0.25])
    assert run["check"]["error"] == approx(math.exp(-1) - 0.25)
    assert "'x' is 0.25 at t = 1, where error control gives 0.367879" in run["reason"]


def test_steps_past_a_blow_up_are_inaccurate(daemon):
    run = simulate(daemon, ode(1.5, x=(1, "x^2")), integrator="euler", steps=2)
    assert (run["status"], run["check"]["cost"]) == ("inaccurate", None)
    assert "between t = 0.75 and 1.5: a state blows up" in run["reason"]


def test_a_check_that_would_take_too_long_is_given_up(daemon):
    ringing = ode(1, x=(1, "1e9*v"), v=(0, "-1e9*x"))
    run = simulate(daemon, ringing, integrator="backward_euler", steps=1)
    assert run["status"] == "unchecked" and "past t = 0" in run["reason"]


@pytest.mark.parametrize("width", [0.3, 0.02, 1e-4])
def test_many_nodes_do_not_hide_a_pulse(daemon, width):
    run = simulate(daemon, ode(100, x=(0, f"exp(-((t - 37.3)/{width})^2)")), steps=5000)
    assert run["states"]["x"][-1] == approx(width * math.sqrt(math.pi), rel=1e-8)


def test_a_control_may_rest_and_jump(daemon):
    run = simulate(daemon, LAG | {"running_cost": "u"}, controls={"u": [1, 1, 1, 1, -1, -1, 2, 2]})
    assert run["states"]["a"] == approx([0, 1, 1, 1, 1, -1, -1, 2, 2], abs=1e-9)
    assert run["states"]["x"][-1] == approx(3 - 2e-6, abs=1e-9) and run["cost"] == approx(3, abs=1e-9)


def test_a_stiff_model_is_predicted(daemon):
    dataset = daemon.upload("t,u,x,a\n5,1,0,0\n6,7,1,\n6,1,1,\n7,-2,2,\n9,3,-2,\n10,0,4,\n")
    job = daemon.post("/v1/jobs?wait=30", {"type": "predict", "system": LAG, "dataset": dataset})
    lags = [0, 1, 1, 1, -2, 3]
    assert job["result"]["trajectories"][0]["states"]["x"] == approx(
        [x - 1e-6 * a for x, a in zip([0, 1, 1, 2, -2, 1], lags)], abs=1e-8)
    assert job["result"]["rmse"] == {"x": approx(3 / math.sqrt(5), rel=1e-5), "a": None}


def test_a_stiff_plant_is_sampled(daemon):
    plant = LAG | {"controls": [{"name": "u", "min": -1, "max": 1}], "horizon": 400}
    job = daemon.post("/v1/jobs?wait=30", {"type": "sample", "system": plant, "trajectories": 1, "steps": 20})
    data = daemon.get(f"/v1/datasets/{job['result']['dataset']}")["data"]
    assert data["a"][1:] == approx(data["u"][:-1], abs=1e-9)


@pytest.mark.parametrize("rate", ["min(sqrt(x), 5)", "min(5, sqrt(x))", "max(sqrt(x), 0)", "clamp(sqrt(x), 1, 2)"])
def test_a_limit_does_not_hide_an_undefined_value(daemon, rate):
    system = {"states": [{"name": "x", "initial": -1}], "dynamics": {"x": rate}, "horizon": 0.1}
    daemon.request("POST", "/v1/simulate", {"system": system}).assert_problem(422, "the square root of -1")


@pytest.mark.parametrize("rate", ["1 +\u00a0x", "\u2212x"])
def test_a_pasted_space_or_minus_is_named(daemon, rate):
    system = {"states": [{"name": "x", "initial": 1}], "dynamics": {"x": rate}, "horizon": 1}
    reply = daemon.request("POST", "/v1/simulate", {"system": system})
    reply.assert_problem(422, "type a plain space or '-'", "/system/dynamics/x")
