"""Unknown functions and fitted tables: giving them, planning with them, and learning them."""
import math

import numpy as np
import pytest
from pytest import approx

RIG = {"states": [{"name": "x", "initial": 0, "final": 0.6}, {"name": "v", "initial": 0, "final": 0}],
       "controls": [{"name": "u", "min": -5, "max": 5}], "parameters": {"M": 1},
       "functions": {"f": {"arguments": 1}}, "dynamics": {"x": "v", "v": "(u - f(v))/M - 4*x"},
       "running_cost": "u^2", "horizon": 4}
KNOTS = np.linspace(-3, 3, 13).tolist()
TABULATED = RIG | {"functions": {}, "tables": {"f": {"axes": [KNOTS], "values": [0] * 13}}}
CART = {"states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0}], "controls": [{"name": "u"}],
        "functions": {"f": {"arguments": 1}}, "dynamics": {"x": "v", "v": "u - f(v)"},
        "running_cost": "(x - 9)^2 + 0.1*u^2", "horizon": 3}
BEND = {"layers": [{"weights": [[0.5]], "activation": "tanh"}]}


def friction(v):
    return 0.8 * np.tanh(2 * v) + 0.3 * v


def rig_log(rows=400, noise=0.003, seed=0, mass=2, curve=friction, kicks=0):
    random, x, log = np.random.default_rng(seed), np.zeros(2), {"t": [], "u": [], "x": []}
    for k in range(rows):
        u = random.uniform(-5, 5) if k % 10 == 0 else log["u"][-1]
        for name, value in zip(log, (0.08 * k, u, x[0] + noise * random.normal())):
            log[name].append(value)
        for _ in range(2):
            slopes = [np.zeros(2)]
            for part in (0, 0.02, 0.02, 0.04):
                y = x + part * slopes[-1]
                slopes.append(np.array([y[1], (u - curve(y[1])) / mass - 4 * y[0]]))
            x = x + 0.04 / 6 * (slopes[1] + 2 * slopes[2] + 2 * slopes[3] + slopes[4])
        x[1] += kicks * random.normal()
    return log


def model_of(parameters=None, **functions):
    return {"kind": "parametric", "parameters": parameters or {}, "functions": functions}


def network(widths, seed=0):
    random = np.random.default_rng(seed)
    layers = [{"weights": (random.normal(size=(rows, columns)) / math.sqrt(columns)).tolist(),
               "bias": random.normal(size=rows).tolist(), "activation": "tanh"}
              for columns, rows in zip(widths, widths[1:])]
    del layers[-1]["activation"]
    return {"layers": layers, "linear": [[0.3] * widths[0]], "input_offset": [0.1] * widths[0],
            "input_scale": [2] * widths[0], "output_offset": [0.2], "output_scale": [0.5]}


def value_of(function, *arguments):
    z = (np.array(arguments) - function["input_offset"]) / function["input_scale"]
    units = z
    for layer in function["layers"]:
        units = np.array(layer["weights"]) @ units + layer["bias"]
        units = np.tanh(units) if "activation" in layer else units
    return 0.2 + 0.5 * (units[0] + np.dot(function["linear"][0], z))


def training(system, log, fit=None, **fields):
    return {"type": "train", "system": system, "dataset": log,
            "model": {"kind": "parametric", "fit": fit or {"M": {"min": 0}, "f": {}}}} | fields


def train(daemon, *arguments, **fields):
    return daemon.result(daemon.submit(training(*arguments, **fields)))


def curve_errors(daemon, result, curve=friction, reach=1):
    points = np.linspace(-reach, reach, 21)
    found = daemon.post("/v1/curve", {"model": result["model"], "axes": [points.tolist()]})
    return np.abs(found["values"] - curve(points)), np.array(found.get("standard_errors", []))


@pytest.fixture(scope="module")
def fitted(daemon):
    return train(daemon, RIG, rig_log())


