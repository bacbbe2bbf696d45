"""Networks that start from a linear model: for bare logs, and for systems with hidden states."""
import math
import random

import numpy
import pytest
from pytest import approx

SMALL = {"kind": "neural", "order": 1, "hidden": [4]}


def job(daemon, type, **request):
    return daemon.result(daemon.submit({"type": type, **request}))


def train(daemon, log, **request):
    return job(daemon, "train", **{"dataset": log, "controls": ["u"], "measured": ["y"], "model": SMALL} | request)


def lag_log(seed, rows=120, bend=math.tanh, late=0, noise=0.005, size=2):
    """A lag whose input and output are both bent."""
    draw, x, u, y = random.Random(seed), 0.0, [], []
    for k in range(rows):
        u.append(draw.uniform(-size, size) if k % 4 == 0 else u[-1])
        y.append(bend(1.5 * x) + draw.gauss(0, noise))
        x += (1 - math.exp(-0.4)) * (bend(u[max(k - late, 0)]) - x)
    return {"t": [0.5 * k for k in range(rows)], "u": u, "y": y}


def error_on(daemon, result, log):
    return job(daemon, "predict", system=result["system"], model=result["model"], dataset=log, warmup=10)["rmse"]["y"]


@pytest.fixture(scope="module")
def chosen(daemon):
    return train(daemon, lag_log(0, late=2))


def test_a_network_beats_its_baseline_on_other_data(daemon, chosen):
    linear = train(daemon, lag_log(0, late=2), model={"kind": "linear", "order": 1})
    selection = chosen["selection"]
    assert (selection["kept"], selection["order"], selection["hidden"]) == ("network", 1, [4])
    assert selection["held_back_ratio"] < 0.5 and selection["members"] >= 3 and chosen["held_back_rows"] == 24
    assert chosen["baseline"] == approx(linear["fit_percent"]) and chosen["status"] == "early_stop"
    assert error_on(daemon, chosen, lag_log(1, late=2)) < 0.2 * error_on(daemon, linear, lag_log(1, late=2))


def test_it_stays_bounded_far_outside_its_data(daemon, chosen):
    assert error_on(daemon, chosen, lag_log(1, rows=1000, size=20)) < 20


def test_it_can_be_continued(daemon, chosen):
    continued = job(daemon, "train", dataset=lag_log(2, late=2), model={"kind": "neural"}, start_from=chosen["model"])
    assert continued["rmse"]["y"] < 0.01 and "selection" not in continued


def test_a_linear_plant_keeps_the_baseline(daemon):
    result = train(daemon, lag_log(0, bend=float, noise=0.05))
    assert result["selection"]["kept"] == "linear"
    assert result["fit_percent"] == approx(result["baseline"], abs=0.1)


@pytest.mark.parametrize("options", [{}, {"model": SMALL | {"hidden": [3, 3], "activation": "silu"}},
                                     {"optimizer": "adam", "updates": 500, "window": 8}])
def test_options_with_nothing_held_back(daemon, options):
    first, second = (train(daemon, lag_log(0), validation=0, seed=3, **options) for _ in range(2))
    assert first["rmse"] == second["rmse"] and first["held_back_rows"] == 0
    assert 100 - first["fit_percent"]["y"] < 0.7 * (100 - first["baseline"]["y"])
    assert first["optimizer"] == options.get("optimizer", "levenberg_marquardt")


def test_a_log_without_times_gives_a_discrete_network(daemon):
    log, other = ({name: lag_log(seed)[name] for name in "uy"} for seed in (0, 1))
    result = train(daemon, log, validation=0)
    assert result["system"]["time"] == "discrete" and error_on(daemon, result, other) < 0.03


def test_a_hidden_state_keeps_to_its_bounds(daemon):
    draw, x, log = random.Random(0), [1.0, 1.0], {"t": [], "u": [], "y": []}
    for k in range(150):
        u = draw.uniform(0.3, 2) if k % 6 == 0 else log["u"][-1]
        for name, value in zip(log, (0.5 * k, u, x[1] + draw.gauss(0, 0.003))):
            log[name].append(value)
        for _ in range(10):
            x = [x[0] + 0.05 * (u - math.sqrt(x[0])), x[1] + 0.05 * (math.sqrt(x[0]) - math.sqrt(x[1]))]
    system = {"states": [{"name": "upper", "guess": 5, "min": 0}, {"name": "y"}], "controls": [{"name": "u"}],
              "horizon": 10}
    result = job(daemon, "train", system=system, dataset=log, model={"kind": "neural", "hidden": [4]}, validation=0)
    assert 100 - result["fit_percent"]["y"] < 0.3 * (100 - result["baseline"]["y"])
    run = job(daemon, "predict", system=system, model=result["model"], dataset=log)
    assert min(run["trajectories"][0]["states"]["upper"]) > 0 and run["rmse"]["y"] < 0.02


def servo_log(seed, push, friction=1):
    """A mass with Coulomb friction, whose controller moves it to and fro along one path."""
    draw, x, v, log = random.Random(seed), 0.0, 0.0, {"t": [], "u": [], "y": []}
    for k in range(600):
        u = 30 * (2 * abs(k % 200 / 100 - 1) - 2 - x) - 8 * v + push * (k // 15 % 2)
        for name, value in zip(log, (0.02 * k, u, x + draw.gauss(0, 1e-4))):
            log[name].append(value)
        for _ in range(4):
            v += 0.005 * (u - 2 * v - friction * math.tanh(v / 0.1)) + draw.gauss(0, 1e-4)
            x += 0.005 * v
    return log


def test_a_servo_is_learned_and_not_its_controller(daemon):
    result = train(daemon, servo_log(0, 0), model=SMALL | {"order": 2}, validation=0, hold="zero")
    assert result["window"] < 600 and error_on(daemon, result, servo_log(1, 3)) < 0.03


def test_a_servo_whose_friction_hides_its_integrator_is_one_all_the_same(daemon):
    log = servo_log(0, 0, friction=4)
    linear = daemon.call("GET", f"/v1/models/{train(daemon, log, model={'kind': 'linear', 'order': 2})['model']}")
    assert 0.5 < -max(numpy.linalg.eigvals(linear["A"]).real) * log["t"][-1]
    result = train(daemon, log, model=SMALL | {"order": 2}, validation=0, hold="zero")
    assert result["window"] < 600 and error_on(daemon, result, servo_log(1, 3, friction=4)) < 0.01


def heater_log(seed):
    """Its time constant is most of the log, and its power goes as the square of the input."""
    draw, element, sensor, log = random.Random(seed), 0.0, 0.0, {"t": [], "u": [], "y": []}
    for k in range(300):
        u = draw.random() if k % 15 == 0 else log["u"][-1]
        for name, value in zip(log, (k, u, sensor + draw.gauss(0, 5e-4))):
            log[name].append(value)
        for _ in range(4):
            element += (u * u - element) / 1000
            sensor += (element - sensor) / 12
    return log


def test_a_slow_plant_in_a_step_test_is_no_servo(daemon):
    result = train(daemon, heater_log(0), model=SMALL | {"order": 2}, validation=0, hold="zero")
    assert result["window"] == 300 and error_on(daemon, result, heater_log(1)) < 0.003
