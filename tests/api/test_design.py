"""Design parameters, starts that are expressions, periodic states, initial() and move penalties."""
import math
from typing import Any

import numpy as np
import pytest
from pytest import approx

from harness import Daemon
from samples import TRACKER, Json, linear_network

# The effort is 1/gain^2, so the best gain is 2, at a cost of 1/4 + 1/2.
MOTOR: Json = {"states": [{"name": "x", "initial": 0, "final": 1}], "controls": [{"name": "u"}],
               "parameters": {"gain": {"min": 0.1, "max": 10}, "price": 0.25}, "dynamics": {"x": "gain*u"},
               "outputs": {"force": "gain*u"}, "running_cost": "u^2", "terminal_cost": "price*gain", "horizon": 1}
COAST: Json = {"states": [{"name": "x", "initial": 0.5}, {"name": "v", "initial": "2*push"}],
               "parameters": {"push": {"min": 0, "guess": 1}}, "dynamics": {"x": "v", "v": "-v"},
               "terminal_constraints": ["x - initial(x) >= 2"], "terminal_cost": "initial(v)", "horizon": 1}
WAVE: Json = {"states": [{"name": "x", "periodic": True}], "controls": [{"name": "u"}], "parameters": {"height": 1},
              "dynamics": {"x": "u - x"}, "running_cost": "(x - height*sin(t))^2 + u^2", "horizon": 2 * math.pi}
SMOOTH: Json = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u", "move_penalty": 0.5}],
                "parameters": {"goal": 1}, "dynamics": {"x": "u"}, "running_cost": "(x - goal)^2", "horizon": 2}
DOSE: Json = {"states": [{"name": "c", "initial": "dose/V"}], "parameters": {"V": 3, "k": 1}, "inputs": {"dose": 10},
              "dynamics": {"c": "-k*c"}, "horizon": 4}
DIRECT = [{}, {"method": "single_shooting"}, {"method": "hermite_simpson"}, {"method": "trapezoidal"}, {"segments": 4},
          {"solver": "ipopt"}, {"solver": "sqp"}, {"starts": 4}]


def plan(daemon: Daemon, system: Json, **fields: Any) -> Any:
    result = daemon.post("/v1/plan", {"system": system, **fields})
    assert result["status"] == "optimal", result.get("reason")
    return result


def job(daemon: Daemon, kind: str, **fields: Any) -> Any:
    return daemon.result(daemon.submit({"type": kind, **fields}))


def fit(daemon: Daemon, system: Json, data: Any, *names: str, **fields: Any) -> Any:
    return job(daemon, "train", system=system, dataset=data, **fields,
               model={"kind": "parametric", "fit": {name: {} for name in names}})


def stepper(daemon: Daemon, **fields: Any) -> Any:
    path = f"/v1/controllers/{daemon.post('/v1/controllers', fields)['id']}/step"
    return lambda **step: daemon.post(path, step)


@pytest.mark.parametrize("options", DIRECT, ids=str)
def test_every_direct_method_chooses_parameters_and_ties_starts(daemon: Daemon, options: Json) -> None:
    motor, coast, wave = (plan(daemon, system, steps=40, **options) for system in (MOTOR, COAST, WAVE))
    assert (motor["cost"], motor["parameters"]) == (approx(0.75), {"gain": approx(2, rel=1e-4)})
    assert coast["parameters"]["push"] == approx(1 / (1 - math.exp(-1)), rel=1e-4)
    assert wave["cost"] == approx(2 * math.pi / 3, rel=1e-3)
    assert wave["states"]["x"][0] == approx(wave["states"]["x"][-1]) == approx(0, abs=1e-3)
    assert "warnings" not in motor | coast | wave and wave["solver"] == options.get("solver", "riccati")


