"""Systems of tens to hundreds of states."""
import math

from pytest import approx

from harness import Daemon
from samples import Json


def masses(count: int) -> Json:
    """On hardening springs between two walls, with a force on the first."""
    def force(i: int) -> str:
        stretches = [f"({f'x{j}' if 0 <= j < count else 0} - x{i})" for j in (i - 1, i + 1)]
        return " + ".join(f"{s} + {s}^3" for s in stretches) + ("" if i else " + u")
    dynamics = {name: rate for i in range(count) for name, rate in ((f"x{i}", f"v{i}"), (f"v{i}", force(i)))}
    return {"name": "masses",
            "states": [{"name": name, "initial": math.cos(i) / 3} for i, name in enumerate(dynamics)],
            "controls": [{"name": "u", "min": -1, "max": 1}], "dynamics": dynamics, "horizon": 0.4,
            "running_cost": " + ".join(f"{name}^2" for name in dynamics) + " + 0.1*u^2"}


def rod(cells: int) -> Json:
    flows = [" + ".join(f"T{j} - T{i}" for j in (i - 1, i + 1) if 0 <= j < cells) for i in range(cells)]
    return {"name": "rod", "states": [{"name": f"T{i}", "initial": 0} for i in range(cells)], "horizon": 1,
            "controls": [{"name": "u", "min": 0, "max": 5}],
            "dynamics": {f"T{i}": f"50*({flow}) - T{i}^3" + ("" if i else " + 10*u") for i, flow in enumerate(flows)},
            "running_cost": " + ".join(f"(T{i} - 1)^2" for i in range(cells)) + " + u^2"}


def plan(daemon: Daemon, system: Json, **options) -> Json:
    reply = daemon.call("POST", "/v1/plan", {"system": system, **options})
    assert reply["status"] == "optimal", reply.get("reason")
    return reply


def test_the_most_states_are_planned_within_the_default_budget(daemon: Daemon):
    system = masses(256)
    best = plan(daemon, system, steps=7)
    run = daemon.call("POST", "/v1/simulate", {"system": system, "steps": 7, "controls": best["controls"]})
    assert len(best["states"]) == 512 and best["cost"] == approx(run["cost"], rel=1e-5)
    assert best["states"]["v255"] == approx(run["states"]["v255"], abs=1e-4)


def test_dense_steps_give_one_plan_however_they_are_chained(daemon: Daemon):
    """`sqp` finds a Hessian at every iteration, where `riccati` keeps a costly one."""
    expected = plan(daemon, rod(36), steps=6, integrator="radau", solver="sqp")["cost"]
    for options in ({"integrator": "radau"}, {"integrator": "rk4"}, {"integrator": "radau", "segments": 2}):
        assert plan(daemon, rod(36), steps=6, **options)["cost"] == approx(expected, rel=1e-5)


def test_memory_that_only_lays_out_tapes_does_not_hide_what_the_steps_need(own: Daemon):
    own.start("--memory", 16)
    refusal = own.request("POST", "/v1/plan", {"system": masses(24), "steps": 2000})
    refusal.assert_problem(422, "this request needs about")
