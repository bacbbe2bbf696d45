"""Plans choose their integrator, wherever the stiffness shows."""
import pytest
from pytest import approx

from harness import Daemon
from samples import Json


def system(starts: Json, rates: list[str], cost: str, horizon: float, **control: float) -> Json:
    return {"name": "stiff", "states": [{"name": name, "initial": start} for name, start in starts.items()],
            "controls": [{"name": "u", **control}], "dynamics": dict(zip(starts, rates)), "running_cost": cost,
            "horizon": horizon}


def actuator(lag: float) -> Json:
    return system({"x": 1, "a": 0}, ["a - x^3", f"(u - a)/{lag}"], "x^2 + u^2", 10, min=-1, max=1)


ROBERTSON = system({"a": 1, "b": 0, "c": 0}, ["-0.04*u*a + 1e4*b*c", "0.04*u*a - 1e4*b*c - 3e7*b^2", "3e7*b^2"],
                   "(c - 0.3)^2 + 0.01*u^2", 40, min=0, max=2)
STIFFENING = system({"x": 0, "y": 0}, ["u", "-exp(4*x)*(y - sin(x))"], "0.1*u^2 + (x - 3)^2 + y^2", 2, min=-5, max=5)


# The costs are those of CasADi's Radau collocation.
@pytest.mark.parametrize("document, steps, cost", [
    (actuator(1e-6), 100, 0.647854), (actuator(1e-12), 100, 0.647854), (ROBERTSON, 50, 0.672647),
    (STIFFENING, 50, 3.42477)])
def test_a_stiff_plan_takes_radau(daemon: Daemon, document: Json, steps: int, cost: float) -> None:
    plan = daemon.post("/v1/plan", {"system": document, "steps": steps})
    assert plan["status"] == "optimal" and plan["integrator"] == "radau" and plan["iterations"] < 500
    assert plan["cost"] == approx(cost, rel=1e-5) and plan["check"]["step_error"] <= 1e-6


def test_an_ordinary_plan_keeps_to_rk4(daemon: Daemon) -> None:
    plans = [daemon.post("/v1/plan", {"system": actuator(0.5), "integrator": name}) for name in ("auto", "radau")]
    assert [plan["integrator"] for plan in plans] == ["rk4", "radau"]
    assert plans[0]["cost"] == approx(plans[1]["cost"], rel=1e-5)


def test_the_check_sees_a_transient_that_a_step_leaps_over(daemon: Daemon) -> None:
    document = system({"a": 1}, ["(u - a)/1e-5"], "1e5*a^2 + u^2", 1, min=0, max=0)
    plan = daemon.post("/v1/plan", {"system": document, "steps": 10, "substeps": 1})
    assert plan["status"] == "inaccurate" and plan["check"]["cost"] == approx(0.5, rel=1e-5)


def test_limits_on_a_fast_state_hold_between_the_nodes(daemon: Daemon) -> None:
    document = actuator(1e-6) | {"constraints": ["a >= -0.2", "x + a <= 1"]}
    plan = daemon.post("/v1/plan", {"system": document, "steps": 100})
    assert plan["status"] == "optimal" and plan["check"]["violation"] < 1e-6
    assert min(plan["controls"]["u"]) == approx(-0.2, abs=1e-5)


def test_a_failure_names_stiffness(daemon: Daemon) -> None:
    plan = daemon.post("/v1/plan", {"system": actuator(1e-6), "steps": 10, "integrator": "rk4", "substeps": 2})
    assert plan["status"] != "optimal" and "stiff" in plan["reason"] and "'radau'" in plan["reason"]


@pytest.mark.parametrize("hold", ["zero", "linear", "quadratic"])
def test_thin_layers_take_few_iterations(daemon: Daemon, hold: str) -> None:
    document = system({"x": 1.5}, ["u - x^3"], "(x^2 + u^2)/2", 10000)
    document["states"][0]["final"] = 1
    plan = daemon.post("/v1/plan", {"system": document, "hold": hold})
    assert plan["status"] == "optimal" and plan["cost"] == approx(1.3308, rel=5e-3) and plan["iterations"] < 60
