"""Algebraic variables: an implicit system gives what its closed form does, in every task."""
import json
import math

import pytest
from pytest import approx

from harness import ROOT
from samples import linear_network

COMMON = {"states": [{"name": "x", "initial": 1}, {"name": "v", "initial": 0}],
          "controls": [{"name": "u", "min": -2, "max": 2}], "parameters": {"k": 2}, "horizon": 2,
          "dynamics": {"x": "v", "v": "a"}, "running_cost": "x^2 + u^2 + 0.1*a^2", "terminal_cost": "f^2"}
SOLVED = {"f": "k*x", "a": "(u - f - 0.3*v)/(2 + sin(x) - 0.25)", "b": "-0.5*a"}
CLOSED = COMMON | {"definitions": SOLVED, "outputs": {name: name for name in SOLVED}}
IMPLICIT = COMMON | {
    "algebraic": [{"name": "f"}, {"name": "a"}, {"name": "b"}],
    "equations": ["(2 + sin(x))*a + 0.5*b == u - f - 0.3*v", "0.5*a + b == 0", "f + exp(f) == k*x + exp(k*x)"]}
NETWORK = linear_network(1) | {"residual": True}


def numbers(value):
    if isinstance(value, dict):
        return [number for key in sorted(value) for number in numbers(value[key])]
    return [number for item in value for number in numbers(item)] if isinstance(value, list) else [value]


def assert_alike(run, keys, tolerance=1e-6):
    implicit, closed = run(IMPLICIT), run(CLOSED)
    for key in keys.split():
        assert numbers(implicit[key]) == approx(numbers(closed[key]), abs=tolerance), key


def job(daemon, kind, **request):
    return daemon.result(daemon.submit({"type": kind, **request}))


@pytest.mark.parametrize("fields", [
    {}, {"hold": "quadratic"}, {"solver": "ipopt"}, {"solver": "sqp"}, {"segments": 2}, {"model": NETWORK},
    *({"integrator": name} for name in ("radau", "trapezoid")),
    *({"method": name} for name in ("single_shooting", "trapezoidal", "hermite_simpson", "sweep", "msa"))], ids=str)
def test_plans(daemon, fields):
    assert_alike(lambda system: job(daemon, "plan", system=system, steps=20, **fields),
                 "status cost states controls outputs", 1e-5)


def test_derivatives_of_a_plan(daemon):
    assert_alike(lambda system: daemon.post("/v1/plan", {"system": system, "steps": 10, "sensitivities": True,
                                                         "costates": True}), "sensitivities costates")


@pytest.mark.parametrize("integrator", ["auto", "radau", "rk4"])
def test_simulation(daemon, integrator):
    request = {"controls": {"u": [1, -1] * 150}, "integrator": integrator}
    assert_alike(lambda system: daemon.post("/v1/simulate", request | {"system": system}), "cost states outputs", 1e-8)


def test_sampling_fitting_and_prediction(daemon):
    dataset = job(daemon, "sample", system=IMPLICIT, steps=30, trajectories=1)["dataset"]
    assert_alike(lambda system: job(daemon, "predict", system=system, dataset=dataset), "trajectories")
    run = daemon.post("/v1/simulate", {"system": CLOSED, "controls": {"u": 1}, "steps": 30})
    log = {"t": run["time"], "u": [1] * 31, "a": run["outputs"]["a"], "f": run["outputs"]["f"]}
    fit = job(daemon, "train", system=IMPLICIT, dataset=log, model={"kind": "parametric", "fit": {"k": {"guess": 1.5}}})
    assert fit["parameters"]["k"] == approx(2, rel=1e-4)


def test_imitation(daemon):
    plan = daemon.post("/v1/plan", {"system": CLOSED, "steps": 10})
    log = {"t": plan["time"], **plan["states"], "u": plan["controls"]["u"] + [None]}
    fit = job(daemon, "train", method="end_to_end", system=IMPLICIT, dataset=log,
              model={"kind": "parametric", "fit": {"k": {"guess": 1.5}}})
    assert fit["parameters"]["k"] == approx(2, rel=1e-3)


@pytest.mark.parametrize("mode", ["converged", "realtime"])
def test_a_controller_measures_them(daemon, mode):
    assert_alike(lambda system: job(daemon, "closed_loop", duration=2, plant={"measured": ["f"]},
                                    controller={"system": system, "steps": 10, "mode": mode}), "cost states", 1e-5)


def test_bounds_are_limits(daemon):
    bounded = IMPLICIT | {"algebraic": [{"name": "f"}, {"name": "a", "min": -0.4, "max": 9}, {"name": "b"}]}
    plan = daemon.post("/v1/plan", {"system": bounded, "steps": 20})
    same = daemon.post("/v1/plan", {"system": CLOSED | {"constraints": ["a >= -0.4"]}, "steps": 20})
    assert plan["status"] == "optimal" and plan["cost"] == approx(same["cost"], rel=1e-5)
    margins = {margin["kind"]: margin["margin"] for margin in plan["margins"] if margin["limit"] == "a"}
    assert margins["min"] == approx(0, abs=1e-3) and margins["max"] > 8


def test_a_linear_system_stays_linear(daemon):
    linear = IMPLICIT | {"controls": [{"name": "u"}], "equations": ["2*a + b == u - f", "a + 3*b == 0", "f == k*x"]}
    plan = daemon.post("/v1/plan", {"system": linear, "method": "lqr"})
    assert plan["cost"] == approx(daemon.post("/v1/plan", {"system": linear})["cost"], rel=1e-3)


