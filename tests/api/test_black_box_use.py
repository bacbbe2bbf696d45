"""Models that supply outputs and have dead times, wherever a system is taken."""
import copy
import math

import pytest
from pytest import approx

from samples import BOX, LAG_MODEL, Json

KINDS = pytest.mark.parametrize("kind", ["kalman", "moving_horizon"])
ACTIVATIONS = {"none": lambda a: a, "tanh": math.tanh, "sigmoid": lambda a: 1 / (1 + math.exp(-a)),
               "softplus": lambda a: math.log1p(math.exp(a)), "silu": lambda a: a / (1 + math.exp(-a)),
               "gelu": lambda a: a * (1 + math.erf(a / math.sqrt(2))) / 2, "relu": lambda a: max(a, 0),
               "elu": lambda a: a if a > 0 else math.expm1(a)}
BENT: Json = {"kind": "neural", "states": ["x"], "controls": ["u"], "outputs": ["y"], "linear": [[-1, 2], [3, 0.5]],
              "layers": [{"weights": [[0.5, -0.3], [-0.4, 0.2]], "bias": [0.1, -0.2], "activation": "tanh"},
                         {"weights": [[0.2, 0.1], [0.7, -0.6]], "bias": [0, 0.3]}],
              "input_offset": [0, 1], "input_scale": [2, 1], "output_offset": [0, 10], "output_scale": [1, 1.5]}


def written_out(dead_time: float = 0, gain: float = 2, **rest: object) -> Json:
    """The system that BOX is under LAG_MODEL."""
    u = f"(delay(u, {dead_time}) - 1)"
    return BOX | {"dynamics": {"x": f"-x + {gain}*{u}"}, "outputs": {"y": f"10 + 3*x + 0.5*{u}"}} | rest


def job(daemon, type, **request):
    return daemon.result(daemon.submit({"type": type, **request}))


@pytest.mark.parametrize("dead_time", [0, 0.7])
@pytest.mark.parametrize("grid", [{}, {"steps": 16, "horizon": 3}])
def test_a_linear_model_plans_as_its_equations_do(daemon, dead_time, grid):
    limits = {"constraints": ["y <= 11.8"], "controls": [{"name": "u", "min": 0, "max": 3}]}
    model = LAG_MODEL | {"dead_times": {"u": dead_time}}
    plan = daemon.post("/v1/plan", {"system": BOX | limits, "model": model} | grid)
    same = daemon.post("/v1/plan", {"system": written_out(dead_time, **limits), "applied": {"u": 1}} | grid)
    assert plan["status"] == same["status"] == "optimal"
    assert plan["cost"] == approx(same["cost"], 1e-5)
    assert plan["outputs"]["y"] == approx(same["outputs"]["y"], abs=1e-3)
    assert max(plan["outputs"]["y"]) == approx(11.8, abs=1e-3)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_output_is_what_the_network_computes(daemon, activation):
    model = copy.deepcopy(BENT) | {"asinh_scale": [0.5]}
    model["layers"][0]["activation"] = activation
    run = daemon.post("/v1/simulate", {"system": BOX, "model": model, "steps": 4, "controls": {"u": 2}})
    for x, y in zip(run["states"]["x"], run["outputs"]["y"]):
        z = math.asinh(x / 0.5) / 2
        first, second = map(ACTIVATIONS[activation], (0.5 * z - 0.3 + 0.1, -0.4 * z + 0.2 - 0.2))
        assert y == approx(10 + 1.5 * (0.7 * first - 0.6 * second + 0.3 + 3 * z + 0.5))


def test_a_delayed_input_reaches_rates_and_outputs(daemon):
    model = LAG_MODEL | {"inputs": ["d"], "B": [[2, 1]], "D": [[0, 4]], "dead_times": {"d": 1}}
    run = daemon.post("/v1/simulate", {"system": BOX | {"inputs": {"d": 0}}, "model": model, "steps": 4,
                                       "controls": {"u": 1}, "inputs": {"d": {"time": [0, 0.5], "values": [0, 1]}}})
    assert run["outputs"]["y"] == approx([10, 10] + [14 + 3 * (1 - math.exp(1.5 - t)) for t in (2, 3, 4)], 1e-5)


