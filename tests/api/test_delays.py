"""Dead time in simulations, plans and controllers, against a closed form and against each other."""
import math
import random
from unittest.mock import ANY

import pytest
from pytest import approx


def lag(drive="delay(u, dead)", control=None, **rest):
    return {"states": [{"name": "y", "initial": 0}],
            "controls": [{"name": "u", "min": -2, "max": 2, **(control or {})}],
            "parameters": {"tau": 4, "dead": 2.5}, "inputs": {"w": 0}, "dynamics": {"y": f"({drive} - y)/tau"},
            "outputs": {"drive": drive}, "running_cost": "(y - 1)^2 + 0.1*(u - 0.5)^2", "horizon": 12, **rest}


COLUMN = {
    "states": [{"name": name, "initial": 0} for name in "abcd"],
    "controls": [{"name": name, "min": -0.5, "max": 0.5} for name in "RS"],
    "dynamics": {"a": "(12.8*delay(R, 1) - a)/16.7", "b": "(-18.9*delay(S, 3) - b)/21",
                 "c": "(6.6*delay(R, 7) - c)/10.9", "d": "(-19.4*delay(S, 3.4) - d)/14.4"},
    "running_cost": "(a + b - 1)^2 + (c + d)^2 + 0.1*(R^2 + S^2)", "horizon": 30}


def response(knots, dead, time, tau=4):
    """Of the lag from 0, to a held signal whose first value has always acted."""
    jumps = [(0, knots[0][1])] + [(at + dead, value - before) for (_, before), (at, value) in zip(knots, knots[1:])]
    return sum(size * (1 - math.exp(-(time - at) / tau)) for at, size in jumps if at < time)


def job(daemon, kind, **request):
    return daemon.result(daemon.submit({"type": kind, **request}))


def plan(daemon, system, **fields):
    found = daemon.post("/v1/plan", {"system": system, **fields})
    assert found["status"] == "optimal", found.get("reason")
    return found


def evenly(steps, horizon=12):
    """As `times`, with which no control's row is rotated."""
    return [horizon * k / steps for k in range(steps + 1)]


@pytest.mark.parametrize("dead", [0, 0.3, 1, 2.5, 11.9, 40])
@pytest.mark.parametrize("fields", [{}, {"integrator": "rk4", "substeps": 16}])
def test_a_simulation_is_exact(daemon, dead, fields):
    values = [math.sin(k) for k in range(12)]
    run = daemon.post("/v1/simulate", {"system": lag(), "parameters": {"dead": dead}, "controls": {"u": values},
                                       "applied": {"u": 0.7}, **fields})
    knots = [(-1, 0.7), *enumerate(values)]
    assert run["states"]["y"] == approx([response(knots, dead, time) for time in run["time"]], abs=1e-8)
    assert run["outputs"]["drive"] == [0.7 if k < dead else values[min(int(k - dead), 11)] for k in range(13)]


def test_a_linear_hold_jumps_only_from_what_was_applied(daemon):
    run = daemon.post("/v1/simulate", {"system": lag(dynamics={"y": "delay(u, dead)"}), "hold": "linear",
                                       "controls": {"u": [1 + k for k in range(13)]}})
    assert run["states"]["y"] == approx([max(t - 2.5, 0) + max(t - 2.5, 0) ** 2 / 2 for t in run["time"]], abs=1e-8)


def test_a_control_rests_within_its_bounds_and_an_input_has_its_own_past(daemon):
    system = lag("delay(u, 20) + delay(w, 2*half)", {"min": 0.5}, definitions={"half": "third + 1", "third": "dead/5"})
    run = daemon.post("/v1/simulate", {"system": system, "controls": {"u": 2}, "steps": 12,
                                       "inputs": {"w": {"time": [-5, -1, 4], "values": [1, 2, 3]}}})
    assert run["outputs"]["drive"] == [1.5] * 2 + [2.5] * 5 + [3.5] * 6


def uneven(steps, seed):
    draw = random.Random(seed)
    return [0, *(12 * (k + draw.uniform(-0.4, 0.4)) / steps for k in range(1, steps)), 12]


@pytest.mark.parametrize("system, fields", [
    *((lag(), {"parameters": {"dead": dead}, "steps": 12}) for dead in (0, 0.3, 3, 4.6, 11.5, 40)),
    (lag(), {"times": uneven(15, 1), "applied": {"u": -1}}),
    (lag("u + delay(u, dead)^3 - 0.5*delay(u, 4) + delay(w, 1.2)"),
     {"inputs": {"w": [k % 3 for k in range(12)]}, "steps": 12}),
    (lag(running_cost="(y - 1)^2 + (u - y)^2 + delay(u, 1.5)^2"), {"steps": 12}),
    (lag(running_cost="(y - 1)^2 + (u - 0.1*t)^2"), {"steps": 12}),
    (lag(time="discrete", dynamics={"y": "0.8*y + delay(u, 2) - 0.3*delay(u, 4)"}, outputs={"drive": "delay(u, 3)"}),
     {}),
    (COLUMN, {"steps": 20})])
