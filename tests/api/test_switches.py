"""Equations that jump with the states: dry friction, thermostats and stairs."""
import math
from typing import Any

import numpy as np
import pytest
from pytest import approx

from harness import Daemon
from samples import Json


def system(starts: dict[str, float], dynamics: dict[str, str], **fields: Any) -> Json:
    states = [{"name": name, "initial": value} for name, value in starts.items()]
    return {"states": states, "dynamics": dynamics} | fields


def mass(force: str, x: float = 0, v: float = 0, **fields: Any) -> Json:
    return system({"x": x, "v": v}, {"x": "v", "v": force}, **fields)


def steered(rate: str, low: float = -1, **fields: Any) -> Json:
    return system({"x": 0}, {"x": rate}, controls=[{"name": "u", "min": low, "max": 1}], horizon=5) | fields


BLOCK = mass("u - mu*sign(v) - c*v", controls=[{"name": "u", "min": -2, "max": 2}], parameters={"mu": 0.7, "c": 0.3},
             running_cost="(x - 1)^2 + 0.01*u^2", horizon=2)
STAIRS: Json = {"f": {"axes": [[0, 1, 3, 4]], "values": [1, 2, -1, 5], "interpolation": "zero"}}


@pytest.mark.parametrize("document, x", [
    (mass("0.2 - 0.7*sign(v)", v=1), 1),
    (mass("0.2 - if(v > 0, 0.7, 0) + if(0 > v, 0.7, 0)", v=1), 1),
    (mass("-x - 0.5*sign(v)", x=10.3), 0.3),  # each swing is shorter by 1
    (mass("0.01*t - 0.4*sign(v)"), 0.01 * 10 ** 3 / 6),  # it breaks away at t = 40
    (mass("-2*sign(x - 1) - sign(v)"), 1),  # after infinitely many swings
    (mass("a", v=1, algebraic=[{"name": "a"}], equations=["a + a^3 == 0.375 - sign(v)"]), 1),
    (system({"x": 0, "v": 1, "w": 0},
            {"x": "v", "v": "0.1 - 0.5*sign(v - w)", "w": "0.5*sign(v - w) - 0.8*sign(w)"}), 1.25),
    (system({"x": 0, "v": 1, "f": 0.2}, {"x": "v", "v": "f - 0.7*sign(v)", "f": "1e6*(0.2 - f)"}), 1),
    (system({"x": 2, "y": 0}, {"x": "-y - x*sign(x^2 + y^2 - 1)", "y": "x - y*sign(x^2 + y^2 - 1)"}), math.cos(50)),
    (system({"x": 15}, {"x": "if(x < 20, 10, 0) - 0.1*x"}), 20),
    (system({"x": 0}, {"x": "2.5 - floor(x)"}), 3),
    (system({"x": 0}, {"x": "f(x)"}, tables=STAIRS), 3)])
def test_a_simulation_sticks_and_slides(daemon: Daemon, document: Json, x: float) -> None:
    run = daemon.post("/v1/simulate", {"system": document, "horizon": 50})
    assert run["states"]["x"][-1] == approx(x, rel=1e-6)


@pytest.mark.parametrize("integrator", ["auto", "adaptive", "radau"])
def test_a_block_breaks_away_from_rest_at_any_scale(daemon: Daemon, integrator: str) -> None:
    for force, friction, span in np.random.default_rng(1).uniform([-3, 0.1, -2], [3, 0.9, 3], (100, 3)).tolist():
        block = mass(f"10^{force}*(t/10^{span} - {friction}*sign(v))", horizon=10 ** span)
        run = daemon.post("/v1/simulate", {"system": block, "integrator": integrator, "steps": 4})
        assert run["states"]["x"][-1] == approx(10 ** (force + 2 * span) * (1 - friction) ** 3 / 6, rel=1e-8, abs=0)


