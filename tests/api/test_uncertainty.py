"""The uncertainty that models keep, and the bands that predictions and simulations draw from it."""
import base64

import numpy as np
import pytest
from pytest import approx

from test_noise import fit, spring_log

LAG = {"states": [{"name": "x", "initial": 0}], "controls": [{"name": "u"}], "parameters": {"a": 1, "b": 1},
       "dynamics": {"x": "a*b*u - x"}, "outputs": {"twice": "2*x"}, "horizon": 3}
DOUBTED = {"kind": "parametric", "parameters": {"a": 1}, "uncertainty": {"names": ["a"], "covariance": [[0.01]]}}
TIMES = np.linspace(0, 3, 31)
RISE = 1 - np.exp(-TIMES)


def step_log(gain=1.0, noise=0.0, seed=0):
    return {"t": TIMES.tolist(), "u": [1] * 31,
            "x": (gain * RISE + np.random.default_rng(seed).normal(0, noise, 31)).tolist()}


def stored(daemon, result):
    return daemon.get(f"/v1/models/{result['model']}")


def predict(daemon, system, model, log, bands=True, **fields):
    return daemon.result(daemon.submit(
        {"type": "predict", "system": system, "model": model, "dataset": log, "bands": bands, **fields}))


def half_width(run, name="x", kind="model"):
    band = run["bands"][kind][name]
    return (np.array(band["high"], float) - np.array(band["low"], float)) / 2


def simulation(model, bands=True, **fields):
    return {"system": LAG, "model": model, "controls": {"u": 1}, "steps": 30, "bands": bands, **fields}


def test_a_fit_keeps_its_covariance_and_bounds(daemon):
    result = fit(daemon, spring_log(0), names={"k": {"min": 0}, "c": {}})
    assert stored(daemon, result)["uncertainty"] == {
        "names": ["k", "c"], "covariance": result["covariance"]["matrix"], "min": [0, None], "max": [None, None]}


def test_a_product_is_as_uncertain_as_the_one_parameter_that_could_stand_for_it(daemon):
    both, one = (fit(daemon, step_log(noise=0.05, seed=2), LAG, names) for names in ({"a": {}, "b": {}}, {"a": {}}))
    assert both["unidentifiable"] == ["a", "b"]
    widths = [half_width(daemon.post("/v1/simulate", simulation(result["model"])))[-1] for result in (both, one)]
    assert widths[0] == approx(widths[1], rel=0.05)


def test_a_parameter_per_trajectory_has_their_spread_and_a_further_fit_keeps_it(daemon):
    gains = [0.8, 0.9, 1, 1.1, 1.2]
    first = fit(daemon, [step_log(gain) for gain in gains], LAG, {"a": {"per_trajectory": True}})
    assert stored(daemon, first)["uncertainty"]["covariance"] == [[approx(np.var(gains, ddof=1), rel=1e-3)]]
    second = fit(daemon, step_log(noise=0.01), LAG, {"b": {}}, start_from=first["model"])
    further = stored(daemon, second)["uncertainty"]
    assert further["names"] == ["b", "a"] and further["covariance"][1] == [0, approx(0.025, rel=1e-3)]


def test_a_simulations_band_is_that_of_its_parameter(daemon):
    run = daemon.post("/v1/simulate", simulation(DOUBTED, {"level": 0.9, "draws": 200}))
    assert half_width(run) == approx(0.1645 * RISE, rel=0.03) and run["diverged_draws"] == 0
    assert half_width(run, "twice") == approx(2 * half_width(run), rel=1e-5)
    pinned = daemon.post("/v1/simulate", simulation(DOUBTED, parameters={"a": 1}))
    assert not half_width(pinned).any()
    assert "bands" not in daemon.post("/v1/simulate", simulation(DOUBTED, False))


def test_a_predictions_bands_add_the_start_and_the_noises(daemon):
    model = DOUBTED | {"noise": {"measurement": {"x": 0.1}, "process": {"x": 0.2}}}
    result = predict(daemon, LAG, model, [step_log(), step_log(5)], {"draws": 600})
    calm = (0.1 * RISE) ** 2 + (0.1 * np.exp(-TIMES)) ** 2
    for run in result["trajectories"]:
        assert half_width(run) == approx(1.96 * np.sqrt(calm), rel=0.15)
        assert half_width(run, kind="with_noise") == approx(
            1.96 * np.sqrt(calm + 0.01 + 0.02 * (1 - np.exp(-2 * TIMES))), rel=0.15)
    assert result["coverage"]["x"] == approx(0.5, abs=0.02)


@pytest.mark.parametrize("model", [{"kind": "linear", "order": 2}, {"kind": "neural", "order": 2, "hidden": [2]}])
def test_a_black_boxs_bands_hold_the_plant(daemon, model):
    result = daemon.result(daemon.submit(
        {"type": "train", "dataset": spring_log(0), "controls": ["u"], "measured": ["x"], "model": model}
        | ({"validation": 0} if "hidden" in model else {})))
    prediction = predict(daemon, result["system"], stored(daemon, result), spring_log(1), {"draws": 40})
    run, truth = prediction["trajectories"][0], spring_log(1, noise=0)["x"]
    band = run["bands"]["model"]["x"]
    assert np.mean((np.array(band["low"]) < truth) & (np.array(band["high"]) > truth)) > 0.75
    assert np.median(half_width(run)) < 0.02 and prediction["coverage"]["x"] == approx(0.95, abs=0.05)