def test_a_plan_is_what_a_simulation_gives_and_no_move_improves_it(daemon, system, fields):
    found = plan(daemon, system, **fields)

    def run(controls):
        return daemon.post("/v1/simulate", {"system": system, "controls": controls, **fields})
    truth = run(found["controls"])
    assert truth["cost"] == approx(found["cost"], rel=1e-4)
    for group in ("states", "outputs"):
        for name, values in truth.get(group, {}).items():
            assert found[group][name] == approx(values, abs=2e-4), name
    for control in system["controls"]:
        values = found["controls"][control["name"]]
        for k, change in ((k, change) for k in range(0, len(values), 2) for change in (-0.01, 0.01)):
            moved = [*values[:k], min(max(values[k] + change, control["min"]), control["max"]), *values[k + 1:]]
            assert run(found["controls"] | {control["name"]: moved})["cost"] >= truth["cost"] - 1e-6


@pytest.mark.parametrize("control",
                         [{}, {"max_rate": 0.2}, {"move_penalty": 0.5}, {"max_rate": 0.05, "move_penalty": 2}])
@pytest.mark.parametrize("applied", [{}, {"u": -0.5}])
def test_rotating_a_control_changes_nothing(daemon, control, applied):
    system = lag("delay(u, 3.5) + 0.3*delay(u, 5)", control)
    rotated, plain = (plan(daemon, system, applied=applied, **grid) for grid in ({"steps": 12}, {"times": evenly(12)}))
    assert rotated["cost"] == approx(plain["cost"], rel=1e-6)
    assert rotated["controls"]["u"] == approx(plain["controls"]["u"], abs=1e-4)
    assert rotated["margins"] == [margin | {"margin": approx(margin["margin"], abs=1e-4), "time": ANY}
                                  for margin in plain["margins"]]


def test_a_rotated_controls_margins_have_the_times_at_which_it_is_applied(daemon):
    margins = plan(daemon, lag(control={"min": -9, "max": 9, "max_rate": 9}), steps=12, applied={"u": 0})["margins"]
    assert [margin["kind"] for margin in margins] == ["max",
                                                      "max_rate"] and all(0 <= m["time"] < 1.001 for m in margins)


def test_a_long_line_agrees_with_a_rotation_for_an_unstable_plant(daemon):
    system = {"states": [{"name": "x", "initial": 0.1, "final": 0},
                         {"name": "v", "initial": 0, "final": 0, "min": -0.25}],
              "controls": [{"name": "u", "min": -3, "max": 3, "max_rate": 20}], "horizon": 6,
              "dynamics": {"x": "v", "v": "4*sin(x) + delay(u, 0.5)"}, "running_cost": "x^2 + 0.1*u^2"}
    rotated, lined = (plan(daemon, system, **grid) for grid in ({"steps": 400}, {"times": evenly(400, 6)}))
    assert lined["cost"] == approx(rotated["cost"], rel=1e-6)
    assert lined["controls"]["u"] == approx(rotated["controls"]["u"], abs=1e-3)


def test_a_control_with_a_few_values_keeps_its_dwell_time(daemon):
    system = lag(control={"min": 0, "max": 2, "values": [0, 2], "min_dwell": 2})
    found = daemon.post("/v1/plan", {"system": system, "steps": 12})
    assert set(found["controls"]["u"]) == {0, 2} and found["lower_bound"] <= found["cost"]
    assert daemon.post("/v1/simulate",
                       {"system": system, "controls": found["controls"]})["cost"] == approx(found["cost"], rel=1e-4)


def test_a_dead_time_past_the_horizon_is_warned_of(daemon):
    assert "reaches past the horizon" in plan(daemon, lag(), parameters={"dead": 12}, steps=4)["warnings"][0]
    assert "past the horizon" in daemon.post("/v1/controllers", {"system": lag(), "horizon": 2})["warnings"][0]


def test_a_vector_field_takes_the_control_to_be_steady(daemon):
    field = daemon.post("/v1/vector_field", {"system": lag(), "grid": {"u": [1, 2]}})
    assert field["equations"]["y"] == [0.25, 0.5]


@pytest.mark.parametrize("fields", [
    {"method": "single_shooting"}, {"method": "trapezoidal"}, {"method": "hermite_simpson"}, {"segments": 4},
    {"integrator": "radau"}, {"solver": "ipopt"}, {"solver": "sqp"}, {"starts": 3}])
