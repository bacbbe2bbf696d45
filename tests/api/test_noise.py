"""Fits under process and coloured noise, their reports, and `poor_fit`."""
import numpy as np
import pytest
from pytest import approx

SPRING = {"states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0}], "controls": [{"name": "u"}],
          "parameters": {"k": 1, "c": 1}, "dynamics": {"x": "v", "v": "u - k*x - c*v"}, "horizon": 10}
STEP = 0.1


def spring_log(seed, k=2.0, process=0.0, colour=0.0, noise=0.02, gains=(0, 0), rows=300):
    """Of x alone, with c = 0.5. The gains feed the measurement and its rate back."""
    draw = np.random.default_rng(seed)
    rates = np.array([[0, 1, 0], [-k, -0.5, 1], [0, 0, 0]]) * STEP / 2
    half = np.eye(3) + rates + rates @ rates / 2 + rates @ rates @ rates / 6
    state, error, last = np.zeros(3), 0.0, 0.0
    log = {"t": [STEP * row for row in range(rows)], "x": [], "u": []}
    for target in np.repeat(draw.uniform(-1, 1, rows // 10), 10):
        error = colour * error + np.sqrt(1 - colour ** 2) * draw.normal(0, noise)
        seen = state[0] + error
        state[2], last = target - gains[0] * seen - gains[1] * (seen - last) / STEP, seen
        log["x"].append(seen)
        log["u"].append(state[2])
        for kick in draw.normal(0, process * np.sqrt(STEP / 2), 2):
            state = half @ state + [0, kick, 0]
    return log


def fit(daemon, log, system=SPRING, names=None, **fields):
    model = {"kind": "parametric", "fit": names or {"k": {}, "c": {}}}
    return daemon.result(daemon.submit({"type": "train", "system": system, "dataset": log, "model": model, **fields}))


def assert_holds_truth(result, k=2):
    for name, truth in (("k", k), ("c", 0.5)):
        assert abs(result["parameters"][name] - truth) < 3 * result["standard_errors"][name], name


def test_white_noise_keeps_the_plain_fit_and_has_a_report(daemon):
    result = fit(daemon, spring_log(0))
    assert (result["status"], result["likelihood"]) == ("converged", "output_error") and "reason" not in result
    assert result["noise"] == {"measurement": {"x": approx(0.02, rel=0.15)}, "process": {}, "coloured": {}}
    assert result["fit_percent"]["x"] == approx(100 * (1 - result["rmse"]["x"] / np.std(spring_log(0)["x"])))
    covariance = result["covariance"]
    errors = dict(zip(covariance["names"], np.sqrt(np.diag(covariance["matrix"]))))
    assert errors == approx(result["standard_errors"])
    report = result["report"]
    assert "look like noise" in report["verdict"] and report["feedback"] == []
    assert report["fit_percent_by_record"] == {"x": [approx(result["fit_percent"]["x"])]}
    assert report["steps_ahead"]["steps"] == [1, 2, 4, 8, 16, 32, 64]
    assert report["steps_ahead"]["rmse"]["x"] == approx([0.02] * 7, rel=0.4)


@pytest.mark.parametrize("noise", [{"colour": 0.9}, {"process": 0.05}])
def test_intervals_hold_the_truth_without_padding(daemon, noise):
    fits = [fit(daemon, spring_log(seed, **noise)) for seed in range(8)]
    scores = [(found["parameters"]["k"] - 2) / found["standard_errors"]["k"] for found in fits]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.6


def test_the_levels_of_noise_are_found_and_stored(daemon):
    result = fit(daemon, spring_log(2, process=0.1, rows=1000))
    assert result["likelihood"] == "innovations" and "look like noise" in result["report"]["verdict"]
    assert result["noise"]["process"]["v"] == approx(0.1, rel=0.25)
    assert result["noise"]["measurement"]["x"] == approx(0.02, rel=0.15)
    assert daemon.get(f"/v1/models/{result['model']}")["noise"]["process"] == result["noise"]["process"]
    ahead = result["report"]["steps_ahead"]["rmse"]["x"]
    assert ahead[0] < 0.03 and ahead[-1] > 2 * ahead[0]
    coloured = fit(daemon, spring_log(2, colour=0.8, rows=1000))["noise"]["coloured"]["x"]
    assert coloured == approx({"deviation": 0.02, "time": -STEP / np.log(0.8)}, rel=0.35)


def test_an_unstable_plant_under_feedback_is_fitted_and_not_poor(daemon):
    log = spring_log(3, k=-3, process=0.1, noise=0.005, gains=(8, 3))
    result = fit(daemon, log, names={"k": {"guess": -1}, "c": {}})
    assert (result["status"], result["report"]["feedback"]) == ("converged", ["u"]) and result["hold"] == "zero"
    assert result["fit_percent"]["x"] is None or result["fit_percent"]["x"] < 0
    assert result["parameters"]["k"] == approx(-3, rel=0.2)
    assert_holds_truth(result, k=-3)


def test_the_filter_keeps_to_bounds(daemon):
    result = fit(daemon, spring_log(4, process=0.05), names={"k": {}, "c": {"guess": 0.3, "max": 0.45}})
    assert (result["likelihood"], result["parameters"]["c"]) == ("innovations", 0.45)


def test_weights_keep_plain_least_squares(daemon):
    assert fit(daemon, spring_log(4, process=0.05), noise={"x": 1})["likelihood"] == "output_error"


@pytest.mark.parametrize("dynamics", [{"x": "v", "v": "-u - k*x - c*v"}, {"x": "k*u", "v": "-c*v"}])
def test_process_noise_does_not_excuse_a_wrong_model(daemon, dynamics):
    result = fit(daemon, spring_log(5, process=0.05, rows=150), SPRING | {"dynamics": dynamics})
    assert result["status"] == "poor_fit" and "'x'" in result["reason"] and "'u'" in result["reason"]
    assert result["report"]["residuals"]["x"]["inputs"]["u"]["correlated"]
    assert daemon.get(f"/v1/models/{result['model']}")["kind"] == "parametric"


def test_noisy_data_is_no_poor_fit(daemon):
    result = fit(daemon, spring_log(6, noise=0.8))
    assert result["status"] == "converged" and result["fit_percent"]["x"] < 20


def test_a_prediction_has_a_report(daemon):
    first, second = spring_log(7), spring_log(8, k=1.7)
    log = {name: first[name] + second[name] for name in first} | {"trajectory": [1] * 300 + [2] * 300}
    system = SPRING | {"parameters": {"k": 2, "c": 0.5}}
    result = daemon.result(daemon.submit({"type": "predict", "system": system, "dataset": log}))
    right, wrong = result["report"]["fit_percent_by_record"]["x"]
    assert right > 90 > result["fit_percent"]["x"] > wrong
    assert result["report"]["residuals"]["x"]["own_past"]["correlated"] and "misses" in result["report"]["verdict"]


def test_values_per_trajectory_have_errors_that_allow_for_the_noise(daemon):
    truths = [1.5, 2, 2.5, 3]
    logs = [spring_log(10 + run, k=k, process=0.05, rows=150) | {"trajectory": [run] * 150}
            for run, k in enumerate(truths)]
    result = fit(daemon, {name: sum((log[name] for log in logs), []) for name in logs[0]},
                 names={"k": {"per_trajectory": True}, "c": {}})
    errors = np.array(result["standard_errors"]["k"])
    assert result["likelihood"] == "innovations" and all(0.02 < errors) and all(errors < 0.2)
    assert all(abs(np.array(result["parameters"]["k"]) - truths) < 3 * errors)
    assert abs(result["parameters"]["c"] - 0.5) < 3 * result["standard_errors"]["c"]


def test_a_black_box_that_explains_nothing_is_poor(daemon):
    log = spring_log(9)
    log["x"] = list(np.square(log["x"]))
    request = {"type": "train", "dataset": log, "controls": ["u"], "measured": ["x"],
               "model": {"kind": "linear", "order": 1}}
    result = daemon.result(daemon.submit(request))
    assert result["status"] == "poor_fit" and "misses 'x'" in result["reason"]


def test_feedback_does_not_bias_values_per_trajectory(daemon):
    truths = [-3, -2, -2.5]
    logs = [spring_log(20 + run, k=k, process=0.1, noise=0.005, gains=(8, 3), rows=100) | {"trajectory": [run] * 100}
            for run, k in enumerate(truths)]
    result = fit(daemon, {name: sum((log[name] for log in logs), []) for name in logs[0]},
                 names={"k": {"per_trajectory": True, "guess": -1}, "c": {}})
    errors = np.array(result["standard_errors"]["k"])
    assert result["status"] == "converged" and all(errors < 0.4)
    assert all(abs(np.array(result["parameters"]["k"]) - truths) < 3 * errors)


@pytest.mark.parametrize("values", [np.random.default_rng(1).normal(size=100),
                                    np.random.default_rng(2).normal(size=100).cumsum()])
def test_a_column_that_is_only_noise_is_not_explained(daemon, values):
    system = SPRING | {"states": [{"name": "x"}], "dynamics": {"x": "k*u - c*x"}}
    assert fit(daemon, spring_log(0, rows=100) | {"x": list(values)}, system)["status"] == "poor_fit"


def test_a_plant_that_only_disturbances_move_is_no_poor_fit(daemon):
    result = fit(daemon, {name: values for name, values in spring_log(1, process=5).items() if name != "u"},
                 SPRING | {"controls": [], "dynamics": {"x": "v", "v": "-k*x - c*v"}})
    assert result["status"] == "converged"
    assert_holds_truth(result)


def test_a_disturbance_soon_after_a_start_does_not_contradict_it(daemon):
    assert fit(daemon, spring_log(2, process=0.3, noise=0.005, rows=100))["contradicted_starts"] == []


def test_a_short_log_keeps_least_squares_but_its_errors_allow_for_noise(daemon):
    log = {name: values[::10] for name, values in spring_log(3, process=0.1).items()}
    result = fit(daemon, log)
    assert result["likelihood"] == "output_error"
    assert_holds_truth(result)


@pytest.mark.parametrize("process", [0, 0.1])
def test_intervals_hold_the_truth_on_twelve_rows(daemon, process):
    logs = [spring_log(seed, process=process, rows=120) for seed in range(12)]
    fits = [fit(daemon, {name: values[::10] for name, values in log.items()}) for log in logs]
    scores = np.array([(found["parameters"][name] - truth) / found["standard_errors"][name]
                       for found in fits for name, truth in (("k", 2), ("c", 0.5))])
    assert np.sum(np.abs(scores) < 1.96) >= 21 and 0.6 < np.sqrt(np.mean(scores ** 2)) < 1.4


def test_chaos_is_no_poor_fit(daemon):
    draw, x, seen = np.random.default_rng(0), 0.3, []
    for _ in range(60):
        seen.append(x + draw.normal(0, 0.002))
        x = 3.9 * x * (1 - x)
    system = {"states": [{"name": "x"}], "parameters": {"r": 3.5}, "dynamics": {"x": "r*x*(1 - x)"},
              "time": "discrete", "horizon": 10}
    result = fit(daemon, {"x": seen}, system, {"r": {}})
    assert "reason" not in result and result["fit_percent"]["x"] < 30
    assert result["parameters"]["r"] == approx(3.9, abs=0.01)


def test_a_regulator_is_not_taken_for_a_ramp(daemon):
    draw, x, log = np.random.default_rng(0), 0.0, {"t": list(STEP * np.arange(300)), "x": [], "u": []}
    for target in np.repeat(draw.uniform(-0.2, 0.2, 30), 10):
        log["x"].append(x + draw.normal(0, 0.02))
        log["u"].append(target - 2 * log["x"][-1])
        x = 0.9 * x + 0.2 * log["u"][-1] + draw.normal(0, 0.08)
    result = fit(daemon, log, SPRING | {"states": [{"name": "x"}], "dynamics": {"x": "k*u - c*x"}})
    assert (result["hold"], result["report"]["feedback"]) == ("zero", ["u"])
    assert result["parameters"]["k"] == approx(2.1, abs=3 * result["standard_errors"]["k"])