def lap(curvature: list[float], length: float) -> Json:
    """The least time round a track, by the distance t along its middle, for a car with a circle of grip."""
    table = {"axes": [list(np.linspace(0, length, len(curvature)))], "values": curvature, "periodic": True}
    return {"states": [{"name": "side", "periodic": True, "min": -5, "max": 5},
                       {"name": "angle", "periodic": True, "min": -1, "max": 1},
                       {"name": "v", "periodic": True, "min": 1, "guess": 15}],
            "controls": [{"name": "along", "max": 5}, {"name": "across"}], "tables": {"bend": table},
            "definitions": {"pace": "(1 - side*bend(t))/(v*cos(angle))"},
            "dynamics": {"side": "v*sin(angle)*pace", "angle": "across/v*pace - bend(t)", "v": "along*pace"},
            "constraints": ["along^2 + across^2 <= 100"], "running_cost": "pace", "horizon": length}


def test_a_lap_of_a_ring_keeps_to_the_inside(daemon: Daemon) -> None:
    result = plan(daemon, lap([1 / 50] * 5, 100 * math.pi), steps=40)
    assert result["cost"] == approx(2 * math.pi * math.sqrt(45 / 10), rel=1e-5)


def test_a_lap_takes_as_long_from_any_starting_line(daemon: Daemon) -> None:
    bends = [0.0063 + 0.02 * math.sin(k * math.pi / 6) + 0.015 * math.cos(k * math.pi / 4) for k in range(24)]
    first, later = (plan(daemon, lap(bends[k:] + bends[:k + 1], 960), steps=96) for k in (0, 7))
    assert first["cost"] == approx(later["cost"], rel=1e-4) and first["solver"] == "riccati"
    assert later["states"]["v"][:-1] == approx(np.roll(first["states"]["v"][:-1], -28), rel=1e-2)


def test_a_periodic_wall_is_solved_from_rest_although_its_far_cells_hardly_move(daemon: Daemon) -> None:
    names = [f"T{i}" for i in range(20)]
    sides = zip(["u", *names], names, names[1:] + names[-1:])
    wall = {"states": [{"name": name, "periodic": True} for name in names], "controls": [{"name": "u"}],
            "dynamics": {own: f"10*({left} - 2*{own} + {right}) - {own}/2" for left, own, right in sides},
            "running_cost": "(T1 - 1 - sin(2*pi*t))^2 + 0.01*u^2", "horizon": 1}
    result = plan(daemon, wall, steps=50, max_iterations=40)
    assert [values[-1] for values in result["states"].values()] == approx([x[0] for x in result["states"].values()])


def test_a_result_has_only_the_systems_names_and_can_be_passed_back(daemon: Daemon) -> None:
    first = plan(daemon, COAST, costates=True)
    assert list(first["states"]) == list(first["costates"]) == ["x", "v"]
    assert [margin["limit"] for margin in first["margins"]] == ["push", "x - initial(x) >= 2"]
    first = plan(daemon, MOTOR)
    assert first["outputs"]["force"] == approx([1] * 101)
    assert plan(daemon, MOTOR, guess=first)["iterations"] < first["iterations"]


def test_a_guess_picks_among_minima_and_starts_find_the_best(daemon: Daemon) -> None:
    wells = {"states": [{"name": "x", "initial": 0}], "parameters": {"p": {"min": 0, "max": 3, "guess": 3}},
             "dynamics": {"x": "cos(6*p) + sqrt(p)/9"}, "terminal_cost": "x", "horizon": 1}
    for fields, well in (({}, 5), ({"guess": {"parameters": {"p": 1.5}}}, 3), ({"starts": 12}, 1)):
        assert plan(daemon, wells, **fields)["parameters"]["p"] == approx(well * math.pi / 6, abs=0.01)


def test_a_number_fixes_a_design_parameter(daemon: Daemon) -> None:
    for fields in ({"parameters": {"gain": 20}}, {"model": {"kind": "parametric", "parameters": {"gain": 20}}}):
        result = plan(daemon, MOTOR, **fields)
        assert (result["cost"], result["parameters"]) == (approx(5.0025), {"gain": 20})


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_bound_holds_in_any_unit(daemon: Daemon, unit: float) -> None:
    scaled = MOTOR | {"parameters": {"g": {"min": 0, "max": unit, "guess": 0}, "price": 0.25},
                      "definitions": {"gain": f"g/{unit}"}}
    result = plan(daemon, scaled)
    assert result["cost"] == approx(1.25) and 0.999 * unit < result["parameters"]["g"] <= unit


