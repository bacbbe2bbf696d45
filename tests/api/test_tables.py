"""Tables, the further functions, two-sided constraints, and outputs in expressions."""
import math
from typing import Any

import numpy as np
import pytest
from pytest import approx

from harness import Daemon
from samples import Json

KNOTS: Json = {"axes": [[0, 1, 3, 4]], "values": [0, 2, 1, 5]}
TABLES: Json = {"spline": KNOTS, "line": KNOTS | {"interpolation": "linear"}, "held": KNOTS | {"interpolation": "zero"},
                "day": KNOTS | {"interpolation": "zero", "periodic": True},
                "map": {"axes": [[0, 1, 2], [10, 20]], "values": [[1, 2], [3, 4], [1, 2]], "interpolation": "linear",
                        "periodic": [True, False]}}
HILLS: Json = {"states": [{"name": "x", "initial": 0, "final": 3.5}, {"name": "v", "initial": 0, "final": 0}],
               "controls": [{"name": "u"}], "parameters": {"g": 0.3}, "tables": TABLES,
               "dynamics": {"x": "v", "v": "u - g*spline(x)"}, "running_cost": "u^2", "horizon": 4}


def flow(rate: str, **fields: Any) -> Json:
    return {"states": [{"name": "x", "initial": 0}], "dynamics": {"x": rate}, "tables": TABLES, "horizon": 4} | fields


def test_values(daemon: Daemon) -> None:
    wanted = {"spline(2)": 1.125, "spline(5)": 10, "line(2)": 1.5, "line(-1)": -2, "held(2.9)": 2, "held(3)": 1,
              "held(-1)": 0, "held(9)": 5, "day(4)": 0, "day(-0.5)": 1, "map(2.5, 30)": 4, "sign(0) + floor(-0.5)": -1,
              "mod(-1, 4) + mod(49, 49)": 3, "hypot(1, 2, 2) + clamp(9, 0, 1)": 4, "softplus(900) + sigmoid(-900)": 900,
              "erf(1)": math.erf(1), "if(t <= 0, 1, 2) + if(t < 0, 10, 20)": 21, "if(t == 0, 1, log(-1))": 1,
              "if(t != 0, 1, 2)": 2, "if(-1 < t < 1, 3, 4)": 3, "2*y0 + later": 3.25}
    system = flow("y0", outputs={f"y{i}": text for i, text in enumerate(wanted)} | {"later": "1"})
    outputs = daemon.post("/v1/simulate", {"system": system, "steps": 1})["outputs"]
    assert {text: outputs[f"y{i}"][0] for i, text in enumerate(wanted)} == approx(wanted)


@pytest.mark.parametrize("rate, integral", [
    ("held(t)", 5), ("line(t)", 7), ("day(3*t + 0.01)", 5), ("held(t^2)", 2 * 3 ** 0.5 - 2 + 2 - 3 ** 0.5 + 10),
    ("if(1.3 < t < 1.3001, 1e4, 0)", 1), ("floor(mod(t + 0.01, 0.8)/0.4)", 2), ("if(line(t) > 4.999, 1000, 0)", 0.25)])
def test_tables_and_switches_in_time_are_events(daemon: Daemon, rate: str, integral: float) -> None:
    for fields in ({}, {"integrator": "rk4"}, {"integrator": "radau", "substeps": 1}):
        run = daemon.post("/v1/simulate", {"system": flow(rate), "steps": 7, **fields})
        assert run["states"]["x"][-1] == approx(integral, rel=1e-5)
    system = flow(f"u + {rate}", controls=[{"name": "u"}], running_cost="u^2", terminal_constraints=["x == 0"])
    plan = daemon.post("/v1/plan", {"system": system, "steps": 7})
    assert (plan["status"], plan["cost"]) == ("optimal", approx(integral ** 2 / 4, rel=1e-5))