@pytest.mark.parametrize("widths", [[2, 3, 1], [2, 12, 12, 1]])
def test_a_given_function_has_its_value_wherever_it_is_used(daemon, widths):
    function = network(widths)
    system = {"states": [{"name": "x", "initial": "f(1, 2)"}], "functions": {"f": {"arguments": 2}},
              "definitions": {"d": "f(e, 1)", "e": "f(x, t)"}, "dynamics": {"x": "0"}, "outputs": {"y": "d"},
              "algebraic": [{"name": "z"}], "equations": ["9*z + f(z, 0) == 1"], "running_cost": "f(3, x)",
              "horizon": 1}
    run = daemon.post("/v1/simulate", {"system": system, "model": model_of(f=function), "steps": 1})
    x, z = value_of(function, 1, 2), run["outputs"]["z"][0]
    assert run["outputs"]["y"][1] == approx(value_of(function, value_of(function, x, 1), 1))
    assert (run["cost"], 9 * z + value_of(function, z, 0)) == approx((value_of(function, 3, x), 1))
    curve = daemon.post("/v1/curve", {"model": model_of(f=function), "axes": [[1], [0, 2]]})
    assert curve == {"axes": [[1], [0, 2]], "values": [[approx(value_of(function, 1, 0)), approx(x)]]}


def test_a_large_function_plans_alike_as_a_call_and_as_an_expression(daemon):
    request = {"system": CART | {"functions": {"f": {"arguments": 2}}, "dynamics": {"x": "v", "v": "u - f(v, x*u)"},
                                 "running_cost": "(x - 1)^2 + u^2"},
               "model": model_of(f=network([2, 12, 12, 1])), "steps": 10}
    called = daemon.post("/v1/plan", request)
    expanded = daemon.post("/v1/plan", request | {"loss_gradient": {"controls": {"u": 1}}})
    assert called["status"] == "optimal" and called["iterations"] == expanded["iterations"]
    assert called["controls"]["u"] == approx(expanded["controls"]["u"], abs=1e-6)


@pytest.mark.parametrize("kind", ["functions", "tables"])
def test_a_plan_has_derivatives_in_weights_and_values(daemon, kind):
    table = {"axes": [[-1, 0, 0.5, 2], [0, 1, 3]], "values": [[0, 1, 0], [0.2, 0.5, 0.2], [1, 0, 1], [2, 1, 2]],
             "periodic": [False, True]}
    given = network([2, 2, 1]) if kind == "functions" else table
    system = CART | {"functions": {}, "dynamics": {"x": "v", "v": "u - f(v, x)"}, "running_cost": "(x - 1)^2 + u^2",
                     kind: {"f": {"arguments": 2} if kind == "functions" else table}}
    request = {"system": system, "model": model_of() | {kind: {"f": given}}, "steps": 10, "tolerance": 1e-10}
    slopes = daemon.post("/v1/plan", request | {"loss_gradient": {"controls": {"u": 1}}})["gradient"][kind]["f"]
    row, slope = (each["layers"][0]["weights"][1] if kind == "functions" else each["values"][1]
                  for each in (given, slopes))
    totals = []
    for step in (1e-4, -2e-4):
        row[1] += step
        totals.append(sum(daemon.post("/v1/plan", request)["controls"]["u"]))
    assert slope[1] == approx((totals[0] - totals[1]) / 2e-4, rel=1e-3)


@pytest.mark.parametrize("argument, name, fastest", [("v", "v", 1.5), ("2*v", "f", 0.75)])
def test_plans_and_controllers_keep_near_the_range_of_the_data(daemon, argument, name, fastest):
    request = {"system": CART | {"dynamics": {"x": "v", "v": f"u - f({argument})"}}, "steps": 15,
               "model": model_of(f=BEND | {"data_min": [-1], "data_max": [1]})}
    plan = daemon.post("/v1/plan", request)
    assert plan["limited_by_data"] == [name] and max(plan["states"]["v"]) == approx(fastest, rel=1e-3)
    free = daemon.post("/v1/plan", request | {"extrapolate": True})
    assert "limited_by_data" not in free and max(free["states"]["v"]) > 3
    loop = daemon.result(daemon.submit({"type": "closed_loop", "controller": request, "duration": 1}))
    assert loop["limited_by_data"] == [name] and max(loop["states"]["v"]) < 1.02 * fastest


def test_a_range_holds_only_in_the_phases_that_use_the_function(daemon):
    phases = [{"name": "rough", "duration": 1}, {"name": "smooth", "duration": 2, "dynamics": {"v": "u"}}]
    system = {name: value for name, value in CART.items() if name != "horizon"} | {"phases": phases}
    plan = daemon.post("/v1/plan", {"system": system, "steps": 15,
                                    "model": model_of(f=BEND | {"data_min": [-1], "data_max": [1]})})
    assert max(plan["states"]["v"][:5]) == approx(1.5, rel=1e-3) and max(plan["states"]["v"]) > 3


def test_a_start_outside_the_range_is_pointed_out(daemon):
    plan = daemon.post("/v1/plan", {"system": CART, "steps": 15, "initial": {"v": 4},
                                    "model": model_of(f=BEND | {"data_min": [-1], "data_max": [1]})})
    assert plan["status"] == "approximate" and "had it only from -1 to 1" in plan["warnings"][0]


