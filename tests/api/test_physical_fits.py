"""Declared starts, known noise, parameters per trajectory, wide ranges, and parameters without effect."""
import math
import random
import statistics

import pytest
from harness import Daemon
from pytest import approx

SPRING = {"name": "spring", "states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0}],
          "controls": [{"name": "u"}], "parameters": {"k": 1.5, "c": 0.5}, "horizon": 1,
          "dynamics": {"x": "v", "v": "u - k*x - c*v"}}
DOSE = {"name": "dose", "states": [{"name": "gut", "initial": 1}, {"name": "blood", "initial": 0}], "controls": [],
        "parameters": {"ka": 1, "ke": 0.1, "V": 1}, "dynamics": {"gut": "-ka*gut", "blood": "ka*gut/V - ke*blood"}}
DECAY = {"name": "decay", "states": [{"name": "x", "initial": 1}], "controls": [], "parameters": {"k": 1},
         "dynamics": {"x": "-k*x"}}
POSITIVE = {name: {"min": 0} for name in DOSE["parameters"]}


def log_of(curves, times, name, noise, seed=0, colour=0.0):
    """A trajectory per function of time."""
    draw, log = random.Random(seed), {"trajectory": [], "t": [], name: []}
    for label, curve in enumerate(curves):
        error = draw.gauss(0, noise)
        for t in times:
            error = colour * error + math.sqrt(1 - colour ** 2) * draw.gauss(0, noise)
            for column, value in zip(log.values(), (label, t, curve(t) + error)):
                column.append(value)
    return log


def spring(x=0.0, v=0.0, k=2.0):
    """Its answer to u = 1, with c = 0.4."""
    w, away = math.sqrt(k - 0.04), x - 1 / k
    return lambda t: 1 / k + math.exp(-0.2 * t) * (away * math.cos(w * t) + (v + 0.2 * away) / w * math.sin(w * t))


def spring_log(*curves, rows=60, **options):
    log = log_of(curves, [0.2 * i for i in range(rows)], "x", 0.01, **options)
    return {**log, "u": [1] * len(log["t"])}


def blood(volume, dose=1.0):
    return lambda t: dose * 1.5 / (volume * 1.3) * (math.exp(-0.2 * t) - math.exp(-1.5 * t))


def request(system, log, names, **fields):
    wanted = names if isinstance(names, dict) else {name: {} for name in names.split()}
    return {"type": "train", "system": system, "dataset": log, "model": {"kind": "parametric", "fit": wanted}, **fields}


def fit(daemon: Daemon, *arguments, **fields):
    return daemon.result(daemon.submit(request(*arguments, **fields)))


def stored(daemon: Daemon, result):
    return daemon.get(f"/v1/models/{result['model']}")["parameters"]


@pytest.mark.parametrize("seed", range(4))
def test_a_true_start_is_kept_under_correlated_errors(daemon, seed):
    result = fit(daemon, SPRING, spring_log(spring(), seed=seed, colour=0.9), "k c")
    assert result["starts"] == [{"x": 0, "v": 0}] and result["contradicted_starts"] == []


def test_starts_are_judged_state_by_state_and_trajectory_by_trajectory(daemon):
    result = fit(daemon, SPRING, spring_log(spring(), spring(v=0.5), spring()), "k c")
    assert result["starts"] == [{"x": 0, "v": 0}, {"x": 0, "v": approx(0.5, abs=0.02)}, {"x": 0, "v": 0}]
    assert result["contradicted_starts"] == ["v"] and result["parameters"] == approx({"k": 2, "c": 0.4}, rel=0.02)


def test_the_request_can_settle_the_starts(daemon):
    log = spring_log(spring(v=0.1))
    assert fit(daemon, SPRING, log, "k c", start="initial")["starts"] == [{"x": 0, "v": 0}]
    free = fit(daemon, SPRING, log, "k c", start="free")
    assert 0 < abs(free["starts"][0]["x"]) < 0.02 and free["starts"][0]["v"] == approx(0.1, abs=0.02)
    assert free["contradicted_starts"] == []


