"""Logs as they come: outliers, sittings, smooth inputs and misspelt columns."""
import math
import random

import pytest
from pytest import approx

LAG = {"states": [{"name": "y"}], "controls": [{"name": "u"}], "parameters": {"gain": 1, "tau": 1},
       "dynamics": {"y": "(gain*u - y)/tau"}, "horizon": 1}
TRUTH = {"gain": 2, "tau": 0.5}
LINEAR = {"controls": ["u"], "measured": ["y"], "model": {"kind": "linear"}}


def job(daemon, kind, **request):
    return daemon.result(daemon.submit({"type": kind, **request}))


def fit(daemon, data, system=LAG, names="gain tau", **fields):
    return job(daemon, "train", system=system, dataset=data, **fields,
               model={"kind": "parametric", "fit": {name: {} for name in names.split()}})


def response(times, u, ramps=False, tau=0.5, y=0):
    """The lag's, exactly."""
    found = [y]
    for start, end, now, later in zip(times, times[1:], u, u[1:]):
        slope = (later - now) / (end - start) if ramps else 0
        y = 2 * (now + slope * (end - start - tau)) + (y - 2 * (now - slope * tau)) * math.exp((start - end) / tau)
        found.append(y)
    return found


def noisy(values, noise=0.01, seed=0):
    draw = random.Random(seed)
    return [value + draw.gauss(0, noise) for value in values]