def test_a_network_and_discrete_time_leave_a_parameter_constant(daemon: Daemon) -> None:
    system = {key: MOTOR[key] for key in MOTOR if key != "dynamics"} | {"terminal_cost": "(gain - 3*x)^2"}
    assert plan(daemon, system, model=linear_network(1))["parameters"]["gain"] == approx(3)
    discrete = MOTOR | {"time": "discrete", "dynamics": {"x": "x + gain*u"}, "horizon": 8}
    assert plan(daemon, discrete)["parameters"]["gain"] == approx(1, rel=1e-5)


def test_all_but_plans_take_the_guess_and_say_so(daemon: Daemon) -> None:
    run = daemon.post("/v1/simulate", {"system": COAST})
    assert run["cost"] == run["states"]["v"][0] == 2 and "'push'" in run["warnings"][0]
    run = daemon.post("/v1/simulate", {"system": COAST, "parameters": {"push": 4}})
    assert run["cost"] == 8 and "warnings" not in run
    assert daemon.post("/v1/simulate", {"system": COAST, "initial": {"v": 7}})["cost"] == 7
    assert "'gain'" in daemon.post("/v1/controllers", {"system": MOTOR, "steps": 5})["warnings"][0]
    loop = job(daemon, "closed_loop",
               controller={"system": MOTOR, "steps": 5, "shrinking": True, "parameters": {"gain": 2}})
    assert loop["cost"] == approx(0.75, rel=1e-5) and "warnings" not in loop


@pytest.mark.parametrize("system, group, name, value, fields", [
    (MOTOR, "parameters", "price", 0.25, {}),
    (MOTOR, "initial", "x", 0, {}),
    (WAVE, "parameters", "height", 1, {}),
    (WAVE, "initial", "x", 0.3, {"initial": {"x": 0.3}}),
    (COAST, "initial", "x", 0.5, {}),
    (SMOOTH, "parameters", "goal", 1, {"applied": {"u": 0.2}, "hold": "linear"}),
    (SMOOTH | {"states": [{"name": "x", "initial": "-goal^2"}]}, "parameters", "goal", 1, {}),
])
def test_derivatives_match_differences(daemon: Daemon, system: Json, group: str, name: str, value: float,
                                       fields: Json) -> None:
    def loss(result: Json) -> float:
        return float(sum(result["states"]["x"]) + result["states"]["x"][2] + 3 * sum(result["parameters"].values()))

    def solved(**more: Any) -> Any:
        return {"parameters": {}} | plan(daemon, system, steps=8, tolerance=1e-11, **(fields | more))

    difference = (loss(solved(**{group: {name: value + 1e-4}})) - loss(solved(**{group: {name: value - 1e-4}}))) / 2e-4
    chosen = solved()["parameters"]
    result = solved(sensitivities=True, loss_gradient={"states": {"x": [1, 1, 2] + [1] * 6},
                                                       "parameters": dict.fromkeys(chosen, 3)})
    slope = {"parameters": {}} | result["sensitivities"][group][name]
    assert [loss(slope), result["gradient"][group][name]] == approx([difference] * 2, rel=1e-4, abs=1e-6)
    assert not chosen.keys() & result["gradient"]["parameters"].keys() and "v" not in result["gradient"]["initial"]


@pytest.mark.parametrize("options", DIRECT, ids=str)
def test_moves_are_priced_from_what_was_applied(daemon: Daemon, options: Json) -> None:
    result = plan(daemon, SMOOTH, steps=20, applied={"u": 0.3}, **options)
    moves = np.diff([0.3, *result["controls"]["u"]])
    unpriced = SMOOTH | {"controls": [{"name": "u"}]}
    rest = daemon.post("/v1/simulate", {"system": unpriced, "controls": result["controls"]})["cost"]
    assert result["cost"] == approx(rest + 0.5 * moves @ moves, rel=1e-4) == approx(least_cost(20, 0.3), rel=1e-4)


