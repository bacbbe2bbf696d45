"""Plans and controllers for several scenarios at once."""
import math
import random

import numpy as np
import pytest
from pytest import approx

from samples import BOX, LAG_MODEL, SLIDER, TRACKER, linear_network

TANK = {"states": [{"name": "x", "initial": 0, "max": 1}], "controls": [{"name": "u", "min": 0, "max": 5}],
        "parameters": {"gain": 1}, "dynamics": {"x": "gain*u - x"}, "running_cost": "(x - 2)^2 + 0.001*u^2",
        "horizon": 4}
CART = {"states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0, "max": 0.8}],
        "controls": [{"name": "u", "min": -3, "max": 3}], "parameters": {"gain": 1}, "inputs": {"wind": 0},
        "dynamics": {"x": "v", "v": "gain*u - sin(x) - 0.3*v + wind"}, "outputs": {"force": "gain*u"},
        "running_cost": "(x - 1)^2 + 0.1*u^2", "terminal_cost": "v^2", "horizon": 2}
X, V, U = *CART["states"], *CART["controls"]
GAINS = (1, 0.8, 1.25, 0.9, 1.1, 1.2)


def gains(*values):
    return [{"parameters": {"gain": gain}} for gain in values]


def with_rate(rate, **changes):
    return CART | {"dynamics": {"x": "v", "v": rate}} | changes


def plan(daemon, system, **fields):
    result = daemon.post("/v1/plan", {"system": system, **fields})
    assert result["status"] in ("optimal", "approximate"), result.get("reason")
    return result


def loop(daemon, controller, **fields):
    return daemon.result(daemon.submit({"type": "closed_loop", "controller": controller, **fields}))


def create(daemon, system, **fields):
    return f"/v1/controllers/{daemon.post('/v1/controllers', {'system': system, 'steps': 10, **fields})['id']}/step"


def test_one_plan_keeps_a_limit_in_every_scenario(daemon):
    result = plan(daemon, TANK, steps=40, scenarios=gains(1, 0.8, 1.25))
    assert [each["states"]["x"][-1] for each in result["scenarios"]] == approx([0.8, 0.64, 1], abs=1e-6)
    assert all(each["controls"] == result["controls"] for each in result["scenarios"])
    assert result["states"] == result["scenarios"][0]["states"]
    assert [(m["limit"], m.get("scenario")) for m in result["margins"]] == [("x", 2), ("u", None)]


@pytest.mark.parametrize("shared", [1, 4, 10])
def test_the_weighted_optimum_is_that_of_linear_algebra(daemon, shared):
    """x' = gain*u + wind, and a cost of u^2 and (x - 1)^2 at the end."""
    system = SLIDER | {"states": [{"name": "x", "initial": 0}], "terminal_cost": "10*(x - 1)^2"}
    rng = random.Random(shared)
    cases = [(rng.uniform(0.5, 2), [rng.uniform(-1, 1) for _ in range(10)], rng.uniform(1, 3)) for _ in range(12)]
    result = plan(daemon, system, steps=10, shared_steps=shared, scenarios=[
        {"parameters": {"gain": gain}, "inputs": {"wind": wind}, "weight": weight} for gain, wind, weight in cases])
    own, total = 10 - shared, sum(weight for _, _, weight in cases)
    picks = [np.eye(shared + 12 * own)[[*range(shared), *range(shared + i * own, shared + (i + 1) * own)]]
             for i in range(12)]
    rows, targets = [], []
    for (gain, wind, weight), pick in zip(cases, picks):
        root = math.sqrt(weight / total)
        rows += [*(root * math.sqrt(0.1) * pick), root * math.sqrt(10) * 0.1 * gain * pick.sum(0)]
        targets += [0] * 10 + [root * math.sqrt(10) * (1 - 0.1 * sum(wind))]
    best, cost = np.linalg.lstsq(np.array(rows), targets, rcond=None)[:2]
    assert result["cost"] == approx(cost[0], rel=1e-7)
    for each, pick in zip(result["scenarios"], picks):
        assert each["controls"]["u"] == approx(pick @ best, abs=1e-6)