def test_a_mass_and_a_curve_are_fitted_from_noisy_positions(daemon, fitted):
    assert fitted["status"] == "converged" and fitted["unidentifiable"] == []
    assert fitted["parameters"] == {"M": approx(2, abs=4 * fitted["standard_errors"]["M"])}
    assert fitted["standard_errors"]["M"] < 0.004 and fitted["covariance"]["names"] == ["M"]
    errors, claimed = curve_errors(daemon, fitted)
    assert max(errors) < 0.03 and max(errors / claimed) < 4 and max(claimed) < 0.02
    stored = daemon.get("/v1/models/" + fitted["model"])
    axis = fitted["functions"]["f"]["axes"][0]
    assert stored["functions"]["f"]["data_min"] + stored["functions"]["f"]["data_max"] == approx([axis[0], axis[-1]])
    assert list(stored["parameters"]) == ["M"] and -4 < axis[0] < -1 and 1 < axis[-1] < 4


def test_draws_of_a_fitted_function_stay_near_it(daemon, fitted):
    plan = daemon.post("/v1/plan", {"system": RIG, "model": fitted["model"], "steps": 10, "scenarios": 4,
                                    "shared_steps": 1})
    costs = [scenario["cost"] for scenario in plan["scenarios"]]
    assert len(set(costs)) == 4 and costs == approx([costs[0]] * 4, rel=0.03)


def test_start_from_continues_a_function_or_holds_it(daemon, fitted):
    log = rig_log(150, seed=1, mass=3)
    held = train(daemon, RIG, log, {"M": {}}, start_from=fitted["model"])
    assert held["parameters"]["M"] == approx(3, rel=0.01)
    assert held["functions"]["f"]["values"] == approx(fitted["functions"]["f"]["values"])
    assert held["functions"]["f"]["standard_errors"] == approx(fitted["functions"]["f"]["standard_errors"], rel=1e-3)
    continued = train(daemon, RIG, log, start_from=fitted["model"])
    assert continued["parameters"]["M"] == approx(3, rel=0.01) and max(curve_errors(daemon, continued)[0]) < 0.06


def test_units_do_not_matter(daemon):
    log = rig_log()
    result = train(daemon, RIG, log | {"u": [1e4 * u for u in log["u"]], "x": [1e-3 * x for x in log["x"]]})
    errors, _ = curve_errors(daemon, result, lambda v: 1e4 * friction(1e3 * v), 1e-3)
    assert result["parameters"]["M"] == approx(2e7, rel=0.01) and max(errors) < 300


def test_a_sharp_curve_is_learned(daemon):
    def dry(v):
        return 0.8 * np.tanh(25 * v)

    assert max(curve_errors(daemon, train(daemon, RIG, rig_log(curve=dry)), dry)[0]) < 0.04


def test_process_noise_is_allowed_for(daemon):
    result = train(daemon, RIG, rig_log(300, kicks=0.02), {"M": {"min": 0}, "f": {"hidden": [3]}})
    errors, claimed = curve_errors(daemon, result)
    assert result["likelihood"] == "innovations" and max(errors / claimed) < 4 and max(errors) < 0.3


def test_a_table_is_fitted_and_stays_tame_beyond_the_data(daemon):
    result = train(daemon, TABULATED, rig_log(200))
    assert result["parameters"]["M"] == approx(2, rel=0.01) and max(curve_errors(daemon, result)[0]) < 0.05
    table = daemon.get("/v1/models/" + result["model"])["tables"]["f"]
    assert table["axes"] == [KNOTS] and table["values"] == approx(friction(np.array(KNOTS)).tolist(), abs=0.5)


def test_a_function_that_is_undefined_at_zero_and_one_measured_in_an_output(daemon):
    time = np.arange(120) * 0.1
    level = np.sqrt(9 - 0.7 * time)
    system = {"states": [{"name": "h"}], "functions": {"area": {"arguments": 1}, "gauge": {"arguments": 1}},
              "dynamics": {"h": "-0.35/area(h)"}, "outputs": {"y": "gauge(h)"}}
    result = train(daemon, system, {"t": time.tolist(), "h": level.tolist(), "y": np.log(level).tolist()},
                   {"area": {"hidden": []}, "gauge": {"hidden": [3], "activation": "softplus"}})
    for name, truth in (("area", np.array), ("gauge", np.log)):
        curve = result["functions"][name]
        assert curve["values"] == approx(truth(curve["axes"][0]).tolist(), abs=0.01)