def test_fixed_steps_do_not_chatter(daemon: Daemon) -> None:
    run = daemon.post("/v1/simulate", {"system": mass("0.2 - 0.7*sign(v)", v=1), "horizon": 10, "integrator": "rk4"})
    assert (run["states"]["x"][-1], run["states"]["v"][-1]) == (approx(1, rel=1e-3), approx(0, abs=1e-12))


@pytest.mark.parametrize("document, cost", [
    (mass("u - 0.5*sign(v)", controls=[{"name": "u", "min": -1, "max": 1}], running_cost="1",
          terminal_constraints=["x == 1", "v == 0"], horizon={"guess": 2, "max": 10}), math.sqrt(16 / 3)),
    (steered("if(x < 1, 1, 0.5)*u", 0, running_cost="u^2", terminal_constraints=["x == 2"], horizon=6), 1.5),
    (steered("u", running_cost="u^2 - if(x > 1, 2, 0)"), -7),
    (steered("u", running_cost="u^2", terminal_cost="-if(x > 1, 2, 0)"), -1.8),
    (steered("x + u", running_cost="u^2 - if(x > 1.5, 2, 0)", time="discrete", horizon=6), -6.875),
    (steered("if(t < 1, 1, 2)*u", running_cost="1", terminal_constraints=["x == 3"], horizon={"max": 6}), 2)])
def test_a_plan_sees_jumps_and_is_only_approximate(daemon: Daemon, document: Json, cost: float) -> None:
    plan = daemon.post("/v1/plan", {"system": document} | ({} if "time" in document else {"steps": 20}))
    assert (plan["status"], plan["cost"]) == ("approximate", approx(cost, rel=2e-3))


def test_a_switch_without_a_jump_is_only_a_kink(daemon: Daemon) -> None:
    plans = [daemon.post("/v1/plan", {"system": steered(rate, running_cost="u^2", terminal_constraints=["x == 0.6"])})
             for rate in ("u - if(x > 0.3, (x - 0.3)^2, 0)", "u - max(x - 0.3, 0)^2")]
    assert (plans[0]["status"], plans[0]["cost"]) == ("optimal", approx(plans[1]["cost"]))


@pytest.mark.parametrize("mode", ["realtime", "converged"])
def test_a_controller_breaks_away_and_comes_to_rest(daemon: Daemon, mode: str) -> None:
    loop = daemon.result(daemon.submit({"type": "closed_loop", "duration": 4,
                                        "controller": {"system": BLOCK, "steps": 10, "mode": mode}}))
    assert set(loop["statuses"]) == {"approximate"}
    assert (loop["states"]["x"][-1], loop["states"]["v"][-1]) == (approx(1, abs=0.05), approx(0, abs=1e-9))


@pytest.mark.parametrize("measured", ["xv", "x"])
def test_friction_is_fitted_from_a_log_that_sticks(daemon: Daemon, measured: str) -> None:
    force = [1.2 * math.sin(0.2 * k) + 0.3 * math.sin(0.7 * k) for k in range(61)]
    run = daemon.post("/v1/simulate", {"system": BLOCK, "controls": {"u": force[:-1]}, "horizon": 15})
    assert np.sum(np.abs(run["states"]["v"]) < 1e-9) > 5
    log = {"t": run["time"], "u": force} | {name: run["states"][name] for name in measured}
    fit = daemon.result(daemon.submit({"type": "train", "system": BLOCK, "dataset": log, "model": {
        "kind": "parametric", "fit": {"mu": {"guess": 0.2}, "c": {"guess": 1}}}}))
    assert (fit["status"], fit["parameters"]) == ("converged", approx({"mu": 0.7, "c": 0.3}, abs=3e-3))


def test_a_motion_with_a_switch_that_blows_up_is_refused(daemon: Daemon) -> None:
    reply = daemon.request("POST", "/v1/simulate", {"system": mass("v^2 - 0.1*sign(v)", v=1), "horizon": 3})
    assert reply.status == 422 and b"blows up" in reply.body