def test_a_fitted_start_keeps_to_its_bounds(daemon):
    bounded = {**SPRING, "states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0, "max": 0.45}]}
    assert fit(daemon, bounded, spring_log(spring(v=0.5)), "k c")["starts"][0]["v"] == 0.45


def test_bounds_that_the_log_ignores_do_not_hold_its_start(daemon):
    bounded = {**SPRING, "states": [{"name": "x", "initial": 0, "max": 1}, {"name": "v", "initial": 0}]}
    assert fit(daemon, bounded, spring_log(spring(x=3)), "k c")["starts"][0]["x"] == approx(3, abs=0.02)


def test_a_start_does_not_stand_in_for_subjects_that_differ(daemon):
    volumes = [0.4, 0.45, 0.5, 0.5, 0.55, 0.65]
    result = fit(daemon, DOSE, log_of(map(blood, volumes), range(12), "blood", 0.03), POSITIVE)
    assert result["contradicted_starts"] == [] and result["parameters"]["V"] == approx(0.5, rel=0.05)


def test_a_dose_that_differs_among_like_subjects_is_found(daemon):
    result = fit(daemon, DOSE, log_of([blood(0.5)] * 4 + [blood(0.5, 0)], range(12), "blood", 0.003), POSITIVE)
    assert [start["gut"] for start in result["starts"]] == [1, 1, 1, 1, approx(0, abs=0.01)]
    assert result["parameters"]["V"] == approx(0.5, rel=0.02)


@pytest.mark.parametrize("began", [0, 1])
def test_the_start_is_at_time_zero_or_at_a_late_first_row(daemon, began):
    log = log_of([lambda t: math.exp(-0.5 * (t - began))], range(1, 9), "x", 0.002)
    result = fit(daemon, DECAY, log, "k")
    assert result["starts"] == [{"x": 1}] and result["parameters"]["k"] == approx(0.5, rel=0.01)


@pytest.mark.parametrize("start", ["auto", "free"])
def test_a_network_starts_as_declared(daemon, start):
    log = log_of([lambda t: math.exp(-t)] * 6, [0.2 * i for i in range(12)], "x", 0.03)
    result = daemon.result(daemon.submit({"type": "train", "system": DECAY, "dataset": log, "start": start,
                                          "model": {"kind": "neural", "hidden": [2], "residual": True}}))
    assert (max(abs(found["x"] - 1) for found in result["starts"]) < 1e-3) == (start == "auto")


def test_known_noise_weighs_the_channels(daemon):
    """Two sensors disagree about a constant rate, so the fit is their weighted mean."""
    system = {**DECAY, "states": [{"name": "x", "initial": 0}], "dynamics": {"x": "k"}, "outputs": {"a": "x", "b": "x"}}
    log = {"t": list(range(6)), "a": [1.0 * t for t in range(6)], "b": [1.1 * t for t in range(6)]}
    for noise, rate in (({"a": 3, "b": 3}, 1.05), ({"a": 1, "b": 2}, 1.02)):
        assert fit(daemon, system, log, "k", noise=noise, start="initial")["parameters"]["k"] == approx(rate, rel=1e-5)
    assert fit(daemon, system, log, "k", noise={"b": 1e-4}, start="initial")["parameters"]["k"] == approx(1.1, rel=1e-4)


def test_parameters_per_trajectory(daemon):
    draw = random.Random(1)
    stiffness = [2 * math.exp(draw.gauss(0, 0.3)) for _ in range(41)]
    log = spring_log(*(spring(k=k) for k in stiffness), seed=1)
    result = fit(daemon, SPRING, log, {"k": {"per_trajectory": True}, "c": {}})
    found, errors = result["parameters"]["k"], result["standard_errors"]["k"]
    assert 0.7 < statistics.pstdev((a - b) / error for a, b, error in zip(found, stiffness, errors, strict=True)) < 1.3
    assert result["parameters"]["c"] == approx(0.4, rel=0.01) and set(result["starts"][0]) == {"x", "v"}
    assert stored(daemon, result) == {"c": result["parameters"]["c"], "k": statistics.median(found)}


def test_a_start_may_depend_on_a_parameter_per_trajectory(daemon):
    system = {**DECAY, "states": [{"name": "x", "initial": "1/V"}], "parameters": {"k": 1, "V": 1}}
    log = log_of([lambda t, v=v: math.exp(-0.5 * t) / v for v in (0.5, 2)], range(6), "x", 0)
    result = fit(daemon, system, log, {"V": {"per_trajectory": True, "min": 0.01, "max": 1000}, "k": {}})
    assert result["parameters"] == {"k": approx(0.5, rel=1e-4), "V": approx([0.5, 2], rel=1e-4)}


def test_a_chaotic_trajectory_has_one_value_in_all_its_windows(daemon):
    system = {"name": "logistic", "time": "discrete", "states": [{"name": "x"}], "controls": [],
              "parameters": {"r": 3.7}, "dynamics": {"x": "r*x*(1 - x)"}}

    def orbit(r):
        values = [0.3]
        for _ in range(99):
            values.append(r * values[-1] * (1 - values[-1]))
        return values.__getitem__

    log = log_of([orbit(3.8), orbit(3.95)], range(100), "x", 0.001)
    result = fit(daemon, system, log, {"r": {"per_trajectory": True}})
    assert result["window"] < 100 and result["parameters"]["r"] == approx([3.8, 3.95], rel=1e-3)


@pytest.mark.parametrize("bounds", [{"min": 0}, {"min": 1e-5, "max": 1e5}])
def test_rates_are_found_decades_from_their_guesses(daemon, bounds):
    log = log_of([blood(5e-4)], [0.5 * i for i in range(24)], "blood", 1)
    guesses = {"ka": 300, "ke": 1e-3, "V": 1}
    found = fit(daemon, DOSE, log, {name: {"guess": guess, **bounds} for name, guess in guesses.items()})["parameters"]
    assert sorted([found["ka"], found["ke"]]) == approx([0.2, 1.5], rel=0.01)  # either may be the faster


def test_an_optimum_at_zero_is_reached(daemon):
    log = log_of([lambda t: (1 - math.exp(-1.5 * t)) * (2 + 0.002 * t)], range(12), "blood", 0.001)
    result = fit(daemon, DOSE, log, POSITIVE, start="initial")
    assert result["parameters"]["ke"] == 0 and result["status"] == "converged"


def test_a_parameter_without_effect_is_not_stored(daemon):
    system = {**SPRING, "parameters": {**SPRING["parameters"], "goal": 1, "stop": 0.1},
              "dynamics": {"x": "v", "v": "min(u, stop) - k*x - c*v"}, "running_cost": "(x - goal)^2"}
    result = fit(daemon, system, spring_log(spring()), {"k": {}, "goal": {}, "c": {}, "stop": {"guess": 5}})
    assert result["without_effect"] == ["goal"] and result["unidentifiable"] == ["goal", "stop"]
    assert set(stored(daemon, result)) == {"k", "c", "stop"}  # the system's own stop would act
    assert result["parameters"]["goal"] == 1
    assert stored(daemon, fit(daemon, system, spring_log(spring()), "goal")) == {}


@pytest.mark.parametrize("fields, words, pointer", [
    ({"noise": {"v": 1}}, "measured name", "/noise/v"),
    ({"noise": {"x": 0}}, "0", "/noise/x"),
    ({"start": "fixed"}, "initial", "/start"),
    ({"system": {**SPRING, "dynamics": {"x": "v", "v": "delay(u, k) - x"}}}, "delay()", "/model/fit/k/per_trajectory"),
    ({"model": {"kind": "linear"}, "start": "initial"}, "black box", "/start"),
    ({"method": "end_to_end"}, "one plant", "/method"),
])
def test_refusals(daemon, fields, words, pointer):
    body = {**request(SPRING, spring_log(spring()), {"k": {"per_trajectory": True}}), **fields}
    daemon.request("POST", "/v1/jobs", body).assert_problem(422, words, pointer)