def least_cost(steps: int, applied: float) -> float:
    """SMOOTH's, by least squares, with each step's integral at its two Gauss points."""
    h, before = 2 / steps, np.tri(steps, k=-1)
    rows = [math.sqrt(h / 2) * h * (before + (0.5 + side / 12 ** 0.5) * np.eye(steps)) for side in (-1, 1)]
    rows.append(0.5 ** 0.5 * (np.eye(steps) - np.eye(steps, k=-1)))
    targets = [math.sqrt(h / 2)] * 2 * steps + [0.5 ** 0.5 * applied] + [0] * (steps - 1)
    return float(np.linalg.lstsq(np.vstack(rows), targets, rcond=None)[1][0])


@pytest.mark.parametrize("hold", ["zero", "linear", "quadratic"])
def test_a_simulation_prices_moves_as_its_plan_did(daemon: Daemon, hold: str) -> None:
    result = plan(daemon, SMOOTH, steps=10, hold=hold)
    run = daemon.post("/v1/simulate", {"system": SMOOTH, "hold": hold, "controls": result["controls"]})
    assert run["cost"] == approx(result["check"]["cost"]) and result["cost"] == approx(0.384, rel=5e-3)
    first = [plan(daemon, SMOOTH, steps=10, hold=hold, applied={"u": u})["controls"]["u"][0] for u in (-1, 5)]
    assert first[0] < result["controls"]["u"][0] < first[1] < 5


def test_a_move_penalty_keeps_the_usual_grid_and_says_so(daemon: Daemon) -> None:
    result = plan(daemon, SMOOTH, horizon=500)
    assert len(result["time"]) == 101 and "move_penalty" in result["warnings"][0]


@pytest.mark.parametrize("mode", ["converged", "realtime"])
def test_a_controller_moves_from_its_last_control(daemon: Daemon, mode: str) -> None:
    step, applied = stepper(daemon, system=SMOOTH, steps=10, mode=mode), {}
    for x in (0, 0.3, 0.2):
        wanted = plan(daemon, SMOOTH, steps=10, initial={"x": x}, applied=applied)["controls"]["u"][0]
        applied = step(state={"x": x})["control"]
        assert applied["u"] == approx(wanted, rel=1e-3)
    assert step(state={"x": 0}, applied={"u": 0})["control"]["u"] == approx(
        0.477432, rel=1e-3 if mode == "converged" else 1e-2)
    loop = job(daemon, "closed_loop", controller={"system": SMOOTH, "steps": 10, "mode": mode, "shrinking": True})
    assert loop["cost"] == approx(plan(daemon, SMOOTH, steps=10)["cost"], rel=1e-4)


def test_a_controller_looks_back_to_the_start_of_its_horizon(daemon: Daemon) -> None:
    onward = TRACKER | {"running_cost": "u^2", "terminal_constraints": ["x >= initial(x) + 2"], "horizon": 1}
    step = stepper(daemon, system=onward, steps=4)
    assert [step(state={"x": x})["control"]["u"] for x in (0, 5, -3)] == approx([2] * 3, rel=1e-5)
    loop = job(daemon, "closed_loop", controller={"system": onward, "steps": 4, "shrinking": True},
               plant={"initial": {"x": 5}})
    assert loop["states"]["x"] == approx([5, 5.5, 6, 6.5, 7], rel=1e-5)
    prediction = stepper(daemon, system=WAVE, steps=20)(state={"x": 0.7}, prediction=True)
    assert prediction["states"]["x"][-1] == approx(0.7)


@pytest.mark.parametrize("times", [[0, 0.5, 1, 2, 3, 4], [0.5, 1, 2, 3, 4]])
def test_a_fitted_parameter_acts_through_the_start(daemon: Daemon, times: list[float]) -> None:
    rows = [(dose, t) for dose in (10, 25) for t in times]
    data = {"trajectory": [dose for dose, _ in rows], "dose": [dose for dose, _ in rows], "t": [t for _, t in rows],
            "c": [dose / 7 * math.exp(-0.4 * t) for dose, t in rows]}
    result = fit(daemon, DOSE, data, "V", "k")
    assert result["parameters"] == approx({"V": 7, "k": 0.4}, rel=1e-4) and result["unidentifiable"] == []