# name: system, further fields
FEATURES = {
    "plain": (CART, {}),
    "rate limit": (CART | {"controls": [U | {"max_rate": 4}]}, {"applied": {"u": 0}}),
    "move penalty": (CART | {"controls": [U | {"move_penalty": 0.1}]}, {"applied": {"u": 0}}),
    "linear hold": (CART, {"hold": "linear"}),
    "uneven grid": (CART, {"steps": None, "times": [0, 0.1, 0.3, 0.5, 0.9, 1.4, 2]}),
    "soft limits": (CART | {"states": [X | {"final": 1.5, "final_penalty": 0.2}, V | {"max": 0.5, "penalty": 0.1}]},
                    {}),
    "constraints": (CART | {"constraints": ["gain*u + x <= 2", "u >= -0.5"], "terminal_constraints": ["x >= 0.8"]}, {}),
    "kink": (CART | {"running_cost": "abs(x - 1) + 0.1*u^2"}, {}),
    "free horizon": (CART | {"horizon": {"min": 0.5, "max": 5}, "running_cost": "1 + 0.1*u^2",
                             "terminal_constraints": ["x >= 1"]}, {}),
    "design": (with_rate("gain*u - k*x", parameters={"gain": 1, "k": {"min": 0, "max": 2}},
                         terminal_cost="(k - 1)^2"), {}),
    "free start": (CART | {"states": [{"name": "x", "max": 0.3}, V], "terminal_cost": "initial(x)^2"}, {}),
    "derived start": (CART | {"states": [{"name": "x", "initial": "0.1*gain"}, V]}, {}),
    "series": (CART, {"inputs": {"wind": {"time": [0, 0.7], "values": [0, -0.5]}},
                      "bounds": {"u": {"max": [1] * 5 + [3] * 5}}}),
    "delay": (with_rate("gain*delay(u, 0.3) - x"), {}),
    "own dead times": (with_rate("delay(u, 0.3*gain) - x + delay(wind, gain)"),
                       {"inputs": {"wind": {"time": [0, 0.1], "values": [0, 0.2]}}}),
    "discrete": (CART | {"time": "discrete", "dynamics": {"x": "x + 0.2*v", "v": "v + 0.2*gain*u"}, "horizon": 10}, {}),
    "algebraic": (with_rate("a", algebraic=[{"name": "a", "max": 1.5}], equations=["a + 0.1*a^3 == gain*u - x"]), {}),
    "stiff": (CART, {"integrator": "radau"}),
    "collocation": (CART, {"method": "hermite_simpson"}),
    "segments": (CART, {"segments": 5}),
    "ipopt": (CART, {"solver": "ipopt"}),
    "sqp": (CART, {"solver": "sqp"}),
}


@pytest.mark.parametrize("name, shared", [(name, 2) for name in FEATURES] + [
    (name, None) for name in ("rate limit", "move penalty", "constraints", "free start", "delay", "own dead times")])
def test_each_scenario_is_what_its_controls_lead_to(daemon, name, shared):
    system, fields = FEATURES[name]
    fields = {"steps": 10} | fields
    weights = [1 + i for i in range(len(GAINS))]
    result = plan(daemon, system, shared_steps=shared, **fields,
                  scenarios=[each | {"weight": weight} for each, weight in zip(gains(*GAINS), weights)])
    assert np.average([each["cost"] for each in result["scenarios"]], weights=weights) == approx(result["cost"], 1e-7)
    tied = shared and shared + (name == "linear hold")
    for gain, each in list(zip(GAINS, result["scenarios"]))[1:3]:
        assert each["controls"]["u"][:tied] == approx(result["controls"]["u"][:tied], abs=1e-6)
        assert each["states"]["x"][0] == approx(0.1 * gain if name == "derived start" else result["states"]["x"][0])
        run = daemon.post("/v1/simulate", {
            "system": system, "parameters": {"gain": gain, **result.get("parameters", {})},
            "controls": each["controls"], "initial": {"x": each["states"]["x"][0]},
            **({} if name == "discrete" else {"times": result["time"], "horizon": result["horizon"]}),
            **{key: fields[key] for key in ("inputs", "hold", "applied") if key in fields}})
        assert run["states"]["x"] == approx(each["states"]["x"], abs=1e-4)
        assert run["outputs"]["force"] == approx(each["outputs"]["force"], abs=1e-4)
        assert name == "soft limits" or run["cost"] == approx(each["cost"], rel=2e-3)
        assert name == "soft limits" or max(run["states"]["v"]) < 0.8 + 1e-4
    if shared:
        assert result["scenarios"][1]["controls"]["u"] != approx(result["controls"]["u"], abs=1e-3)