def test_a_network_is_less_sure_away_from_its_data(daemon):
    system = {name: LAG[name] for name in ("states", "controls", "horizon")}
    logs = [step_log(u, 0.01, seed) | {"u": [u] * 31} for seed, u in enumerate((-1, -0.5, 0.3, 1))]
    model = daemon.result(daemon.submit(
        {"type": "train", "system": system, "dataset": logs, "model": {"kind": "neural", "hidden": [4, 4]}}))["model"]
    near, far = (daemon.post("/v1/simulate", simulation(model, {"draws": 40}, system=system, controls={"u": u}))
                 for u in (1, 2.5))
    assert 0.002 < half_width(near)[-1] < 0.02 < half_width(far)[-1]
    limited = system | {"states": [{"name": "x", "initial": 0, "max": 0.5}], "running_cost": "(x - 1)^2 + 0.01*u^2"}
    plan = daemon.post("/v1/plan", {"system": limited, "model": model, "steps": 10, "scenarios": 5})
    ends = [scenario["states"]["x"][-2] for scenario in plan["scenarios"]]
    assert plan["status"] == "optimal" and 0.47 < min(ends) < max(ends) - 1e-3 < 0.5


def packed(*numbers):
    return base64.b64encode(np.array(numbers, "<f4").tobytes()).decode()


def linear_lag(weights, directions):
    return {"kind": "linear", "states": ["x"], "controls": ["u"], "A": [[-1]], "B": [[1]],
            "uncertainty": {"weights": weights, "directions": directions}}


def test_a_linear_models_directions_are_changes_in_its_matrices_and_offsets(daemon):
    model = linear_lag(3, packed(0, 0.03, 0, 0, 0, 0.08))
    run = daemon.post("/v1/simulate", simulation(model, {"draws": 400}, controls={"u": 2}))
    assert half_width(run) == approx(0.196 * RISE, rel=0.1)


def doubted(**fields):
    return DOUBTED | {"uncertainty": DOUBTED["uncertainty"] | fields}


@pytest.mark.parametrize("model, bands, words, pointer", [
    (None, True, "no model", "/bands"),
    ({"kind": "parametric", "parameters": {"a": 1}}, True, "no uncertainty", "/bands"),
    (DOUBTED, {"draws": 39}, "at least 40 draws", "/bands/draws"),
    (DOUBTED, {"level": 95}, "0.999", "/bands/level"),
    (DOUBTED, 0.95, "true, false or an object", "/bands"),
    (doubted(names=["b"]), True, "no parameter 'b'", "/model/uncertainty/names"),
    (doubted(covariance=[[-1]]), True, "no negative variance", "/model/uncertainty/covariance"),
    (doubted(covariance=[[1, 0], [0, 1]]), True, "must be 1 by 1", "/model/uncertainty/covariance"),
    (doubted(min=[2], max=[1]), True, "below its max", "/model/uncertainty/min"),
    (linear_lag(2, packed(0, 1)), True, "3 last weights", "/model/uncertainty/weights"),
    (linear_lag(3, packed(0, 1)), True, "rows of 3", "/model/uncertainty/directions"),
    (linear_lag(3, packed(0, 1, np.nan)), True, "finite", "/model/uncertainty/directions"),
    (linear_lag(3, "?"), True, "base64", "/model/uncertainty/directions")])
def test_what_cannot_give_bands_is_refused(daemon, model, bands, words, pointer):
    daemon.request("POST", "/v1/simulate", simulation(model, bands)).assert_problem(422, words, pointer)


VARIANTS = {"discrete": {"time": "discrete", "dynamics": {"x": "0.9*x + 0.1*a*u"}, "horizon": 30},
            "delayed": {"dynamics": {"x": "a*delay(u, 0.25) - x"}},
            "phased": {"horizon": None, "phases": [{"name": "one", "duration": 1}, {"name": "two", "duration": 2}]}}


@pytest.mark.parametrize("variant", VARIANTS)
def test_bands_are_in_proportion_to_a_response_of_any_kind(daemon, variant):
    system = {name: value for name, value in (LAG | VARIANTS[variant]).items() if value}
    log = step_log() | ({"t": list(range(31))} if variant == "discrete" else {})
    for run in (daemon.post("/v1/simulate", simulation(DOUBTED, system=system)),
                predict(daemon, system, DOUBTED, log)["trajectories"][0]):
        assert half_width(run) == approx(0.2 * np.array(run["states"]["x"]), rel=0.05, abs=1e-6)


def test_a_fitted_function_gives_bands(daemon):
    system = LAG | {"functions": {"loss": {"arguments": 1}}, "dynamics": {"x": "u - loss(x)"}}
    model = fit(daemon, step_log(noise=0.01, seed=2), system, {"loss": {"hidden": [2]}})["model"]
    for run in (daemon.post("/v1/simulate", simulation(model, {"draws": 40}, system=system)),
                predict(daemon, system, model, step_log(), {"draws": 40})["trajectories"][0]):
        assert 0.002 < half_width(run)[15] < 0.02