def test_a_kink_inside_an_equation_is_rounded_off(daemon):
    common = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u"}], "dynamics": {"x": "i - x"},
              "running_cost": "(x - sin(2*t))^2 + 0.01*(u - 0.1)^2", "horizon": 3}
    implicit, closed = (daemon.post("/v1/plan", {"system": common | own, "steps": 30}) for own in (
        {"algebraic": [{"name": "i"}], "equations": ["i == max(0, u - 2*i)"]}, {"definitions": {"i": "max(0, u)/3"}}))
    assert implicit["status"] == closed["status"] and implicit["cost"] == approx(closed["cost"], rel=1e-3)


@pytest.mark.parametrize("source", ["20*sin(314*t)", "325*cos(314*t)"])
def test_a_bridge_rectifier(daemon, source):
    def diode(voltage):
        return f"1e-14*(exp(({voltage})/0.026) - 1)"

    bridge = {"states": [{"name": "x", "initial": 0}], "dynamics": {"x": "(i - x/1000)/1e-4"}, "horizon": 0.02,
              "definitions": {"s": source, "i": "(p - n - x)/10"}, "algebraic": [{"name": "p"}, {"name": "n"}],
              "equations": [f"{diode('s - p')} + {diode('-p')} + 1e-9*(s - p) == i",
                            f"{diode('n - s')} + {diode('n')} + 1e-9*n == i"]}
    run, peak = daemon.post("/v1/simulate", {"system": bridge}), float(source.partition("*")[0])
    assert 0.8 * peak < max(run["states"]["x"]) < peak and None not in run["outputs"]["p"]


@pytest.mark.parametrize("steps", range(70, 111, 2))
def test_a_guess_that_stretches_the_rod_still_gives_the_best_swing(daemon, steps):
    pendulum = {
        "states": [{"name": "x", "initial": 0, "final": math.sin(1)}, {"name": "y", "initial": -1},
                   {"name": "vx", "initial": 0, "final": 0}, {"name": "vy", "initial": 0}],
        "controls": [{"name": "u", "min": -10, "max": 10}], "running_cost": "u^2", "horizon": 3,
        "dynamics": {"x": "vx", "y": "vy", "vx": "-tension*x - u*y", "vy": "-tension*y - 9.81 + u*x"},
        "algebraic": [{"name": "tension"}], "equations": ["tension*(x^2 + y^2) == vx^2 + vy^2 - 9.81*y"]}
    assert daemon.post("/v1/plan", {"system": pendulum, "steps": steps})["cost"] == approx(5.938, rel=1e-3)


def test_the_example(daemon):
    plan = daemon.post("/v1/plan", {"system": json.loads((ROOT / "examples" / "arm.json").read_text())})
    assert plan["status"] == "optimal" and max(map(abs, plan["outputs"]["a2"])) <= 8.01


def scalar(equation, rate, start=1):
    return {"states": [{"name": "x", "initial": start}], "dynamics": {"x": rate}, "horizon": 3,
            "algebraic": [{"name": "z", "guess": 2}], "equations": [equation]}


def test_a_linkage_keeps_its_assembly_as_it_turns(daemon):
    linkage = scalar("", "10") | {
        "algebraic": [{"name": "a", "guess": 0.8}, {"name": "b", "guess": 1.8}],
        "equations": ["cos(x) + 3*cos(a) == 3.5 + 2.5*cos(b)", "sin(x) + 3*sin(a) == 2.5*sin(b)"]}
    run = daemon.post("/v1/simulate", {"system": linkage, "steps": 300})
    for x, a, b in zip(run["states"]["x"], run["outputs"]["a"], run["outputs"]["b"]):
        assert 0 < a < b < math.pi and math.sin(x) + 3 * math.sin(a) == approx(2.5 * math.sin(b), abs=1e-12)


@pytest.mark.parametrize("system, words", [
    (scalar("z^2 == -x", "z"), "'z' is not finite at t = 0, where x = 1: its equations have no solution"),
    (scalar("exp(z) == x", "z", 0), "'z' is not finite at t = 0"),
    (scalar("z*x == 1", "z", 0), "'z' is not finite at t = 0"),
    (scalar("z^2 == x", "-1"), "'z' is not finite at t = 1"),
    (scalar("z^3 - z == x", "-z"), "'z' is not finite at t = 1.30"),
    (scalar("z*x == 1", "-z"), "'z' grows without bound near t = 0.5")])
def test_a_failure_names_the_variable_and_the_time(daemon, system, words):
    daemon.request("POST", "/v1/simulate", {"system": system}).assert_problem(422, words)


@pytest.mark.parametrize("rate, second", [("-1", {}), ("-z", {"dynamics": {"x": "-1"}}), ("-1", {"running_cost": "x"})])
def test_the_equations_hold_in_every_phase(daemon, rate, second):
    phases = [{"name": "a", "duration": 0.5}, {"name": "b", "duration": 1} | second]
    system = scalar("z^2 == x", rate) | {"phases": phases}
    del system["horizon"]
    daemon.request("POST", "/v1/simulate", {"system": system}).assert_problem(422, "'z' is not finite at t = ")


def test_a_plan_that_runs_out_of_solutions_names_the_variable(daemon):
    system = scalar("z^2 == x", "u - 1") | {"controls": [{"name": "u", "min": 0, "max": 0.1}], "running_cost": "u^2"}
    plan = daemon.post("/v1/plan", {"system": system, "steps": 10, "max_iterations": 30})
    assert plan["status"] != "optimal" and "variable 'z' is not finite at t = " in plan["reason"]


def test_a_plan_that_cannot_start_names_the_variable(daemon):
    system = scalar("z^2 == -x", "z + u") | {"controls": [{"name": "u"}], "running_cost": "u^2"}
    plan = daemon.post("/v1/plan", {"system": system, "steps": 10})
    assert plan["status"] != "optimal" and "'z' is not finite at t = 0" in plan["reason"]