@pytest.mark.parametrize("interpolation", ["cubic", "linear", "zero"])
def test_one_spike_among_many_knots_is_found(daemon: Daemon, interpolation: str) -> None:
    table = {"axes": [[i / 500 for i in range(2001)]], "values": [500 * (i == 777) for i in range(2001)],
             "interpolation": interpolation}
    run = daemon.post("/v1/simulate", {"system": flow("f(t)", tables={"f": table})})
    assert run["states"]["x"][-1] == approx(1)


@pytest.mark.parametrize("table", ["spline", "line", "held"])
def test_a_plan_is_what_a_simulation_finds(daemon: Daemon, table: str) -> None:
    system = HILLS | {"dynamics": {"x": "v", "v": f"u - g*{table}(x)"}}
    plan = daemon.post("/v1/plan", {"system": system, "steps": 24})
    assert plan["status"] == ("approximate" if table == "held" else "optimal")
    run = daemon.post("/v1/simulate", {"system": system, "controls": plan["controls"]})
    assert run["states"]["x"] == approx(plan["states"]["x"], abs=1e-3)


def held(knots: Any, values: Any) -> Json:
    return {"f": {"axes": [list(knots)], "values": list(values), "interpolation": "zero"}}


@pytest.mark.parametrize("count", [200, 10000])
def test_a_step_may_cross_many_stairs(daemon: Daemon, count: int) -> None:
    knots = np.linspace(-1, 4, count)
    system = HILLS | {"tables": held(knots, np.sin(2 * knots)), "dynamics": {"x": "v", "v": "u - g*f(x)"}}
    plan = daemon.post("/v1/plan", {"system": system, "steps": 24})
    assert plan["status"] == "approximate" and plan["iterations"] < 60 and "held table" in plan["warnings"][0]
    run = daemon.post("/v1/simulate", {"system": system, "controls": plan["controls"]})
    assert run["states"]["x"] == approx(plan["states"]["x"], abs=5e-3)


def test_held_speed_limits(daemon: Daemon) -> None:
    system = {"states": [{"name": "x", "initial": 0, "final": 3}, {"name": "v", "initial": 0}],
              "controls": [{"name": "u", "min": -1, "max": 1}], "tables": held([0, 1, 2, 4], [2, 0.5, 2, 2]),
              "dynamics": {"x": "v", "v": "u"}, "constraints": ["v <= f(x)"], "running_cost": "1",
              "horizon": {"guess": 5, "max": 20}}
    plan = daemon.post("/v1/plan", {"system": system, "steps": 60})
    least = 2 * 1.125 ** 0.5 - 0.5 + 2 + 1
    assert (plan["status"], plan["cost"]) == ("approximate", approx(least, rel=0.01))


@pytest.mark.parametrize("count, status", [(1000, "approximate"), (3, "inaccurate")])
def test_a_plan_between_the_stairs_of_a_control_says_so(daemon: Daemon, count: int, status: str) -> None:
    knots = np.linspace(0, 2, count)
    system = flow("f(u)", tables=held(knots, knots), controls=[{"name": "u", "min": 0, "max": 2}],
                  running_cost="u^2", terminal_constraints=["x == 2"])
    plan = daemon.post("/v1/plan", {"system": system, "steps": 1})
    assert plan["status"] == status
    assert "held table" in (plan["reason"] if status == "inaccurate" else plan["warnings"][0])


def test_a_controller_follows_a_held_table_of_its_control(daemon: Daemon) -> None:
    knots = np.linspace(-2, 2, 101)
    system = flow("f(u)", tables=held(knots, knots), controls=[{"name": "u"}], running_cost="(x - 1)^2 + u^2")
    controller = daemon.post("/v1/controllers", {"system": system, "steps": 20})
    step = daemon.post(f"/v1/controllers/{controller['id']}/step", {"state": {"x": 0}})
    assert (step["status"], step["control"]["u"]) == ("approximate", approx(0.92, abs=0.03))


def test_a_plans_derivatives(daemon: Daemon) -> None:
    request = {"system": HILLS, "steps": 10, "substeps": 16}
    slope = daemon.post("/v1/plan", request | {"sensitivities": True})["sensitivities"]["parameters"]["g"]
    low, high = (daemon.post("/v1/plan", request | {"parameters": {"g": g}})["controls"]["u"] for g in (0.2999, 0.3001))
    assert slope["controls"]["u"] == approx((np.array(high) - low) / 2e-4, abs=1e-3)