def test_samples_predictions_and_fields(daemon):
    model = LAG_MODEL | {"dead_times": {"u": 0.25}}
    system = BOX | {"controls": [{"name": "u", "min": 0, "max": 2}]}
    data = job(daemon, "sample", system=system, model=model, trajectories=2, steps=10)["dataset"]
    log = daemon.get(f"/v1/datasets/{data}")["data"]
    assert max(log["y"]) - min(log["y"]) > 1
    found = job(daemon, "predict", system=system, model=model, dataset=data)
    same = job(daemon, "predict", system=written_out(0.25), dataset=data)
    assert found["trajectories"][1]["outputs"]["y"] == approx(same["trajectories"][1]["outputs"]["y"], 1e-4)
    field = job(daemon, "vector_field", system=system, model=model,
                grid={"x": {"min": 0, "max": 1, "points": 2}, "u": {"min": 1, "max": 2, "points": 2}})
    assert sorted(field["model"]["x"]) == approx([-1, 0, 1, 2])


@pytest.mark.parametrize("model, places", [
    (LAG_MODEL, [(name, 0, 0) for name in "ABCD"]),
    (LAG_MODEL | {"dead_times": {"u": 0.5}}, [("B", 0, 0), ("D", 0, 0)]),
    (BENT, [("linear", 1, 0), ("layers", 0, "weights", 1, 0), ("layers", 0, "bias", 0),
            ("layers", 1, "weights", 1, 1)])])
def test_a_plans_gradient_reaches_the_weights_through_the_outputs(daemon, model, places):
    request = {"system": BOX, "steps": 8, "substeps": 4, "tolerance": 1e-11}

    def reach(tree, place):
        return reach(tree[place[0]], place[1:]) if place else tree

    def loss(place, change):
        moved = copy.deepcopy(model)
        reach(moved, place[:-1])[place[-1]] += change
        return sum(daemon.post("/v1/plan", request | {"model": moved})["controls"]["u"])

    plan = daemon.post("/v1/plan", request | {"model": model, "loss_gradient": {"controls": {"u": 1}}})
    for place in places:
        assert reach(plan["gradient"], place) == approx((loss(place, 1e-4) - loss(place, -1e-4)) / 2e-4, 1e-4), place


@pytest.mark.parametrize("changes, words, pointer", [
    ({"model": None}, "'y' is learned, and needs", "/model"),
    ({"model": LAG_MODEL | {"outputs": ["z"], "operating_point": {}}}, "this model has none", "/model"),
    ({"system": BOX | {"outputs": {"y": "x"}}}, "which the system computes too", "/model"),
    ({"system": BOX | {"outputs": {"y": {}}}}, "either an expression", "/system/outputs/y/expression"),
    ({"model": LAG_MODEL | {"controls": ["v"], "operating_point": {}}}, "unknown control 'v'", "/model/controls/0"),
    ({"model": LAG_MODEL | {"B": [[1, 2]]}}, "B is 1 by 2 but must be 1 by 1", "/model/B"),
    ({"system": BOX | {"terminal_cost": "y^2"}, "method": "lqr"}, "on which 'u' acts directly", "/method"),
    ({"system": BOX | {"terminal_cost": "u^2"}}, "no control at the final time", "/system/terminal_cost"),
    ({"model": LAG_MODEL | {"C": None}}, "C is missing", "/model/C"),
    ({"model": LAG_MODEL | {"dead_times": {"u": -1}}}, "0 or more", "/model/dead_times/u"),
    ({"model": LAG_MODEL | {"noise": {"process": {"x": 1}, "correlation": [[2]]}}}, "ones", "/model/noise/correlation"),
])
def test_what_does_not_fit_is_refused(daemon, changes, words, pointer):
    reply = daemon.request("POST", "/v1/plan", {"system": BOX, "model": LAG_MODEL} | changes)
    reply.assert_problem(422, words, pointer)


