"""Origins and units change no plan; and problems that tempt a solver to say `optimal` wrongly, or to give up."""
import math
import random
import re

import pytest
from pytest import approx

SOLVERS = [{"solver": name} for name in ("riccati", "ipopt", "sqp", "inexact_newton", "augmented_lagrangian")]
WAYS = SOLVERS + [{"method": "single_shooting"}, {"method": "hermite_simpson"}, {"hold": "linear"}]


def system(states, controls, dynamics, horizon=1, **rest):
    def listed(items):
        return [{"name": name, **fields} for name, fields in items.items()]
    return {"name": "case", "states": listed(states), "controls": listed(controls), "dynamics": dynamics,
            "horizon": horizon, **rest}


def integrator(cost, control=None, **rest):
    return system({"x": {"initial": 0}}, {"u": control or {}}, {"x": "u"}, running_cost=cost, **rest)


def random_oscillator(draw, goal=1):
    control = {"min": -1, "max": draw.uniform(1, 2)} if draw.random() < 0.5 else {"guess": 0}
    force = f"u - {draw.uniform(0, 1)}*sin(x) - {draw.uniform(0.2, 1)}*v"
    states = {"x": {"initial": 0, "max": draw.uniform(1.5, 3)}, "v": {"initial": 0, "max": draw.uniform(0.3, 1)}}
    return system(states, {"u": control}, {"x": "v", "v": force}, 4, parameters={"goal": goal},
                  outputs={"y": "x + 0.1*v"},
                  running_cost=f"(x - goal)^2 + {draw.uniform(0.05, 0.5)}*u^2")


class Frame:
    """Each variable in random units, from a random origin; and the cost likewise."""

    def __init__(self, draw):
        self.unit = {name: 10 ** draw.uniform(-8, 8) for name in ("x", "v", "u", "y", "cost")}
        self.origin = {name: unit * draw.choice([0, 1e3, -1e5, 1e6]) for name, unit in self.unit.items()}

    def into(self, name, value):
        return self.origin[name] + self.unit[name] * value

    def back(self, name, value):
        return (value - self.origin[name]) / self.unit[name]

    def expression(self, text, name, origin=0):
        inner = re.sub(r"\b[xvu]\b", lambda m: f"(({m[0]} - {self.origin[m[0]]})/{self.unit[m[0]]})", text)
        return f"{origin} + {self.unit[name]}*({inner})"

    def system(self, plain):
        def moved(item):
            return {key: value if key == "name" else self.into(item["name"], value) for key, value in item.items()}
        return {**plain, "states": list(map(moved, plain["states"])), "controls": list(map(moved, plain["controls"])),
                "dynamics": {name: self.expression(text, name) for name, text in plain["dynamics"].items()},
                "outputs": {"y": self.expression(plain["outputs"]["y"], "y", self.origin["y"])},
                "running_cost": self.expression(plain["running_cost"], "cost", self.origin["cost"])}


def plan(daemon, document, **fields):
    return daemon.post("/v1/plan", {"system": document, "steps": 20, **fields})


def solved(daemon, document, **fields):
    result = plan(daemon, document, **fields)
    assert result["status"] == "optimal", result.get("reason")
    return result


@pytest.mark.parametrize("seed", range(3 * len(WAYS)))
def test_a_plan_is_the_same_in_any_frame(daemon, seed):
    draw = random.Random(seed)
    plain, frame, way = random_oscillator(draw), Frame(draw), {"enforce": "nodes", **WAYS[seed % len(WAYS)]}
    expected, found = solved(daemon, plain, **way), solved(daemon, frame.system(plain), **way)
    assert [frame.back("x", x) for x in found["states"]["x"]] == approx(expected["states"]["x"], abs=1e-3)