def test_every_direct_method_agrees(daemon, fields):
    system = lag("delay(u, 3.5) + 0.3*delay(u, 5)", {"move_penalty": 0.5})
    assert plan(daemon, system, steps=12, **fields)["cost"] == approx(plan(daemon, system, steps=12)["cost"], rel=1e-3)


def test_limits_hold_between_the_nodes(daemon):
    system = lag(running_cost="(y - 1)^2 + 0.001*u^2", constraints=["y <= 0.8 + 0.1*sin(3*t)", "delay(u, dead) <= 1.5"])
    found = plan(daemon, system, steps=12)
    run = daemon.post("/v1/simulate", {"system": system, "steps": 600,
                                       "controls": {"u": {"time": found["time"][:-1],
                                                          "values": found["controls"]["u"]}}})
    assert max(y - 0.8 - 0.1 * math.sin(3 * t) for t, y in zip(run["time"], run["states"]["y"])) == approx(0, abs=2e-3)
    assert max(run["outputs"]["drive"]) == approx(1.5, abs=1e-5)


def test_a_dead_time_of_thousands_of_steps_is_a_shorter_plan(daemon):
    control = {"move_penalty": 0.1}
    late = plan(daemon, lag(control=control, running_cost="(y - 1)^2"), parameters={"dead": 6}, steps=6000)
    prompt = plan(daemon, lag("u", control, running_cost="(y - 1)^2"), horizon=6, steps=3000)
    assert late["cost"] == approx(6 + prompt["cost"], rel=1e-6)


def test_the_grid_is_refined_where_the_hold_loses_much(daemon):
    system = lag(running_cost="(y - max(0, sin(5*(t - 2.5)))*min(1, max(0, 1000*(t - 2.5))))^2 + 1e-4*u^2",
                 control={"min": -100, "max": 100})
    found = plan(daemon, system)
    assert len(found["time"]) > 101 and found["cost"] == approx(plan(daemon, system, steps=4800)["cost"], rel=0.006)
    assert len(plan(daemon, lag())["time"]) == 101


def test_a_plans_derivatives(daemon):
    system, values = lag("delay(u, dead) + delay(w, 1.3)", {"move_penalty": 0.1}), {"tau": 4, "dead": 2.5, "w": 0.1}
    common = {"steps": 12, "tolerance": 1e-10, "substeps": 4}
    found = plan(daemon, system, parameters=values, sensitivities=True,
                 loss_gradient={"controls": {"u": list(range(12))}}, **common)
    for name, group in (("tau", "parameters"), ("dead", "parameters"), ("w", "inputs")):
        up, down = (plan(daemon, system, parameters=values | {name: values[name] + change}, **common)["controls"]["u"]
                    for change in (1e-3, -1e-3))
        slope = [(a - b) / 2e-3 for a, b in zip(up, down)]
        assert found["sensitivities"][group][name]["controls"]["u"] == approx(slope, abs=1e-3), name
        assert found["gradient"][group][name] == approx(sum(k * s for k, s in enumerate(slope)), abs=1e-2), name


def controller(daemon, system, **fields):
    path = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': system, 'steps': 12, **fields})['id']}/step"
    return lambda **step: daemon.post(path, step)


@pytest.mark.parametrize("mode", ["converged", "realtime"])
@pytest.mark.parametrize("cost", ["(y - 1)^2 + 0.1*(u - 0.5)^2", "(y - 1)^2 + 0.1*(u - y)^2"])
def test_a_controller_remembers_what_was_applied_at_uneven_times(daemon, mode, cost):
    step = controller(daemon, lag(control={"max_rate": 1}, running_cost=cost), mode=mode)
    draw, time, knots = random.Random(1), 0, [(-1, 0)]
    for k in range(20):
        applied = {"u": knots[-1][1]}
        measured = {"y": response(knots, 2.5, time)} if k % 4 == 0 else {}
        reply = step(time=time, measurements=measured, applied=applied, prediction=True)
        assert reply["status"] in ("optimal", "approximate"), reply["reason"]
        assert reply["estimate"]["y"] == approx(response(knots, 2.5, time), abs=1e-3)
        planned = knots + list(zip(reply["time"], reply["controls"]["u"]))
        assert reply["states"]["y"] == approx([response(planned, 2.5, at) for at in reply["time"]], abs=2e-3)
        knots.append((time, round(reply["control"]["u"], 1)))
        time += draw.uniform(0.3, 1.6)


