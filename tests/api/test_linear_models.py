"""The kind `linear` on logs as they come, and the baseline in other results."""
import math
import random

import pytest
from pytest import approx

from samples import Json

SPRING = {"states": [{"name": "x"}, {"name": "v"}], "controls": [{"name": "u"}], "horizon": 1}


def job(daemon, type, **request):
    return daemon.result(daemon.submit({"type": type, **request}))


def train(daemon, log, **request):
    names = {} if "system" in request else {"controls": ["u"], "measured": ["x"]}
    return job(daemon, "train", **{"dataset": log, "model": {"kind": "linear"}} | names | request)


def spring_log(rows: int = 300, late: int = 0, step: float = 0.1, hold: int = 10, noise: float = 0.01) -> Json:
    """x'' = u - 2 x - 0.5 x', solved exactly."""
    draw, pole, z, u, x, v = random.Random(1), complex(-0.25, math.sqrt(2 - 0.25 ** 2)), 0j, [], [], []
    for k in range(rows):
        u.append(draw.uniform(-1, 1) if k % hold == 0 else u[-1])
        x.append(z.imag / pole.imag + draw.gauss(0, noise))
        v.append((pole * z).imag / pole.imag + draw.gauss(0, noise))
        z += (math.e ** (pole * step) - 1) * (z + u[max(k - late, 0)] / pole)
    return {"t": [step * k for k in range(rows)], "u": u, "x": x, "v": v}


def stiffness_and_damping(model: Json) -> list[float]:
    (a, b), (c, d) = model["A"]
    return [a * d - b * c, -a - d]


def test_the_order_and_dead_time_are_found_whatever_the_seed(daemon):
    results = [train(daemon, spring_log(late=7), seed=seed) for seed in (1, 2)]
    first, second = (daemon.get(f"/v1/models/{result['model']}") for result in results)
    assert results[0]["status"] == "converged" and results[0]["baseline"] == approx(results[0]["fit_percent"], abs=0.01)
    assert stiffness_and_damping(first) == approx([2, 0.5], 0.02) and first["dead_times"] == approx({"u": 0.7})
    assert first["A"] == second["A"] and results[0]["hidden"] == ["x1", "x2"]


def test_a_log_without_times_has_a_dead_time_in_rows(daemon):
    log = spring_log(late=12)
    result = train(daemon, {"u": log["u"], "x": log["x"]})
    assert daemon.get(f"/v1/models/{result['model']}")["dead_times"] == {"u": 12} and result["rmse"]["x"] < 0.011


@pytest.mark.parametrize("measured", ["x", "xv"])
def test_named_states_that_are_measured_keep_their_meaning(daemon, measured):
    log = {name: values for name, values in spring_log().items() if name in "tu" + measured}
    result = train(daemon, log, system=SPRING)
    model = daemon.get(f"/v1/models/{result['model']}")
    assert stiffness_and_damping(model) == approx([2, 0.5], 0.02) and max(result["rmse"].values()) < 0.011
    assert measured == "x" or model["A"][0] + model["A"][1] == approx([0, 1, -2, -0.5], abs=0.03)


def test_a_short_warm_up_on_oversampled_data_keeps_the_start_near_the_data(daemon):
    log = spring_log(rows=3000, step=0.005, hold=200, noise=0.02)
    result = train(daemon, log, model={"kind": "linear", "order": 4})
    predicted = job(daemon, "predict", system=result["system"], model=result["model"], dataset=log, warmup=5)
    assert predicted["rmse"]["x"] < 0.5


def test_known_noise_levels_weigh_the_outputs(daemon):
    def errors(noise):
        model = {"kind": "linear", "order": 1}
        return train(daemon, spring_log(), measured=["x", "v"], noise=noise, model=model)["rmse"]
    first, second = errors({"x": 0.01, "v": 1}), errors({"x": 1, "v": 0.01})
    assert first["x"] < second["x"] and second["v"] < first["v"]


@pytest.mark.parametrize("changes, words", [
    ({"dataset": spring_log(rows=30), "model": {"kind": "linear", "order": 9}}, "too few measurements"),
    ({"system": SPRING | {"outputs": {"y": "x^2"}}, "dataset": spring_log() | {"y": [0] * 300}}, "the output 'y'")])
def test_what_cannot_be_fitted_is_refused(daemon, changes, words):
    names = {} if "system" in changes else {"controls": ["u"], "measured": ["x"]}
    reply = daemon.request("POST", "/v1/jobs", {"type": "train", "model": {"kind": "linear"}} | names | changes)
    assert reply.status == 422 and words in reply.json["detail"]


def test_the_baseline_shows_what_wrong_equations_miss(daemon):
    system = SPRING | {"parameters": {"k": 1}, "dynamics": {"x": "v", "v": "u - k*x - 2*v"}}
    request = {"system": system, "model": {"kind": "parametric", "fit": {"k": {}}}}
    log = {name: values for name, values in spring_log().items() if name != "v"}
    result = train(daemon, log, **request)
    assert result["baseline"]["x"] > 95 and result["fit_percent"]["x"] < 70
    assert "baseline" not in train(daemon, {name: values[:5] for name, values in log.items()}, **request)