@pytest.mark.parametrize("name", ["move penalty", "soft limits", "free horizon", "design", "free start"])
def test_scenarios_that_are_alike_cost_what_one_does(daemon, name):
    system, fields = FEATURES[name]
    fields = {"steps": 10} | fields
    alike = plan(daemon, system, scenarios=[{"weight": i} for i in range(1, 6)], shared_steps=1, **fields)
    assert alike["cost"] == approx(plan(daemon, system, **fields)["cost"], rel=1e-3)


@pytest.mark.parametrize("name, shared", [("plain", 1), ("plain", None), ("design", 2), ("derived start", 1)])
def test_derivatives_are_those_of_differences(daemon, name, shared):
    request = {"steps": 6, "substeps": 4, "shared_steps": shared, "enforce": "nodes", "tolerance": 1e-11,
               "scenarios": [{}, *gains(*GAINS[1:])]}
    system = FEATURES[name][0]
    result = plan(daemon, system, **request, sensitivities=True,
                  loss_gradient={"states": {"x": 1}, "controls": {"u": 2}})
    for field, key, value in (("initial", "v", 0), ("parameters", "gain", 1), ("inputs", "wind", 0)):
        up, down = (plan(daemon, system, **request, **{field: {key: value + h}}) for h in (1e-4, -1e-4))
        x, u = ((np.array(up[group][of]) - down[group][of]) / 2e-4
                for group, of in (("states", "x"), ("controls", "u")))
        assert result["sensitivities"][field][key]["controls"]["u"] == approx(u, abs=1e-3)
        assert result["gradient"][field][key] == approx(sum(x) + 2 * sum(u), abs=1e-3)


def test_limits_hold_between_the_nodes_of_every_scenario(daemon):
    swing = with_rate("gain*u - 9*x", states=[X | {"max": 0.2}, {"name": "v", "initial": 0}])

    def highest(enforce):
        controls = plan(daemon, swing, steps=4, scenarios=gains(1, 1.3), enforce=enforce)["controls"]["u"]
        return max(daemon.post("/v1/simulate", {"system": swing, "parameters": {"gain": 1.3}, "steps": 200,
                                                "controls": {"u": np.repeat(controls, 50).tolist()}})["states"]["x"])

    assert highest("everywhere") < 0.2003 and highest("nodes") > 0.202


def test_the_grid_is_chosen_only_if_every_step_is_shared(daemon):
    fast = TANK | {"horizon": 100, "running_cost": "(x - 1)^2 + 0.001*u^2", "states": [{"name": "x", "initial": 0}]}
    assert len(set(np.diff(plan(daemon, fast, scenarios=gains(1, 1.01))["time"]).round(9))) > 1
    assert plan(daemon, fast, scenarios=gains(1, 1.01), shared_steps=1)["time"] == approx(range(101))


def test_controls_with_values_are_shared_whole(daemon):
    system = TANK | {"controls": [{"name": "u", "values": [0, 1, 2]}]}
    result = plan(daemon, system, steps=10, scenarios=gains(1, 1.25))
    assert set(result["controls"]["u"]) <= {0, 1, 2} and 0.8 < max(result["scenarios"][1]["states"]["x"]) <= 1.001
    assert result["cost"] == approx(np.mean([each["cost"] for each in result["scenarios"]]))
    path = create(daemon, system, scenarios=gains(1, 3), shared_steps=10)
    assert [daemon.post(path, {"state": {"x": x}})["control"]["u"] for x in (0, 0.5)] == [1, 0]