def test_a_hidden_start_is_known_to_fits_and_predictions(daemon: Daemon) -> None:
    oral = {"states": [{"name": "gut", "initial": "dose"}, {"name": "c", "initial": 0}], "inputs": {"dose": 10},
            "parameters": {"V": {"min": 1, "max": 50}, "k": 1}, "dynamics": {"gut": "-2*gut", "c": "2*gut/V - k*c"},
            "horizon": 5}
    run = daemon.post("/v1/simulate", {"system": oral, "parameters": {"V": 7, "k": 0.4}, "steps": 20})
    data = {"t": run["time"], "c": run["states"]["c"]}
    result = fit(daemon, oral, data, "V", "k")
    assert result["parameters"] == approx({"V": 7, "k": 0.4}, rel=1e-4) and "warnings" not in result
    prediction = job(daemon, "predict", system=oral, dataset=data, model=result["model"], warmup=1)
    assert prediction["rmse"]["c"] < 1e-4
    assert "'V'" in fit(daemon, oral, data, "k")["warnings"][0]


def test_beside_such_a_start_a_hidden_state_begins_at_its_number(daemon: Daemon) -> None:
    """From any start of the tissue, the three rates could not be told apart."""
    body = DOSE | {"states": [*DOSE["states"], {"name": "tissue", "initial": 0}],
                   "parameters": {"V": 3, "k": 1, "uptake": 1, "release": 1},
                   "dynamics": {"c": "release*tissue - (k + uptake)*c", "tissue": "uptake*c - release*tissue"}}
    truth = {"V": 7, "k": 0.2, "uptake": 0.8, "release": 0.3}
    run = daemon.post("/v1/simulate", {"system": body, "parameters": truth, "horizon": 12, "steps": 24})
    assert fit(daemon, body, {"t": run["time"], "c": run["states"]["c"]}, *truth)["parameters"] == approx(truth, 1e-3)


def test_imitation_learns_from_plans_with_priced_moves(daemon: Daemon) -> None:
    shown = plan(daemon, SMOOTH, steps=10, parameters={"goal": 1.7})
    data = {"t": shown["time"], "x": shown["states"]["x"], "u": shown["controls"]["u"] + [0]}
    assert fit(daemon, SMOOTH, data, "goal", method="end_to_end")["parameters"]["goal"] == approx(1.7, rel=1e-3)
    started = SMOOTH | {"states": [{"name": "x", "initial": "x0"}], "parameters": {"goal": 1, "x0": 0}}
    request = {"type": "train", "method": "end_to_end", "system": started, "dataset": data,
               "model": {"kind": "parametric", "fit": {"x0": {}}}}
    daemon.request("POST", "/v1/jobs", request).assert_problem(422, "through the start of 'x'", "/method")


def test_imitation_closes_a_period_where_it_was_shown_to_start(daemon: Daemon) -> None:
    shown = plan(daemon, WAVE, steps=12, parameters={"height": 1.5}, initial={"x": 0.4})
    data = {"t": shown["time"], "x": shown["states"]["x"], "u": shown["controls"]["u"] + [0]}
    assert fit(daemon, WAVE, data, "height", method="end_to_end")["parameters"]["height"] == approx(1.5, rel=1e-3)


@pytest.mark.parametrize("system, words", [
    (WAVE | {"controls": [{"name": "u", "min": 0.1}], "dynamics": {"x": "u"}}, "'x == initial(x)' is broken"),
    (COAST | {"parameters": {"push": {"max": 1}}}, "is broken"),
    (MOTOR | {"parameters": {"gain": 1, "price": {}}}, "'price' grew"),
])
def test_a_failure_is_told_in_the_systems_names(daemon: Daemon, system: Json, words: str) -> None:
    assert words in daemon.post("/v1/plan", {"system": system, "steps": 10})["reason"]