def steps(rows, held=10, seed=0):
    draw = random.Random(seed)
    levels = [draw.uniform(-1, 1) for _ in range(rows)]
    return [levels[row // held] for row in range(rows)]


def waves(times):
    return [math.sin(t) + 0.5 * math.sin(2.3 * t + 1) + 0.3 * math.sin(0.37 * t) for t in times]


def clock(rows=200, interval=0.1, start=0):
    return [start + interval * row for row in range(rows)]


def log(times=None, u=None, noise=0.01, seed=0, **plant):
    times = times or clock()
    u = u or steps(len(times), seed=seed)
    return {"t": times, "u": u, "y": noisy(response(times, u, **plant), noise, seed)}


def spoilt(data, cells):
    return data | {"y": [cells.get(row + 1, value) for row, value in enumerate(data["y"])]}


@pytest.mark.parametrize("cells", [
    {101: -999}, {1: -999}, {200: 1e30}, {50: -999, 51: -999, 52: -999, 120: 85}, {60: 40, 61: -70, 62: 55},
    dict.fromkeys(range(80, 115), -999), dict.fromkeys([1, 2, 3, 30, 32, 34, 36, 38, 40, 199, 200], -999),
    dict.fromkeys(random.Random(1).sample(range(1, 201), 20), 9999)])
def test_gross_outliers_are_listed_and_spoil_nothing(daemon, cells):
    found = fit(daemon, spoilt(log(noise=0 if len(cells) % 2 == 0 else 0.01), cells))
    assert found["outliers"] == sorted(cells)
    assert found["parameters"] == approx(TRUTH, rel=0.01)
    assert found["rmse"]["y"] < 0.012


def test_a_spike_within_the_signal_shows_in_the_errors(daemon):
    data = log()
    assert fit(daemon, spoilt(data, {75: data["y"][74] + 0.2}))["outliers"] == [75]


def test_a_row_that_is_spoilt_throughout_is_no_pulse(daemon):
    data = spoilt(log(), {78: -999})
    data["u"][77] = -999
    found = fit(daemon, data)
    assert found["outliers"] == [78] and found["parameters"] == approx(TRUTH, rel=0.01)


def test_the_errors_show_wild_first_and_last_values(daemon):
    assert fit(daemon, spoilt(log(), {1: 3, 200: -4}))["outliers"] == [1, 200]


@pytest.mark.parametrize("code", [-999, 1e30])
def test_a_code_is_known_among_a_few_values(daemon, code):
    found = fit(daemon, spoilt(log(clock(7, 0.3), u=[1] * 7), {4: code}))
    assert found["outliers"] == [4] and found["parameters"] == approx(TRUTH, rel=0.05)


def test_outliers_are_counted_as_the_rows_were_given(daemon):
    one, other = log(), log(seed=1)
    mixed = {name: [value for pair in zip(one[name], other[name]) for value in pair] for name in one}
    mixed["trajectory"] = [7, 3] * 200
    assert fit(daemon, [spoilt(mixed, {10: -999, 21: -999}), spoilt(one, {5: -999})])["outliers"] == [10, 21, 405]


def pulses(every, tau):
    return log(u=[5 * (row % every == 20) for row in range(200)], tau=tau)


@pytest.mark.parametrize("data", [
    log(), log(noise=0), pulses(50, 0.5), pulses(50, 0.02), pulses(200, 0.02), log(u=steps(200, 40), tau=0.02),
    log(u=[0] * 200, tau=0.04, y=5), log(u=steps(200, 1)),
    (quiet := log(u=steps(200, 100), noise=0.02)) | {"y": [round(y, 1) for y in quiet["y"]]}])
@pytest.mark.parametrize("dynamics", ["(gain*u - y)/tau", "gain*u^2 - y/3"])
def test_real_transients_and_wrong_models_lose_no_rows(daemon, data, dynamics):
    assert fit(daemon, data, LAG | {"dynamics": {"y": dynamics}})["outliers"] == []


@pytest.mark.parametrize("row", [0, 54])
def test_a_spike_in_a_control_is_left_out_unless_it_acted(daemon, row):
    u = steps(200)
    u[row] = -999
    found = fit(daemon, log() | {"u": u})
    assert found["outliers"] == [row + 1] and found["parameters"] == approx(TRUTH, rel=0.01)
    assert fit(daemon, log(u=u))["outliers"] == []


def test_peaks_that_the_rows_barely_resolve_are_no_outliers(daemon):
    times = clock(300, 1)
    peaks = [sum(10 * math.exp(-((t - at) / 0.7) ** 2) for at in (40.1, 97.3, 160, 231.5)) for t in times]
    assert fit(daemon, {"t": times, "u": [0] * 300, "y": noisy(peaks)}, names="tau")["outliers"] == []


def test_a_declared_start_is_no_outlier_however_soon_it_is_left(daemon):
    system = LAG | {"states": [{"name": "y", "initial": 5}]}
    assert fit(daemon, log(u=[0] * 200, tau=0.02, y=5), system, "tau")["outliers"] == []


def test_a_prediction_leaves_outliers_out_of_its_start_and_its_error(daemon):
    found = job(daemon, "predict", system=LAG | {"parameters": TRUTH}, dataset=spoilt(log(), {1: -999, 90: -999}))
    assert found["outliers"] == [1, 90] and found["rmse"]["y"] < 0.012


def two_parts(gap, restart):
    times = clock(100) + clock(100, start=10 + gap)
    data = log(times)
    return data | {"y": data["y"][:100] + noisy(response(times[100:], data["u"][100:], y=3))} if restart else data


@pytest.mark.parametrize("gap, restart, split",
                         [(50, True, True), (50, False, False), (1e9, False, True), (1e9, True, True)])
def test_two_sittings_are_told_from_a_pause(daemon, gap, restart, split):
    found = fit(daemon, two_parts(gap, restart))
    assert found["gaps"] == [{"row": 101, "duration": approx(gap + 0.1), "kind": "sitting" if restart else "pause",
                              "split": split}]
    assert found["parameters"] == approx(TRUTH, rel=0.01) and found["rmse"]["y"] < 0.012


def test_a_pause_and_a_sitting_in_one_file(daemon):
    data, later = two_parts(50, False), log(clock(100, start=200), y=3)
    found = fit(daemon, {name: data[name] + later[name] for name in data})
    assert [(gap["row"], gap["kind"], gap["split"]) for gap in found["gaps"]] == [
        (101, "pause", False), (201, "sitting", True)]


def test_a_prediction_starts_afresh_in_another_sitting(daemon):
    data, later = two_parts(50, False), log(clock(100, start=200), y=3)
    data = {name: data[name] + later[name] for name in data}
    model = {"kind": "parametric", "parameters": TRUTH, "noise": {"measurement": {"y": 0.01}},
             "uncertainty": {"names": ["tau"], "covariance": [[1e-8]]}}
    found = job(daemon, "predict", system=LAG, model=model, dataset=data, bands=True)
    assert [(gap["row"], gap["kind"], gap["split"]) for gap in found["gaps"]] == [
        (101, "pause", False), (201, "sitting", True)]
    (run,) = found["trajectories"]
    assert run["states"]["y"] == approx(data["y"], abs=0.05)
    assert found["rmse"]["y"] < 0.012 and found["coverage"]["y"] > 0.9 and found["outliers"] == []


def test_uneven_rows_have_no_gaps(daemon):
    draw = random.Random(0)
    for times in (sorted(draw.uniform(0, 20) for _ in range(200)), [0.01 * 1.2 ** row for row in range(50)]):
        assert fit(daemon, log(times))["gaps"] == []


@pytest.mark.parametrize("u", [waves(clock()), steps(200, 1), steps(200)], ids=["smooth", "rough", "stepped"])
def test_a_held_control_is_held_however_it_looks(daemon, u):
    found = fit(daemon, log(u=u))
    assert found["hold"] == "zero" and found["parameters"] == approx(TRUTH, rel=0.02)


@pytest.mark.parametrize("u", [waves(clock()), steps(200, 1)], ids=["smooth", "rough"])
def test_a_ramp_is_found_and_the_model_remembers_it(daemon, u):
    data = log(u=u, ramps=True)
    found = fit(daemon, data)
    assert found["hold"] == "linear" and found["parameters"] == approx(TRUTH, rel=0.02)
    again = job(daemon, "predict", system=LAG, model=found["model"], dataset=data)
    held = job(daemon, "predict", system=LAG, model=found["model"], dataset=data, hold="zero")
    assert (again["hold"], held["hold"]) == ("linear", "zero")
    assert again["rmse"]["y"] < 0.012 < 0.03 < held["rmse"]["y"]
    assert fit(daemon, data, hold="zero")["hold"] == "zero"


@pytest.mark.parametrize("u", [steps(200), waves(clock(start=40))], ids=["stepped", "smooth"])
def test_each_column_has_its_own_hold(daemon, u):
    times = clock()
    weather = waves([1.7 * t for t in times])
    y = [a + b for a, b in zip(response(times, u), response(times, weather, ramps=True))]
    system = LAG | {"inputs": {"weather": 0}, "dynamics": {"y": "(gain*(u + weather) - y)/tau"}}
    data = {"t": times, "u": u, "weather": weather, "y": noisy(y)}
    found = fit(daemon, data, system)
    assert found["hold"] == {"u": "zero", "weather": "linear"} and found["parameters"] == approx(TRUTH, rel=0.01)
    assert job(daemon, "predict", system=system, model=found["model"], dataset=data, warmup=20)["rmse"]["y"] < 0.012
    assert fit(daemon, data, system, hold={"weather": "linear"})["hold"] == found["hold"]


def test_a_smooth_input_with_empty_cells_is_interpolated(daemon):
    data = log(u=waves(clock(interval=0.03)), ramps=True)
    found = fit(daemon, data | {"u": [None if row % 4 else u for row, u in enumerate(data["u"])]})
    assert found["hold"] == "linear" and found["parameters"] == approx(TRUTH, rel=0.02)


def test_a_dead_time_is_fitted_through_a_ramp(daemon):
    fine = clock(800, 0.01)
    y = response(fine, waves([max(0, t - 0.73) for t in fine]), ramps=True)
    system = LAG | {"parameters": {"gain": 1, "tau": 1, "dead": 0.6},
                    "dynamics": {"y": "(gain*delay(u, dead) - y)/tau"}}
    data = {"t": fine[::10], "u": waves(fine[::10]), "y": y[::10]}
    found = fit(daemon, data, system, "gain tau dead", hold="linear")
    assert found["parameters"] == approx(TRUTH | {"dead": 0.73}, rel=0.01)
    assert job(daemon, "predict", system=system, model=found["model"], dataset=data)["rmse"]["y"] < 0.005


@pytest.mark.parametrize("model", [{"kind": "linear"}, {"kind": "neural", "hidden": [2], "order": 1}])
def test_a_black_box_takes_such_a_log_too(daemon, model):
    found = job(daemon, "train", dataset=spoilt(two_parts(1e6, True), {40: -999}),
                **LINEAR | {"model": model})
    assert found["outliers"] == [40] and [gap["kind"] for gap in found["gaps"]] == ["sitting"]
    assert found["rmse"]["y"] < 0.02


@pytest.mark.parametrize("ramps", [False, True])
def test_a_linear_model_takes_the_hold_that_needs_the_fewest_unknowns(daemon, ramps):
    data = log(u=waves(clock(interval=0.3)), ramps=ramps, noise=0.003)
    assert job(daemon, "train", dataset=data, **LINEAR)["hold"] == ("linear" if ramps else "zero")


@pytest.mark.parametrize("ramps", [False, True])
def test_a_network_of_measured_states_finds_the_hold(daemon, ramps):
    data = log(clock(interval=0.3), waves(clock(interval=0.3)), ramps=ramps)
    found = job(daemon, "train", system=LAG, dataset=data, model={"kind": "neural", "hidden": [3]})
    assert found["hold"] == ("linear" if ramps else "zero") and found["rmse"]["y"] < 0.02


def test_a_single_sine_fits_either_hold_and_is_taken_for_smooth(daemon):
    times = clock(interval=0.25)
    found = fit(daemon, {"t": times, "u": [math.sin(t) for t in times],
                         "y": [1.6 * math.sin(t) - 0.8 * math.cos(t) for t in times]})
    assert found["hold"] == "linear" and found["parameters"] == approx(TRUTH, rel=0.01)


def refusal(daemon, **fields):
    return daemon.request("POST", "/v1/jobs", {"type": "predict", "system": LAG, "dataset": log(), **fields})


@pytest.mark.parametrize("header", ["ambiant", "Ambient [C]", "ambient (deg C)", "ambient_degC", "am_bient", "ambi"])
def test_a_near_miss_for_an_input_is_refused(daemon, header):
    fields = {"system": LAG | {"inputs": {"ambient": 0}}, "dataset": log() | {header: [1] * 200}}
    refusal(daemon, **fields).assert_problem(422, f'"columns": {{"ambient": "{header}"}}', "/dataset")
    assert job(daemon, "predict", **fields, columns={"ambient": header})["rmse"]


def test_other_columns_are_only_listed(daemon):
    others = {"ambient_pressure": [1] * 200, "y_set": [1] * 200}
    assert fit(daemon, log() | others, LAG | {"inputs": {"ambient": 0}})["ignored_columns"] == list(others)


def test_a_wrong_hold_is_refused(daemon):
    refusal(daemon, hold="cubic").assert_problem(422, "choose from zero, linear, auto", "/hold")
    refusal(daemon, hold={"y": "linear"}).assert_problem(422, "neither a control nor an input", "/hold/y")
    refusal(daemon, hold={"u": "auto"}).assert_problem(422, "choose from zero, linear", "/hold/u")