def test_a_hard_target_needs_controls_of_each_scenarios_own(daemon):
    result = daemon.post("/v1/plan", {"system": SLIDER, "steps": 5, "scenarios": gains(1, 2)})
    assert result["status"] == "infeasible" and "give it a final_penalty" in result["reason"]
    ends = plan(daemon, SLIDER, steps=5, scenarios=gains(1, 2), shared_steps=2)["scenarios"]
    assert [each["states"]["x"][-1] for each in ends] == approx([1, 1])


def test_an_earlier_plan_is_a_guess_for_each_scenario(daemon):
    request = {"steps": 10, "scenarios": gains(*GAINS), "shared_steps": 1, "enforce": "nodes", "substeps": 4}
    first = plan(daemon, CART, **request)
    again = plan(daemon, CART, **request, guess=first)
    assert again["cost"] == approx(first["cost"]) and again["iterations"] < first["iterations"]


@pytest.mark.parametrize("shared", [1, None])
def test_each_scenario_may_have_its_own_network(daemon, shared):
    system = {key: value for key, value in TRACKER.items() if key != "dynamics"}
    relu = linear_network(0) | {"layers": [{"weights": [[0, 1], [0, -1]], "bias": [9, -9], "activation": "relu"},
                                           {"weights": [[3, -3]], "bias": [-27]}]}
    models = [{"model": model} for model in (linear_network(1), linear_network(2), relu)]
    written = TRACKER | {"parameters": {"goal": 1, "gain": 1}, "dynamics": {"x": "gain*u"}}
    ours, same = (plan(daemon, which, steps=10, scenarios=scenarios, shared_steps=shared)
                  for which, scenarios in ((system, models), (written, gains(1, 2, 3))))
    assert [each["cost"] for each in ours["scenarios"]] == approx([each["cost"] for each in same["scenarios"]], 1e-5)


def test_models_may_differ_in_their_outputs_and_dead_times(daemon):
    models = [LAG_MODEL, LAG_MODEL | {"C": [[4]], "dead_times": {"u": 0.6}}]
    result = plan(daemon, BOX, steps=10, scenarios=[{"model": model} for model in models], shared_steps=2)
    for model, each in zip(models, result["scenarios"]):
        run = daemon.post("/v1/simulate", {"system": BOX, "model": model, "steps": 10, "controls": each["controls"]})
        assert run["outputs"]["y"] == approx(each["outputs"]["y"], abs=1e-4)
        assert run["cost"] == approx(each["cost"], 1e-4)


@pytest.mark.parametrize("argument, limited", [("x", "x"), ("2*x - x^2/9", "drag")])
def test_each_scenario_keeps_to_the_data_of_its_own_function(daemon, argument, limited):
    system = TRACKER | {"functions": {"drag": {"arguments": 1}}, "dynamics": {"x": f"u - drag({argument})"}}
    scenarios = [{"model": {"kind": "parametric", "parameters": {}, "functions": {"drag": {
        "layers": [{"weights": [[slope]], "bias": [0], "activation": "tanh"}], "data_min": [0], "data_max": [reach]}}}}
        for slope, reach in ((1, 9), (2, 0.4))]
    result = plan(daemon, system, steps=10, scenarios=scenarios, shared_steps=1)
    free, held = (max(each["states"]["x"]) for each in result["scenarios"])
    assert result["limited_by_data"] == [limited] and free > 0.9 and held < 0.501
    assert daemon.post(create(daemon, system, scenarios=scenarios), {"state": {"x": 0}})["limited_by_data"] == [limited]


def test_a_scenarios_own_values_come_first_and_its_models_last(daemon):
    model = {"kind": "parametric", "parameters": {"gain": 3, "leak": 2}}
    system = TANK | {"parameters": {"gain": 1, "leak": 1}, "outputs": {"g": "gain", "l": "leak"}}
    result = plan(daemon, system, steps=2, parameters={"gain": 2},
                  scenarios=[{}, {"model": model}, {"model": model, "parameters": {"gain": 4}}])
    outputs = [each["outputs"] for each in result["scenarios"]]
    assert [(own["g"][0], own["l"][0]) for own in outputs] == [(2, 1), (2, 2), (4, 2)]


