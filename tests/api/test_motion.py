"""Over random small systems: what a plan or a controller says is true of the motion, and not only of its nodes."""
import json
import re

import pytest
from pytest import approx

from random_systems import least_margin, random_case

ALLOWED = 2e-3  # a thousandth of what matters to a limit, which its margin here gives to within a factor of two
WAYS = [{}, {"steps": 12}, {"steps": 12, "hold": "linear"}, {"steps": 12, "hold": "quadratic"},
        {"steps": 12, "method": "hermite_simpson"}, {"steps": 12, "method": "single_shooting"},
        {"steps": 12, "solver": "ipopt"}]


def solved(daemon, system, **fields):
    plan = daemon.post("/v1/plan", {"system": system, **fields})
    assert plan["status"] == "optimal", plan.get("reason")
    return plan


def first_step(daemon, system, time, **fields):
    path = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': system, **fields})['id']}"
    state = {item["name"]: item["initial"] for item in system["states"]}
    step = daemon.post(f"{path}/step", {"state": state, "time": time, "prediction": True, "deadline_ms": 60000})
    daemon.request("DELETE", path)
    assert step["status"] == "optimal", step.get("reason")
    return step


@pytest.mark.parametrize("seed", range(4 * len(WAYS)))
def test_a_dense_replay_keeps_every_limit(daemon, seed):
    case = random_case(seed)
    assert least_margin(case, solved(daemon, case.system, **WAYS[seed // 4])) > -ALLOWED


def test_limits_at_the_nodes_alone_are_broken_and_the_check_tells(daemon):
    case = random_case(2)
    plan = solved(daemon, case.system, steps=8, enforce="nodes")
    assert plan["check"]["violation"] == approx(-4 * least_margin(case, plan), rel=0.01)
    assert plan["check"]["violation"] > 0.05


@pytest.mark.parametrize("hold", ["zero", "linear"])
@pytest.mark.parametrize("seed", range(100, 108))
def test_the_grid_chosen_has_the_accuracy_asked(daemon, seed, hold):
    system = random_case(seed).system
    best = solved(daemon, system, steps=800, hold="linear")["cost"]
    assert solved(daemon, system, hold=hold, accuracy=5e-4)["cost"] == approx(best, rel=7e-4)


@pytest.mark.parametrize("seed", range(200, 204))
def test_a_refined_plan_serves_as_a_guess_and_replays(daemon, seed):
    system = random_case(seed).system
    plan = solved(daemon, system, accuracy=2e-5)
    again = solved(daemon, system, times=plan["time"], guess={key: plan[key] for key in ("time", "states", "controls")})
    assert again["cost"] == approx(plan["cost"], rel=1e-4)
    replay = daemon.post("/v1/simulate", {"system": system, "times": plan["time"], "controls": plan["controls"]})
    for name, values in plan["states"].items():
        assert replay["states"][name] == approx(values, abs=1e-3 * max(map(abs, values)))


@pytest.mark.parametrize("seed", range(300, 312))
def test_a_converged_step_is_the_plan_at_any_time(daemon, seed):
    case, start = random_case(seed), (0, 86400, 1.7e9)[seed % 3]
    plan = solved(daemon, case.system, steps=15)
    later = json.loads(re.sub(r"\bt\b", f"(t - {start})", json.dumps(case.system)))
    step = first_step(daemon, later, start, steps=15)
    assert least_margin(case, step | {"time": plan["time"]}) > -ALLOWED
    for name, values in plan["states"].items():
        assert step["states"][name] == approx(values, abs=0.04 * (max(values) - min(values)))


def past_a_disc(constraint, length):
    return {"states": [{"name": "x", "initial": 0, "final": length},
                       {"name": "y", "initial": 0, "final": 0, "guess": 1}],
            "controls": [{"name": "a"}, {"name": "b"}], "dynamics": {"x": "a", "y": "b"}, "constraints": [constraint],
            "running_cost": "a^2 + b^2", "horizon": 10}


def test_a_constraint_with_a_pole_is_kept_as_closely_as_any(daemon):
    plan = solved(daemon, past_a_disc("1/((x - 50.5)^2 + y^2 + 1e-9) <= 1", 100))
    assert plan["check"]["violation"] < ALLOWED


def test_a_controller_whose_first_plan_passes_through_a_disc_goes_round(daemon):
    system = past_a_disc("(x - 505)^2 + y^2 >= 16", 1000) | {"horizon": 100}
    system["states"][1]["guess"] = 4
    assert first_step(daemon, system, 0, steps=20, deadline_ms=60000)["control"]["b"] == approx(4 / 50, rel=0.02)


RESTING = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u"}], "dynamics": {"x": "u"},
           "running_cost": "u^2", "horizon": 100}


def raised_at(time):
    return {"x": {"min": {"time": [0, time, time + 0.1], "values": [-9, 1, -9]}}}


@pytest.mark.parametrize("time", [30, 33.2])
def test_a_controller_at_rest_meets_a_bound_that_is_raised(daemon, time):
    path = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': RESTING, 'steps': 10})['id']}"
    daemon.post(f"{path}/step", {"state": {"x": 0}, "time": -1})
    step = daemon.post(f"{path}/step", {"state": {"x": 0}, "time": 0, "bounds": raised_at(time)})
    daemon.request("DELETE", path)
    plan = solved(daemon, RESTING, steps=10, bounds=raised_at(time))
    assert (step["status"], step["control"]["u"]) == ("optimal", approx(plan["controls"]["u"][0], rel=1e-3))


def test_a_reason_gives_the_time_and_the_bound_within_a_step(daemon):
    bounds = raised_at(33.2) | {"u": {"max": 0.01}}
    plan = daemon.post("/v1/plan", {"system": RESTING, "steps": 10, "bounds": bounds})
    assert "[1, inf] by 0.668 at t = 33.2" in plan["reason"]


def test_a_limit_is_no_looser_for_a_motion_that_later_strays(daemon):
    system = {"states": [{"name": "x", "initial": 0, "max": 0.1}, {"name": "v", "initial": 0.5}], "horizon": 200,
              "controls": [{"name": "u", "min": -1, "max": 1}], "dynamics": {"x": "v", "v": "u"}, "running_cost": "u^2"}
    assert daemon.post("/v1/plan", {"system": system})["status"] in ("infeasible", "inaccurate")  # braking takes 0.125


def test_a_control_that_starts_on_its_bound_is_not_held_to_it_needlessly_tightly(daemon):
    system = {"states": [{"name": "x", "initial": 0, "final": 1}], "controls": [{"name": "u", "min": -1, "max": 1}],
              "dynamics": {"x": "u*(2 - t)"}, "running_cost": "u^2", "horizon": 0.6}
    plans = [daemon.post("/v1/plan", {"system": system, "steps": 9, "hold": "quadratic", "enforce": enforce})
             for enforce in ("everywhere", "nodes")]
    assert plans[0]["status"] == "optimal" and plans[0]["controls"]["u"][0] > 1 - 1e-6
    assert plans[0]["iterations"] <= 2 * plans[1]["iterations"]