def test_a_plan_beyond_a_networks_data_says_so(daemon):
    request = {"system": BOX, "steps": 10, "model": BENT | {"data_min": [-2, -5], "data_max": [2, 5]}}
    assert daemon.post("/v1/plan", request)["status"] == "optimal"
    far = daemon.post("/v1/plan", request | {"initial": {"x": 4}})
    assert far["status"] == "approximate" and "x" in far["limited_by_data"] and "-2 to 2" in far["warnings"][0]
    assert daemon.post("/v1/plan", request | {"initial": {"x": 4}, "extrapolate": True})["status"] == "optimal"


@pytest.mark.parametrize("hold", ["zero", "linear", "quadratic"])
@pytest.mark.parametrize("side, sign", [("max", 1), ("min", -1)])
def test_a_steps_own_bounds_win_over_the_range_of_the_data(daemon, hold, side, sign):
    low, high = sorted([2 * sign, 3 * sign])
    plan = daemon.post("/v1/plan", {"system": BOX, "steps": 10, "hold": hold,
                                    "model": BENT | {"data_min": [-9, low], "data_max": [9, high]},
                                    "bounds": {"u": {side: [sign] * 5 + [5 * sign] * 5}}})
    assert plan["status"] == "optimal", plan.get("reason")
    assert sign * plan["controls"]["u"][0] == approx(1) and sign * plan["controls"]["u"][-1] > 1.7


@KINDS
@pytest.mark.parametrize("dead_time", [0, 0.6])
def test_a_black_box_leaves_no_offset_on_another_plant(daemon, kind, dead_time):
    system = BOX | {"controls": [{"name": "u", "min": -3, "max": 5, "move_penalty": 1}], "running_cost": "(y - 12)^2"}
    model = LAG_MODEL | {"dead_times": {"u": dead_time}, "noise": {"measurement": {"y": 0.02}, "process": {"x": 0}},
                         "data_min": [-2, 0], "data_max": [2, 2]}

    def end(**estimator):
        controller = {"system": system, "model": model, "steps": 20, "estimator": {"kind": kind} | estimator}
        plant = {"system": written_out(dead_time, gain=1.5), "measured": ["y"]}
        return job(daemon, "closed_loop", controller=controller, plant=plant, duration=20)["outputs"]["y"][-1]

    assert end() == approx(12, abs=2e-3)
    assert 0.01 < abs(end(disturbances=[]) - 12) < 0.5


def test_without_a_plant_the_loop_runs_the_model(daemon):
    controller = {"system": BOX | {"running_cost": "(y - 12)^2 + 1e-6*u^2"}, "model": LAG_MODEL, "steps": 10}
    assert job(daemon, "closed_loop", controller=controller)["outputs"]["y"][-1] == approx(12, abs=0.5)


@KINDS
def test_the_models_noise_levels_are_the_estimators_defaults(daemon, kind):
    """One noise drives both states, so the one that is not measured follows the other."""
    system = {"states": [{"name": name, "initial": 0, "min": -50, "max": 50} for name in "ab"],
              "controls": [{"name": "u", "min": 0, "max": 0}], "dynamics": {"a": "u", "b": "0"}, "horizon": 10}
    noise = {"measurement": {"a": 2}, "process": {"b": 3, "a": 1}, "correlation": [[1, 1], [1, 1]]}

    def estimate(**told):
        estimator = {"kind": kind, "initial_uncertainty": {"a": 0, "b": 0}} | told
        created = daemon.post("/v1/controllers", {"system": system, "steps": 10, "estimator": estimator,
                                                  "model": {"kind": "parametric", "parameters": {}, "noise": noise}})
        step = f"/v1/controllers/{created['id']}/step"
        daemon.post(step, {"measurements": {"a": 0}, "time": 0})
        return daemon.post(step, {"measurements": {"a": 1}, "time": 1})["estimate"]

    assert estimate() == approx({"a": 1 / 5, "b": 3 / 5}, 1e-3)
    assert estimate(measurement_noise={"a": 1}) == approx({"a": 1 / 2, "b": 3 / 2}, 1e-3)
    assert estimate(process_noise={"a": 2}) == approx({"a": 1 / 2, "b": 0}, abs=1e-3)