def test_a_controller_remembers_its_inputs_and_takes_changes(daemon):
    step = controller(daemon, lag("delay(w, dead) + 0*u"))

    def drive(time, **fields):
        return step(time=time, state={"y": 0}, prediction=True, **fields)["outputs"]["drive"][:6]
    assert drive(0, inputs={"w": 1}) == [1] * 6
    assert drive(1, inputs={"w": [2, 3]}) == [1, 1, 1, 2, 3, 3]
    assert drive(2, inputs={"w": {"time": [2, 4], "values": [5, 7], "hold": "linear"}}) == [1, 1, 2, 5.5, 6.5, 7]
    assert drive(3, parameters={"dead": 1.5}, inputs={"w": 0}) == [2, 5.5, 0, 0, 0, 0]


def test_a_controller_follows_a_new_dead_time_and_a_bound_that_varies(daemon):
    step = controller(daemon, lag())
    for changes in ({"parameters": {"dead": 6.2}}, {"bounds": {"u": {"max": [0.1 * k for k in range(12)]}}}):
        reply = step(time=0, state={"y": 0}, prediction=True, **changes)
        wanted = plan(daemon, lag(), steps=12, **{"parameters": {"dead": 6.2}, **changes})
        assert reply["controls"]["u"] == approx(wanted["controls"]["u"], abs=1e-3)


@pytest.mark.parametrize("fields", [{}, {"mode": "realtime"}, {"shrinking": True}])
def test_a_closed_loop_does_as_well_as_a_plan(daemon, fields):
    loop = job(daemon, "closed_loop", duration=30, controller={"system": COLUMN, "steps": 30, **fields})
    run = daemon.post("/v1/simulate", {"system": COLUMN, "controls": loop["controls"]})
    assert loop["cost"] == approx(run["cost"], rel=1e-7)
    assert loop["cost"] == approx(plan(daemon, COLUMN, steps=30)["cost"], rel=1e-5 if "shrinking" in fields else 0.02)


def test_the_history_grows_for_a_controller_that_is_stepped_often(daemon):
    step = controller(daemon, lag(parameters={"tau": 4, "dead": 11}), mode="realtime")
    knots = [(-1, 0)] + [(k / 100, k // 50 % 3) for k in range(1150)]
    for (time, _), (_, before) in zip(knots[1:], knots):
        reply = step(time=time, measurements={}, applied={"u": before})
    assert reply["estimate"]["y"] == 0
    assert step(time=13, measurements={}, applied={"u": 0})["estimate"]["y"] == approx(response(knots, 11, 13),
                                                                                       abs=1e-4)


@pytest.mark.parametrize("drive, words", [
    ("delay(y, 1)", "the name of a control or an input"), ("delay(2*u, 1)", "write 2*delay(u, time)"),
    ("delay(tau, 1)", "the name of a control or an input"), ("delay(delay(u, 1), 1)", "the name of a control"),
    ("delay(t, 1)", "the name of a control"), ("delay(u, y)", "numbers and parameters"),
    ("delay(u, w)", "numbers and parameters"), ("delay(u, -1)", "0 or more, not -1")])
def test_a_wrong_call_is_refused(daemon, drive, words):
    daemon.request("POST", "/v1/plan", {"system": lag(drive, outputs={})}).assert_problem(422, words,
                                                                                          "/system/dynamics/y")


@pytest.mark.parametrize("path, fields, words, pointer", [
    ("plan", {"parameters": {"dead": -1}}, "must be 0 or more", "/parameters/dead"),
    ("plan", {"parameters": {"dead": [1, 2]}, "steps": 2}, "takes one number", "/parameters/dead"),
    ("plan", {"hold": "linear"}, "delay(u, dead)", "/hold"),
    ("plan", {"horizon": {"guess": 3}}, "free final time", "/horizon"),
    ("plan", {"method": "sweep"}, "a delayed control", "/method"),
    ("plan", {"system": lag(time="discrete")}, "whole number", "/parameters/dead"),
    ("plan", {"system": lag(parameters={"tau": 4, "dead": {"min": 0, "guess": 1}})}, "cannot choose", "/parameters"),
    ("plan", {"system": {key: value for key,
                         value in lag(phases=[{"name": "one", "duration": 1}]).items() if key != "horizon"}},
     "cannot have a dead time", "/system/phases"),
    ("simulate", {"hold": "quadratic", "controls": {"u": [0, 1, 2]}}, "a zero or a linear hold", "/hold"),
    ("controllers", {"estimator": {"disturbances": {"dead": 1}}}, "cannot estimate", "/estimator/disturbances")])
def test_what_cannot_be_honoured_is_refused(daemon, path, fields, words, pointer):
    daemon.request("POST", f"/v1/{path}", {"system": lag(), **fields}).assert_problem(422, words, pointer)
