"""A training's `test`: rows that it never sees, and on which it is scored beside a linear model."""
import math
import random
import statistics

import pytest
from samples import FIT_LEAK, TANK, tank_log

LINEAR = {"type": "train", "controls": ["feed"], "measured": ["level"], "model": {"kind": "linear"}}
DRAIN = TANK | {"dynamics": {"level": "feed - leak*level^2"}}


def drain_log(rows=200, shift=0.0):
    """DRAIN with a leak of 0.5. Its sensor is off by `shift` in the last fifth."""
    draw, level, log = random.Random(1), 1.0, {"t": [], "feed": [], "level": []}
    for k in range(rows):
        feed = draw.choice([0, 0.1, 2]) if k % 10 == 0 else log["feed"][-1]
        measured = level + draw.gauss(0, 0.002) + shift * (k >= 0.8 * rows)
        for column, value in zip(log.values(), (k / 2, feed, measured)):
            column.append(value)
        for _ in range(500):
            level += 0.001 * (feed - 0.5 * level ** 2)
    return log


def train(daemon, request):
    return daemon.result(daemon.submit(request))


@pytest.mark.parametrize("asked", [FIT_LEAK | {"system": DRAIN}, LINEAR], ids=["equations", "log"])
def test_the_model_is_that_of_the_other_rows_alone(daemon, asked):
    log = drain_log(shift=0.3)
    tested = train(daemon, asked | {"dataset": log, "test": 0.2})
    plain = train(daemon, asked | {"dataset": {name: values[:160] for name, values in log.items()}})
    assert (tested["rows"], tested["test"]["rows"], tested["rmse"]) == (160, 40, plain["rmse"])
    rows, = tested["test_trajectories"]
    assert (rows["time"], rows["measured"]["level"]) == (log["t"][160:], log["level"][160:])
    for figure, run in (("fit_percent", "model"), ("baseline", "baseline")):
        rmse = math.dist(rows[run]["level"], rows["measured"]["level"]) / math.sqrt(40)
        deviation = statistics.pstdev(log["level"][160:])
        assert tested["test"][figure]["level"] == pytest.approx(100 * (1 - rmse / deviation))
    assert daemon.get("/v1/models")["items"][1]["fit"]["test"] == tested["test"]


def test_the_baseline_is_the_linear_black_box(daemon):
    data = {"dataset": drain_log(), "test": 0.2}
    fitted = train(daemon, FIT_LEAK | {"system": DRAIN} | data)["test"]
    linear = train(daemon, LINEAR | data)
    assert fitted["baseline"] == pytest.approx(linear["test"]["fit_percent"])
    assert fitted["fit_percent"]["level"] > 99 > 95 > fitted["baseline"]["level"]


def test_each_trajectory_of_each_data_set_gives_its_end(daemon):
    datasets = [daemon.upload(tank_log(0.3)), daemon.upload(tank_log(0.3))]
    result = train(daemon, FIT_LEAK | {"dataset": datasets, "test": 0.25})
    assert [rows["time"] for rows in result["test_trajectories"]] == [[k / 4 for k in range(15, 20)]] * 4
    assert result["test"]["rmse"]["level"] < 1e-4


def test_outliers_keep_their_rows_and_are_not_scored(daemon):
    log = drain_log()
    log["level"][50] = log["level"][180] = -999
    result = train(daemon, FIT_LEAK | {"system": DRAIN, "dataset": log, "test": 0.2})
    assert result["outliers"] == [51] and result["test"]["fit_percent"]["level"] > 99


def test_trajectories_that_are_measured_late_or_never_are_no_obstacle(daemon):
    datasets = [drain_log(), drain_log(), drain_log(30)]
    datasets[0]["level"][:60], datasets[2]["level"] = [None] * 60, [None] * 30
    log = {name: [value for data in datasets for value in data[name]] for name in datasets[0]}
    data = {"dataset": log | {"trajectory": [0] * 200 + [1] * 200 + [2] * 30}, "test": 0.2}
    fitted = train(daemon, FIT_LEAK | {"system": DRAIN | {"states": [{"name": "level"}]}} | data)["test"]
    assert fitted["rmse"]["level"] == pytest.approx(0.002, rel=0.2)
    assert fitted["baseline"] == pytest.approx(train(daemon, LINEAR | data)["test"]["fit_percent"])


def test_what_cannot_be_tested_is_refused(daemon):
    own_leaks = {"kind": "parametric", "fit": {"leak": {"per_trajectory": True}}}
    for changes, words, pointer in (({"dataset": drain_log(8), "test": 0.1}, "long enough", "/test"),
                                    ({"dataset": drain_log(8), "test": 0.9}, "0.5", "/test"),
                                    ({"explore": {}, "test": 0.2}, "explore", "/test"),
                                    ({"dataset": drain_log(8), "test": 0.5, "model": own_leaks}, "median", "/test"),
                                    ({"dataset": drain_log(8) | {"t": [0, 1, 2, 3, 4, 5, 6, 2]}, "test": 0.5},
                                     "goes back", "/dataset")):
        daemon.request("POST", "/v1/jobs", FIT_LEAK | changes).assert_problem(422, words, pointer)