def closed_loop(daemon, document, frame, mode, filtered):
    """The controls applied to a mass, whose goal moves after two steps."""
    path = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': document, 'steps': 20, 'mode': mode})['id']}"
    x, v, controls = 0, 0, []
    for k in range(10):
        seen = {"y": x + 0.1 * v} if filtered else {"x": x, "v": v}
        seen = {name: frame.into(name, value) if frame else value for name, value in seen.items()}
        u = daemon.post(f"{path}/step", {"measurements" if filtered else "state": seen, "time": 0.2 * k,
                                         **({"parameters": {"goal": 1.2}} if k == 2 else {})})["control"]["u"]
        controls.append(frame.back("u", u) if frame else u)
        x, v = x + 0.2 * v, v + 0.2 * (controls[-1] - v - x)
    daemon.request("DELETE", path)
    return controls


@pytest.mark.parametrize("seed", range(40))
def test_a_controller_is_the_same_in_any_frame(daemon, seed):
    draw = random.Random(seed)
    plain, frame = random_oscillator(draw, goal=seed % 2), Frame(draw)  # half are made at rest
    mode, filtered = ("converged", "realtime")[seed // 2 % 2], seed // 4 % 2
    assert closed_loop(daemon, frame.system(plain), frame, mode, filtered) == approx(
        closed_loop(daemon, plain, None, mode, filtered), abs=2e-2)


@pytest.mark.parametrize("solver", ["riccati", "ipopt"])
def test_a_small_disc_on_a_long_path_is_kept(daemon, solver):
    document = system({"x": {"initial": 0, "final": 3000}, "y": {"initial": 0, "final": 0, "guess": 4}},
                      {"a": {}, "b": {}}, {"x": "a", "y": "b"}, 100,
                      constraints=["(x - 1515)^2 + y^2 >= 16"], running_cost="a^2 + b^2")
    assert solved(daemon, document, steps=100, solver=solver)["check"]["violation"] < 0.02


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("cost", ["-u", "-sqrt(u)", "-log(u)", "-log(log(u))", "1 + 1/u", "exp(3 - u)"])
def test_a_cost_without_a_minimum_is_not_optimal(daemon, cost, way):
    result = plan(daemon, integrator(cost, {"min": 3}), steps=5, max_iterations=400, **way)
    assert result["status"] not in ("optimal", "approximate")


@pytest.mark.parametrize("method", ["multiple_shooting", "single_shooting"])
@pytest.mark.parametrize("cost", ["1", "u^2"])
def test_a_horizon_that_shrinks_or_grows_for_ever_is_not_optimal(daemon, cost, method):
    document = system({"x": {"initial": 0, "final": 1}}, {"u": {}}, {"x": "u"}, {"guess": 1}, running_cost=cost)
    assert plan(daemon, document, method=method)["status"] != "optimal"


@pytest.mark.parametrize("way", WAYS)
def test_a_flat_or_distant_minimum_is_one(daemon, way):
    assert solved(daemon, integrator("(u - 1)^8"), **way)["cost"] < 1e-12
    assert solved(daemon, integrator("1e-8*u + 1/u", {"min": 1}), **way)["cost"] == approx(2e-4, rel=1e-5)


@pytest.mark.parametrize("load", ["0.3", "sin(t)^2", "9.81e4"])
def test_holding_still_against_a_load_is_quick_from_any_guess(daemon, load):
    held = system({"x": {"initial": 0, "final": 0}}, {"u": {}}, {"x": f"u - {load}"}, 100 * math.pi, running_cost="u^2")
    first = solved(daemon, held)
    again = solved(daemon, held, guess=first)
    assert again["cost"] == approx(first["cost"]) and max(first["iterations"], again["iterations"]) < 30


@pytest.mark.parametrize("solver", ["riccati", "ipopt"])
def test_redundant_targets_converge(daemon, solver):
    half = 0.7071068  # rounded, so not quite of unit length
    turn = system({f"q{i}": {"initial": int(i == 0), "final": end} for i, end in enumerate((half, 0, half, 0))},
                  dict.fromkeys("abc", {}),
                  {"q0": "-(a*q1 + b*q2 + c*q3)/2", "q1": "(a*q0 + c*q2 - b*q3)/2", "q2": "(b*q0 - c*q1 + a*q3)/2",
                   "q3": "(c*q0 + b*q1 - a*q2)/2"}, running_cost="a^2 + b^2 + c^2")
    assert solved(daemon, turn, solver=solver, steps=10)["cost"] == approx((math.pi / 2) ** 2, rel=1e-5)
    circle = system({"a": {"initial": 1, "final": -1}, "b": {"initial": 0, "final": 0}}, {"u": {"guess": 2}},
                    {"a": "-u*b", "b": "u*a"}, running_cost="u^2")
    assert solved(daemon, circle, solver=solver, steps=10)["cost"] == approx(math.pi ** 2, rel=1e-5)
    twice = system({"x": {"initial": 0, "final": 1}}, {"u": {}, "w": {}}, {"x": "u"},
                   constraints=["u + w == 1", "2*u + 2*w == 2"], running_cost="u^2 + w^2")
    assert solved(daemon, twice, solver=solver)["cost"] == approx(1)


@pytest.mark.parametrize("document, cause", [
    (integrator("exp(-u)", horizon=1e4), "no minimum: 'u' grew"),
    (system({"x": {"initial": 2}}, {"u": {}}, {"x": "u - 1e9*x^3"}, running_cost="u^2"), "too stiff"),
    (system({"x": {"initial": 1}}, {"u": {"min": -0.1, "max": 0.1}}, {"x": "x^2 + u"}, 3, running_cost="u^2"),
     "run away"),
    (system({"x": {"initial": 5400000, "min": 5400001}}, {"u": {}}, {"x": "u"}, running_cost="u^2"),
     "[5400001, inf]"),
])
def test_a_reason_names_the_cause(daemon, document, cause):
    assert cause in plan(daemon, document, integrator="rk4")["reason"]


@pytest.mark.parametrize("horizon", [1e-6, 1e5, 1e7])
def test_the_unit_of_time_changes_no_plan(daemon, horizon):
    states = {"x": {"initial": 0, "final": 0}, "v": {"initial": 1 / horizon, "final": -1 / horizon}}
    back = system(states, {"u": {}}, {"x": "v", "v": "u"}, horizon, running_cost=f"{horizon ** 3}*u^2")
    plan = daemon.post("/v1/plan", {"system": back})
    assert (plan["status"], plan["cost"]) == ("optimal", approx(4))


def test_a_slope_that_is_rounding_error_gives_no_scale(daemon):
    plan = daemon.post("/v1/plan", {"system": integrator("(u - sin(2*pi*t))^2 + 0.1", horizon=100), "steps": 100})
    assert (plan["status"], plan["cost"]) == ("optimal", approx(60))


def test_a_target_is_judged_by_how_far_its_state_moves(daemon):
    states = {"x": {"initial": 0, "max": 1.67}, "v": {"initial": 0, "final": 0}}
    slow = system(states, {"u": {}}, {"x": "v", "v": "u - max(x, 0)/1e6"}, 3000,
                  running_cost="(abs(x - 0.5) + (1e6*u)^2)/1000")
    plan = daemon.post("/v1/plan", {"system": slow, "hold": "linear"})
    assert (plan["status"], plan["cost"]) == ("approximate", approx(0.90834, rel=1e-4))


@pytest.mark.parametrize("goal", [0.5, -0.5])
@pytest.mark.parametrize("rate", ["u^2*w", "u*w*z"])
def test_a_point_that_is_flat_in_each_control_alone_is_left(daemon, rate, goal):
    controls = {name: {"min": -1, "max": 1} for name in "uwz"}
    product = system({"x": {"initial": 0}}, controls, {"x": rate}, terminal_cost=f"(x - {goal})^2")
    assert solved(daemon, product)["cost"] == approx(0, abs=1e-8)
    fine = plan(daemon, product, steps=100)  # where the solver may not converge on so degenerate an optimum
    assert fine["status"] != "optimal" or fine["cost"] == approx(0, abs=1e-8)
