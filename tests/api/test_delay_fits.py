"""Dead time in data: sampling, prediction and training."""
import math
import random
import statistics

import pytest
from pytest import approx


def lag(dead="dead", **parameters):
    return {"states": [{"name": "y", "initial": 0}], "controls": [{"name": "u", "min": -1, "max": 1}],
            "parameters": {"K": 1, "tau": 20, "dead": 1, **parameters},
            "dynamics": {"y": f"(K*delay(u, {dead}) - y)/tau"}, "horizon": 60}


def response(times, inputs, gain, tau, dead):
    """From rest, to an input that starts at 0."""
    edges = [(at + dead, now - before) for at, before, now in zip(times[1:], inputs, inputs[1:]) if now != before]
    return [gain * sum(size * (1 - math.exp((at - time) / tau)) for at, size in edges if at < time) for time in times]


def switching(rows, held, draw):
    values = [0] + [draw.choice((-1, 1)) for _ in range(rows // held)]
    return [values[k // held] for k in range(rows)]


def log(rows, held, dead, tau=3, noise=0, seed=0, start=0):
    draw, times = random.Random(seed), list(range(rows))
    u = switching(rows, held, draw)
    return {"t": [start + time for time in times], "u": u,
            "y": [y + draw.gauss(0, noise) for y in response(times, u, 2, tau, dead)]}


def job(daemon, kind, **request):
    return daemon.result(daemon.submit({"type": kind, **request}))


def fit(daemon, system, data, names="K tau dead", **fields):
    return job(daemon, "train", system=system, dataset=data, **fields,
               model={"kind": "parametric", "fit": {name: {} for name in names.split()}})


@pytest.mark.parametrize("dead, guess, fields", [
    (17.3, 10, {}), (0.4, 30, {}), (0, 5, {}), (6, 0, {}), (83.7, 1, {}), (5.5, 4, {"integrator": "radau"})])
def test_a_dead_time_is_found_from_a_poor_guess(daemon, dead, guess, fields):
    found = fit(daemon, lag() | {"parameters": {"K": 1, "tau": 20, "dead": guess}}, log(300, 4, dead), **fields)
    assert found["status"] == "converged"
    assert found["parameters"] == approx({"K": 2, "tau": 3, "dead": dead}, rel=2e-3, abs=1e-3)


def test_a_dead_time_may_be_a_formula_on_a_large_clock(daemon):
    found = fit(daemon, lag("50/speed", speed=40), log(200, 5, 12.5, start=1.7e9), "K tau speed")
    assert found["parameters"]["speed"] == approx(4, rel=1e-3)


def test_its_standard_error_is_the_spread_of_the_fits(daemon):
    fits = [fit(daemon, lag(), log(150, 6, 7.4, noise=0.1, seed=seed)) for seed in range(12)]
    scores = [(found["parameters"]["dead"] - 7.4) / found["standard_errors"]["dead"] for found in fits]
    assert 0.6 < math.sqrt(statistics.fmean(score ** 2 for score in scores)) < 1.5


def test_the_four_dead_times_of_a_column_are_found_from_its_outputs(daemon):
    paths = {"a": ("R", 12.8, 16.7, 1), "b": ("S", -18.9, 21, 3), "c": ("R", 6.6, 10.9, 7),
             "d": ("S", -19.4, 14.4, 3.4)}
    draw, times = random.Random(2), list(range(300))
    data = {"t": times, "R": switching(300, 7, draw), "S": switching(300, 5, draw)}
    parts = {name: response(times, data[source], *rest) for name, (source, *rest) in paths.items()}
    for output, (one, other) in {"top": "ab", "bottom": "cd"}.items():
        data[output] = [p + q + draw.gauss(0, 0.05) for p, q in zip(parts[one], parts[other])]
    system = {"states": [{"name": name, "initial": 0} for name in paths], "controls": [{"name": "R"}, {"name": "S"}],
              "parameters": {kind + name: 10 for name in paths for kind in "KTL"} | {"La": 30, "Lb": 0, "Lc": 0},
              "dynamics": {name: f"(K{name}*delay({path[0]}, L{name}) - {name})/T{name}" for name,
                           path in paths.items()},
              "outputs": {"top": "a + b", "bottom": "c + d"}}
    found = fit(daemon, system, data, " ".join(system["parameters"]))["parameters"]
    assert [found["L" + name] for name in paths] == approx([path[3] for path in paths.values()], abs=0.05)


def test_samples_are_what_a_prediction_gives(daemon):
    system = lag(tau=3) | {"inputs": {"w": 0}, "outputs": {"seen": "y + delay(u, 2) + delay(w, 0.7)"}}
    system["dynamics"] = {"y": "(delay(u, 4.3) + delay(w, 1.5) - y)/tau"}
    data = job(daemon, "sample", system=system, trajectories=3, steps=30, inputs={"w": [k % 4 for k in range(30)]})
    assert job(daemon, "predict", system=system, dataset=data["dataset"])["rmse"] == approx({"y": 0, "seen": 0},
                                                                                            abs=1e-5)


@pytest.mark.parametrize("fields", [{}, {"optimizer": "adam", "updates": 300}])
def test_a_network_is_fed_the_delays(daemon, fields):
    system = {"states": [{"name": "y", "initial": 0}], "controls": [{"name": "u", "min": -1, "max": 1}],
              "definitions": {"late": "delay(u, 7.5)"}, "running_cost": "(y - 1)^2 + 0.01*u^2", "horizon": 20}
    trained = job(daemon, "train", system=system, dataset=log(200, 5, 7.5), model={"kind": "neural", "hidden": [3]},
                  **fields)
    assert trained["rmse"]["y"] < 0.05
    found = daemon.post("/v1/plan", {"system": system, "model": trained["model"], "steps": 20})
    assert found["states"]["y"][7] == approx(0, abs=0.1) and found["states"]["y"][15] == approx(1, abs=0.1)


def test_a_discrete_dead_time_is_used_but_not_fitted(daemon):
    system = lag(dead=3) | {"time": "discrete", "dynamics": {"y": "0.5*y + K*delay(u, dead)"}}
    system["parameters"]["dead"] = 3
    u, y = switching(40, 2, random.Random(0)), [0]
    for k in range(39):
        y.append(0.5 * y[-1] + 2 * u[max(k - 3, 0)])
    assert fit(daemon, system, {"u": u, "y": y}, "K")["parameters"]["K"] == approx(2)
    request = {"type": "train", "system": system, "dataset": {"u": u, "y": y},
               "model": {"kind": "parametric", "fit": {"dead": {}}}}
    daemon.request("POST", "/v1/jobs", request).assert_problem(422, "a whole number", "/model/fit/dead")