@pytest.mark.parametrize("changes, fields, words, pointer", [
    ({"parameters": {"push": {"min": 2, "max": 1}}}, {}, "above its max", "/system/parameters/push/min"),
    ({"parameters": {"push": {"min": 2, "guess": 1}}}, {}, "outside its bounds", "/system/parameters/push/guess"),
    ({"parameters": {"push": "1"}}, {}, "a number, or an object", "/system/parameters/push"),
    ({"parameters": {f"p{i}": {} for i in range(257)}}, {}, "limit is 256", "/system/parameters"),
    ({"states": [{"name": "x", "initial": "v"}, {"name": "v"}]}, {}, "the state 'v'", "/system/states/0/initial"),
    ({"states": [{"name": "x", "initial": "pusk"}, {"name": "v"}]}, {}, "'push'", "/system/states/0/initial"),
    ({"states": [{"name": "x", "initial": "1/push"}, {"name": "v"}]}, {"parameters": {"push": 0}}, "not finite",
     "/parameters"),
    ({"states": [{"name": "x", "initial": "delay(w, 1)"}, {"name": "v"}], "inputs": {"w": 1}}, {}, "cannot use delay",
     "/system/states/0/initial"),
    ({"running_cost": "initial(x)"}, {}, "only in the terminal", "/system/running_cost"),
    ({"constraints": ["x >= initial(x)"]}, {}, "only in the terminal", "/system/constraints/0"),
    ({"terminal_cost": "initial(2*x)"}, {}, "name of a state", "/system/terminal_cost"),
    ({}, {"guess": {"parameters": {"shove": 1}}}, "unknown parameter", "/guess/parameters/shove"),
])
def test_a_mistake_is_refused_at_its_field(daemon: Daemon, changes: Json, fields: Json, words: str,
                                           pointer: str) -> None:
    daemon.request("POST", "/v1/plan", {"system": COAST | changes, **fields}).assert_problem(422, words, pointer)


@pytest.mark.parametrize("system, words", [(MOTOR, "design parameter"), (WAVE, "periodic"), (SMOOTH, "move_penalty")])
def test_an_indirect_method_refuses_them_by_name(daemon: Daemon, system: Json, words: str) -> None:
    daemon.request("POST", "/v1/plan", {"system": system, "method": "sweep"}).assert_problem(422, words, "/method")


@pytest.mark.parametrize("size", [1e6, 1e9])
def test_a_parameter_of_any_size_needs_no_guess(daemon: Daemon, size: float) -> None:
    system = MOTOR | {"parameters": {"gain": {"min": 0}, "price": 0.25 / size}, "dynamics": {"x": f"gain/{size}*u"},
                      "controls": [{"name": "u", "min": -2, "max": 2}]}
    assert plan(daemon, system)["parameters"]["gain"] == approx(2 * size, rel=1e-4)


@pytest.mark.parametrize("least", [0, 1])
@pytest.mark.parametrize("parameter", [{"min": 0, "max": 3}, {"guess": 1.5}])
def test_a_parameter_at_the_minimum_of_a_terminal_cost(daemon: Daemon, parameter: Json, least: int) -> None:
    system = {"states": [{"name": "x", "initial": 0}], "parameters": {"s": parameter}, "dynamics": {"x": "1"},
              "terminal_cost": f"{least + 1} + cos(1.7*s)", "horizon": 3}
    assert plan(daemon, system)["parameters"]["s"] == approx(math.pi / 1.7)


@pytest.mark.parametrize("guess", [1, 1e-10, 1e-14])
def test_a_cost_that_falls_for_ever_in_a_parameter_has_no_optimum(daemon: Daemon, guess: float) -> None:
    system = SMOOTH | {"parameters": {"goal": 1, "p": {"guess": guess}}, "terminal_cost": "-p"}
    assert daemon.post("/v1/plan", {"system": system})["status"] == "diverged"