def test_a_dead_time_and_a_higher_gain_leave_the_loop_calm(daemon):
    model = {"kind": "linear", "states": ["a", "b"], "controls": ["u"], "outputs": ["y"], "dead_times": {"u": 40},
             "A": [[-1 / 25, 0], [1 / 140, -1 / 140]], "B": [[0.6 / 25], [0]], "C": [[0, 1]],
             "operating_point": {"u": 50, "y": 50}, "data_min": [-30, -25, 0], "data_max": [30, 25, 100],
             "noise": {"measurement": {"y": 0.002}, "process": {"a": 0, "b": 0}}}
    system = {"states": [{"name": name, "initial": 0} for name in "ab"], "outputs": BOX["outputs"], "horizon": 480,
              "controls": [{"name": "u", "min": 0, "max": 100}], "running_cost": "(y - 50)^2 + 2.5e-4*u^2"}
    plant = {"system": system, "model": model | {"B": [[0.8 / 25], [0]], "offset": [0.4, 0]}, "measured": ["y"]}
    loop = job(daemon, "closed_loop", controller={"system": system, "model": model, "steps": 40}, plant=plant,
               duration=1440)
    assert loop["outputs"]["y"][-20:] == approx([49.98] * 20, abs=0.02)


@pytest.mark.parametrize("model", [LAG_MODEL, BENT])
@pytest.mark.parametrize("dead_time, grid", [
    (0, {}), (0, {"steps": 8, "hold": "linear"}), (0, {"steps": 8, "method": "hermite_simpson"}), (0.7, {"steps": 8}),
    (1, {"steps": 8}), (0.2, {"steps": 8}), (0.7, {"times": [0, 1, 2, 3, 3.2, 3.4, 3.6, 3.8, 4]})])
def test_an_output_with_feedthrough_serves_at_the_final_time(daemon, model, dead_time, grid):
    system = BOX | {"running_cost": "(u - 1)^2", "controls": [{"name": "u", "min": 0, "max": 1.6}]}
    request = {"model": model | {"dead_times": {"u": dead_time}}} | grid
    plan = daemon.post("/v1/plan", request | {"system": system | {"terminal_constraints": ["y == 12"]}})
    assert plan["status"] in ("optimal", "approximate") and plan["outputs"]["y"][-1] == approx(12, 1e-5)
    if "method" not in grid:
        priced = request | {"system": system | {"terminal_cost": "(y - 12)^2"}}
        plan = daemon.post("/v1/plan", priced)
        priced.pop("steps", None)
        run = daemon.post("/v1/simulate", priced | {"times": plan["time"], "controls": plan["controls"]})
        assert plan["cost"] == approx(run["cost"], 1e-3)


@pytest.mark.parametrize("mode", ["converged", "realtime"])
@pytest.mark.parametrize("dead_time", [0, 0.7])
def test_a_controller_has_such_a_terminal_cost(daemon, mode, dead_time):
    system = BOX | {"running_cost": "0.1*(y - 12)^2", "terminal_cost": "(y - 12)^2",
                    "controls": [{"name": "u", "min": 0, "max": 2, "move_penalty": 0.1}]}
    controller = {"system": system, "model": BENT | {"dead_times": {"u": dead_time}}, "steps": 10, "mode": mode}
    loop = job(daemon, "closed_loop", controller=controller, duration=12)
    assert loop["outputs"]["y"][-1] == approx(12, 1e-3) and set(loop["statuses"]) <= {"optimal", "approximate"}