def test_a_function_is_learned_end_to_end_from_controls(daemon):
    system = CART | {"running_cost": "(x - 1)^2 + 0.3*u^2"}
    expert = system | {"functions": {}, "dynamics": {"x": "v", "v": "u - tanh(2*v)"}}
    plan = daemon.post("/v1/plan", {"system": expert, "steps": 15})
    controls = plan["controls"]["u"]
    result = train(daemon, system, {"t": plan["time"], "u": controls + controls[-1:]}, {"f": {"hidden": [2]}},
                   method="end_to_end")
    learned = daemon.post("/v1/plan", {"system": system, "steps": 15, "model": result["model"]})
    assert learned["controls"]["u"] == approx(controls, abs=0.01) and result["parameters"] == {}


@pytest.mark.parametrize("change, words, pointer", [
    ({}, "function 'f' is unknown", "/model"),
    ({"model": model_of(g=BEND)}, "unknown function 'g'", "/model/functions/g"),
    ({"model": model_of(f=network([2, 1]))}, "has 1 argument, and the model's has 2", "/model/functions/f"),
    ({"model": model_of(f={"layers": [{"weights": [[1], [2]]}]})}, "per result", "/model/functions/f/layers/0/weights"),
    ({"model": model_of(f=BEND | {"data_min": [0]})}, "together", "/model/functions/f/data_min"),
    ({"model": model_of({"f[99]": 1}, f=BEND)}, "unknown parameter", "/model/parameters/f[99]"),
    ({"system": RIG | {"functions": {"sin": {"arguments": 1}}}}, "is a function already", "/system/functions/sin"),
    ({"system": RIG | {"running_cost": "f(u, x)"}}, "argument", "/system/running_cost")])
def test_bad_plans(daemon, change, words, pointer):
    daemon.request("POST", "/v1/plan", {"system": RIG} | change).assert_problem(422, words, pointer)


@pytest.mark.parametrize("system, fit, words, pointer", [
    (RIG, {"M": {}}, "function 'f' is unknown", "/model"),
    (RIG, {"f": {"min": 0}}, "takes no min", "/model/fit/f/min"),
    (RIG, {"f": {"activation": "none"}}, "a straight line", "/model/fit/f/activation"),
    (RIG, {"f": {}, "M": {"hidden": [2]}}, "is for a function", "/model/fit/M/hidden"),
    (RIG, {"f": {"hidden": [99, 99]}}, "can be fitted", "/model/fit/f"),
    (TABULATED, {"f": {"guess": 1}}, "starts as it is in the system", "/model/fit/f/guess"),
    (TABULATED, {"f": {"min": 1, "max": 0}}, "must be below its max", "/model/fit/f/min")])
def test_bad_trainings(daemon, system, fit, words, pointer):
    daemon.request("POST", "/v1/jobs", training(system, rig_log(5), fit)).assert_problem(422, words, pointer)


@pytest.mark.parametrize("change, words, pointer", [
    ({"model": model_of()}, "no functions", "/model"),
    ({"model": model_of(f=BEND, g=BEND)}, "name one", "/function"),
    ({"axes": [[0], [1]]}, "for each argument", "/axes"),
    ({"model": model_of(f=network([2, 1])), "axes": [[0] * 400] * 2}, "the limit is", "/axes")])
def test_bad_curves(daemon, change, words, pointer):
    daemon.request("POST", "/v1/curve", {"model": model_of(f=BEND)} | change).assert_problem(422, words, pointer)


def test_a_start_may_use_a_table_that_is_fitted(daemon):
    table = {"axes": [[0, 1]], "values": [1, 1], "interpolation": "linear"}
    system = {"states": [{"name": "x", "initial": "f(p)"}], "parameters": {"p": 1}, "tables": {"f": table},
              "dynamics": {"x": "-f(0)*x"}, "horizon": 1}
    model = {"kind": "parametric", "parameters": {"f[1]": 1.5}, "tables": {"f": table}}
    assert daemon.post("/v1/simulate", {"system": system, "model": model})["states"]["x"][0] == 1.5
    times = np.linspace(0, 2, 21)
    found = train(daemon, system, {"t": times.tolist(), "x": (3 * np.exp(-2 * times)).tolist()}, {"f": {}})
    assert daemon.post("/v1/curve", {"model": found["model"], "axes": [[0, 1]]})["values"] == approx([2, 3], rel=1e-2)