@pytest.mark.parametrize("constraint, limits", [("-0.5 <= y <= 1", ["-0.5 <= y <= 1"]), ("1 >= y >= -0.5", None),
                                                ("-a/2 <= y <= a", ["-a/2 <= y", "y <= a"])])
def test_a_constraint_with_two_sides(daemon: Daemon, constraint: str, limits: list[str] | None) -> None:
    system = flow("u", controls=[{"name": "u"}], parameters={"a": 1}, outputs={"y": "2*x"}, horizon=6,
                  running_cost="(y - 4*sin(t))^2 + u^2", constraints=[constraint])
    plan = daemon.post("/v1/plan", {"system": system})
    assert (min(plan["outputs"]["y"]), max(plan["outputs"]["y"])) == approx((-0.5, 1), abs=1e-3)
    assert [margin["limit"] for margin in plan["margins"]] == (limits or [constraint])


def table(**fields: Any) -> Json:
    return {"tables": {"f": KNOTS | fields}}


@pytest.mark.parametrize("fields, words, pointer", [
    (table(axes=[[0, 3, 1, 4]]), "1 follows 3", "/tables/f/axes/0/2"),
    (table(axes=[0, 1, 3]), "[[0, 1, 2]]", "/tables/f/axes/0"),
    (table(axes=[[0]], values=[1]), "two knots", "/tables/f/axes/0"),
    (table(axes=[]), "1 to 3 axes", "/tables/f/axes"),
    (table(values=[1, 2]), "2 items, but axes[0] has 4", "/tables/f/values"),
    (table(axes=[[0, 1], [0, 1]], values=[[1, 2], [3]]), "1 items", "/tables/f/values/1"),
    (table(values=[0, 1, None, 2]), "a number", "/tables/f/values/2"),
    (table(periodic=True), "not 0 and 5", "/tables/f/values/3"),
    (table(periodic=[True, False]), "each axis", "/tables/f/periodic"),
    ({"tables": {"sin": KNOTS}}, "a function already", "/tables/sin"),
    ({"dynamics": {"x": "map(x)"}}, "takes 2 arguments", "/dynamics/x"),
    ({"dynamics": {"x": "splien(x)"}}, "did you mean 'spline'", "/dynamics/x"),
    ({"dynamics": {"x": "2*spline"}}, "that is a function", "/dynamics/x"),
    ({"dynamics": {"x": "measure"}, "parameters": {"pressure": 1}}, "declare it", "/dynamics/x"),
    ({"dynamics": {"x": "if(x, 1, 2)"}}, "a comparison", "/dynamics/x"),
    ({"dynamics": {"x": "clamp(x, 2, 1)"}}, "2 is above 1", "/dynamics/x"),
    ({"outputs": {"a": "b", "b": "a"}}, "in a circle", "/outputs/b"),
    ({"constraints": ["x >= 0", "2 <= x <= 1"]}, "nothing is", "/constraints/1"),
    ({"constraints": ["0 <= x >= 1"]}, "'<=' again", "/constraints/0")])
def test_mistakes_are_refused_at_their_field(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    reply = daemon.request("POST", "/v1/simulate", {"system": flow("1") | fields})
    reply.assert_problem(422, words, "/system" + pointer)


@pytest.mark.parametrize("equation, root", [("line(z) + z == 1.5", 0.5), ("spline(z) + 9*z == 19.125", 2),
                                            ("map(z, 15 + 0*x) + z == 3 + t - t", 0.5),
                                            ("z + z^3 == line(1 + 0.5*level)", 1)])
def test_tables_in_implicit_equations(daemon: Daemon, equation: str, root: float) -> None:
    system = flow("z", algebraic=[{"name": "z", "guess": 0.3}], equations=[equation], parameters={"level": 0},
                  terminal_cost="x")
    for path in ("/v1/simulate", "/v1/plan"):
        assert daemon.post(path, {"system": system})["cost"] == approx(4 * root)