def test_scenarios_are_drawn_from_a_fit(daemon):
    rng, times = random.Random(1), [0.25 * i for i in range(13)]
    log = {"t": times, "u": [1] * 13, "x": [1 - math.exp(-t) + rng.gauss(0, 0.1) for t in times]}
    fit = daemon.result(daemon.submit({"type": "train", "system": TANK, "dataset": log, "start": "initial",
                                       "model": {"kind": "parametric", "fit": {"gain": {}}}}))
    request = {"model": fit["model"], "steps": 10, "scenarios": 20}
    result = plan(daemon, TANK | {"outputs": {"g": "gain"}}, **request)
    drawn = [each["outputs"]["g"][0] for each in result["scenarios"]]
    assert drawn[0] == fit["parameters"]["gain"] and np.std(drawn) == approx(fit["standard_errors"]["gain"], rel=0.2)
    assert result["states"]["x"][-1] == approx(drawn[0] / max(drawn), abs=1e-4)
    assert plan(daemon, TANK, **request)["cost"] == result["cost"]
    control = daemon.post(create(daemon, TANK, **request), {"state": {"x": 1}})["control"]["u"]
    assert control == approx(1 / max(drawn), abs=1e-4)


@pytest.mark.parametrize("fields, words, pointer", [
    ({"scenarios": []}, "from 1 to 1000", "/scenarios"),
    ({"scenarios": "many"}, "a list of scenarios", "/scenarios"),
    ({"scenarios": 5}, "model", "/scenarios"),
    ({"scenarios": None, "shared_steps": 1}, "no 'scenarios'", "/shared_steps"),
    ({"scenarios": [{}, {"parameters": {"gian": 1}}]}, "gain", "/scenarios/1/parameters/gian"),
    ({"scenarios": [{}, {"inputs": {"wind": [1, 2]}}]}, "2 values", "/scenarios/1/inputs/wind"),
    ({"scenarios": [{"weight": 0}]}, "weight", "/scenarios/0/weight"),
    ({"scenarios": [{}, {"model": LAG_MODEL}]}, "", "/scenarios/1/model/states"),
    ({"scenarios": [{"model": LAG_MODEL}]}, "", "/scenarios/0/model/states"),
    ({"method": "lqr"}, "cannot take scenarios", "/method"),
    ({"sensitivities": True, "model": linear_network(1) | {"residual": True}}, "no network", "/sensitivities"),
    ({"hold": "quadratic", "shared_steps": 1}, "share every step", "/hold"),
    ({"system": CART | {"controls": [{"name": "u", "values": [0, 1]}]}, "shared_steps": 1}, "values", "/shared_steps"),
    ({"system": CART | {"horizon": None, "phases": [{"name": "a", "duration": 1}]}}, "phases", "/scenarios"),
])
def test_what_cannot_be_honoured_is_refused(daemon, fields, words, pointer):
    request = {"system": CART, "steps": 10, "scenarios": gains(1, 2)} | fields
    daemon.request("POST", "/v1/plan", request).assert_problem(422, words, pointer)


@pytest.mark.parametrize("mode", ["converged", "realtime"])
@pytest.mark.parametrize("fields", [{}, {"shared_steps": 10}, {"shrinking": True}, {"delay": 0.1}])
def test_a_controller_keeps_the_limit_on_the_worst_plant(daemon, mode, fields):
    controller = {"system": TANK, "steps": 10, "mode": mode, "scenarios": gains(*GAINS)} | fields
    run = loop(daemon, controller, plant={"parameters": {"gain": 1.25}})
    assert run["states"]["x"][-1] > 0.99 and (run["violation"] < 1e-3 or "delay" in fields)
    assert loop(daemon, controller | {"scenarios": None, "shared_steps": None},
                plant={"parameters": {"gain": 1.25}})["violation"] > run["violation"] + 0.02


@pytest.mark.parametrize("mode", ["converged", "realtime"])
@pytest.mark.parametrize("name", ["plain", "move penalty", "constraints", "kink", "own dead times", "discrete"])
def test_a_controllers_step_is_the_plan(daemon, mode, name):
    system, fields = FEATURES[name]
    request = {"scenarios": gains(*GAINS[:2 if name == "own dead times" else 4]), "enforce": "nodes",
               "inputs": fields.get("inputs")}
    step = daemon.post(create(daemon, system, mode=mode, **request),
                       {"state": {"x": 0, "v": 0}, "prediction": True, "applied": fields.get("applied")})
    same = plan(daemon, system, steps=10, shared_steps=1, applied=fields.get("applied"), **request)
    near = 0.02 if name == "kink" else 5e-3  # where the integration hardly converges
    assert step["controls"]["u"] == approx(same["controls"]["u"], abs=near)
    assert step["outputs"]["force"] == approx(same["outputs"]["force"], abs=near)


def test_a_controller_allows_for_an_uncertain_dead_time(daemon):
    system = TANK | {"dynamics": {"x": "delay(u, gain) - 0.1*x"}, "running_cost": "(x - 2)^2 + 0.1*u^2"}
    runs = [loop(daemon, {"system": system, "steps": 10, "scenarios": scenarios}, plant={"parameters": {"gain": 1.4}},
                 duration=8) for scenarios in (None, gains(1, 1.4))]
    assert runs[0]["violation"] > 0.05 and runs[1]["violation"] < 2e-3 and runs[1]["states"]["x"][-1] > 0.95


@pytest.mark.parametrize("estimated", ["x", "u", "wind"])
def test_an_estimated_disturbance_acts_in_every_scenario(daemon, estimated):
    system = TRACKER | {"parameters": {"goal": 1, "gain": 1}, "dynamics": {"x": "gain*u + wind"},
                        "running_cost": "(x - goal)^2", "controls": [{"name": "u", "move_penalty": 0.01}]}
    run = loop(daemon, {"system": system, "steps": 10, "scenarios": gains(1, 1.001, 0.999),
                        "estimator": {"disturbances": [estimated]}},
               plant={"inputs": {"wind": 0.5}, "measured": ["twice"]}, duration=6)
    assert run["states"]["x"][-1] == approx(1, abs=2e-3)


def test_a_change_reaches_the_scenarios_that_have_no_value_of_their_own(daemon):
    path = create(daemon, TRACKER | {"running_cost": "(u - goal)^2"}, scenarios=[{}, {"parameters": {"goal": 1}}])
    step = {"state": {"x": 0}, "parameters": {"goal": 3}}
    assert daemon.post(path, step)["control"]["u"] == approx(2)
    bounded = daemon.post(path, step | {"bounds": {"x": {"max": 0.1}}})
    assert bounded["control"]["u"] <= 1 + 1e-6 and bounded["status"] == "optimal"


def test_a_controller_keeps_its_scenarios_across_a_restart(own):
    model = own.start().post("/v1/models", {"kind": "parametric", "parameters": {"goal": 3}})["id"]
    path = create(own, TRACKER | {"running_cost": "(u - goal)^2"},
                  scenarios=[{"model": model}, {"parameters": {"goal": [1, 1, 2, 5]}}])
    own.call("DELETE", f"/v1/models/{model}")
    assert own.post(path, {"state": {"x": 0}, "time": 7})["control"]["u"] == approx(2)
    own.stop()
    own.start()
    assert own.post(path, {"state": {"x": 0}, "time": 7.2})["control"]["u"] == approx(2.5)


def test_too_many_scenarios_are_refused_before_they_run(own):
    own.start("--memory", 32)
    request = {"system": CART, "steps": 5000, "scenarios": gains(*np.linspace(1, 2, 40))}
    own.request("POST", "/v1/plan", request).assert_problem(422, "fewer scenarios")
    own.request("POST", "/v1/controllers", request).assert_problem(422, "fewer scenarios")
    assert create(own, FEATURES["delay"][0], scenarios=gains(*GAINS), mode="realtime")
