"""Training with no system: the names, the system that comes back, and what the model keeps."""
import math
import random

import pytest
from pytest import approx

from samples import TANK, Json, tank_log

LINEAR = {"kind": "linear", "order": 1}


def lag_log(rows: int = 160, late: int = 0, through: float = 0) -> Json:
    """A lag of 4 with a gain of 2, in rows 0.5 apart."""
    draw, x, u, y = random.Random(1), 0.0, [], []
    for k in range(rows):
        u.append(draw.choice([1, 2, 3]) if k % 8 == 0 else u[-1])
        acting = u[max(k - late, 0)]
        y.append(10 + x + through * acting + draw.gauss(0, 0.01))
        x += (1 - math.exp(-0.5 / 4)) * (2 * acting - x)
    return {"t": [0.5 * k for k in range(rows)], "u": u, "y": y}


def job(daemon, type, **request):
    return daemon.result(daemon.submit({"type": type, **request}))


def train(daemon, log, **request):
    return job(daemon, "train", **{"dataset": log, "controls": ["u"], "measured": ["y"], "model": LINEAR} | request)


@pytest.mark.parametrize("late, through", [(0, 0), (4, 0), (0, 0.7)])
def test_from_a_log_to_a_controller_with_no_offset(daemon, late, through):
    result = train(daemon, lag_log(late=late, through=through))
    model, system = daemon.get(f"/v1/models/{result['model']}"), result["system"]
    (a,), (b,), (c,), (d,) = (model[name][0] for name in "ABCD")
    assert [a, -c * b / a, d] == approx([-0.25, 2, through], abs=0.02)
    assert model.get("dead_times", {}).get("u", 0) == approx(0.5 * late, abs=0.05)
    assert model["noise"]["measurement"]["y"] == approx(0.01, 0.3)
    assert (system["controls"][0]["min"], system["controls"][0]["max"]) == (1, 3)
    assert system["horizon"] == approx(12 + 0.5 * late, abs=1.1)

    plant = {"states": [{"name": "x", "initial": 3}], "controls": [{"name": "u"}], "horizon": 1,
             "dynamics": {"x": f"(2.4*delay(u, {0.5 * late}) - x)/5"}, "outputs": {"y": f"9.5 + x + {through}*u"}}
    controller = {"system": system | {"running_cost": "(y - 15)^2"}, "model": result["model"], "steps": 24,
                  "horizon": 12}
    controller["system"]["controls"][0]["move_penalty"] = 1
    loop = job(daemon, "closed_loop", controller=controller, plant={"system": plant, "measured": ["y"]}, duration=60)
    assert loop["outputs"]["y"][-1] == approx(15, abs=0.005)


@pytest.mark.parametrize("headers, names", [
    (("Time (s)", "Power %", "Temp (°C)"), ("Power", "Temp_C")),
    (("time", "x1", "t"), ("x1", "t_1")),
    (("t", "sin", "T"), ("sin_1", "T")),
    (("timestamp", "2 kW", "%"), ("u2_kW", "y")),
    (("t", "débit (m³/h)", "温度"), ("débit_m_h", "温度")),
    (("t", "a b", "a_b"), ("a_b_1", "a_b")),
])
def test_any_header_serves_in_training_and_in_predictions(daemon, headers, names):
    log = dict(zip(headers, lag_log().values())) | {"X1": [0] * 160, "x_2": [0] * 160}
    result = train(daemon, log, controls=[headers[1]], measured=[headers[2]])
    system = result["system"]
    assert (system["controls"][0]["name"], *system["outputs"]) == names and "time" not in system
    assert result["ignored_columns"] == ["X1", "x_2"]
    found = job(daemon, "predict", system=system, model=result["model"], dataset=log, warmup=10)
    assert found["rmse"] == {names[1]: approx(0.01, 0.3)}


def test_columns_chooses_the_names(daemon):
    log = dict(zip(("clock", "Power %", "Temp"), lag_log().values()))
    columns = {"t": "clock", "heat": "Power %", "block": "Temp"}
    result = train(daemon, log, controls=["Power %"], measured=["block"], columns=columns)
    assert result["columns"] == columns and list(result["rmse"]) == ["block"]


def test_dates_are_the_time_under_any_header(daemon):
    log = lag_log()
    log["When"] = [f"2024-01-01T00:{k // 60:02}:{k % 60:02}" for k, _ in enumerate(log.pop("t"))]
    result = train(daemon, log)
    assert result["columns"] == {"t": "When"}
    assert daemon.get(f"/v1/models/{result['model']}")["A"] == [[approx(-1 / 8, 0.02)]]


def test_a_log_without_times_counts_rows(daemon):
    log = {name: values for name, values in lag_log().items() if name != "t"}
    result = train(daemon, log)
    assert result["system"]["time"] == "discrete" and "no time column" in result["warnings"][0]
    assert daemon.get(f"/v1/models/{result['model']}")["A"] == [[approx(math.exp(-0.125), 0.002)]]
    used = {"system": result["system"] | {"running_cost": "(y - 15)^2"}, "model": result["model"]}
    assert job(daemon, "predict", dataset=log, warmup=10, **used)["rmse"]["y"] < 0.015
    assert daemon.post("/v1/plan", used)["controls"]["u"][-3] == approx(2.5, 0.01)


def test_an_input_is_given_and_not_chosen(daemon):
    result = train(daemon, log := lag_log(), controls=[], inputs=["u"])
    assert result["system"]["inputs"] == {"u": approx(sum(log["u"]) / 160)}
    run = daemon.post("/v1/simulate", {"system": result["system"], "model": result["model"], "inputs": {"u": 3},
                                       "horizon": 50})
    assert run["outputs"]["y"][-1] == approx(16, abs=0.03)


def test_a_system_whose_plans_would_refuse_a_dead_time_gets_none(daemon):
    system = {"states": [{"name": "y", "initial": 13, "final": 15}], "controls": [{"name": "u", "min": 1, "max": 3}],
              "running_cost": "1", "horizon": {"min": 0.1, "max": 50}}
    model = job(daemon, "train", system=system, dataset=lag_log(late=1), model={"kind": "linear"})["model"]
    assert daemon.post("/v1/plan", {"system": system, "model": model, "steps": 10})["status"] == "optimal"


def test_training_goes_on_from_such_a_model(daemon):
    log = dict(zip(("Time (s)", "Power %", "Temp"), lag_log(late=4).values()))
    first = train(daemon, log, controls=["Power %"], measured=["Temp"])
    for system in ({}, {"system": first["system"]}):
        again = job(daemon, "train", dataset=log, model={"kind": "linear"}, start_from=first["model"], **system)
        assert again["rmse"] == approx(first["rmse"], 0.05)
        used = {"system": first["system"], "model": again["model"], "dataset": log, "warmup": 10}
        assert job(daemon, "predict", **used)["rmse"]["Temp"] < 0.015


def test_a_network_from_a_log_trains_on_and_keeps_plans_to_its_data(daemon):
    first = train(daemon, log := lag_log(late=4), model={"kind": "neural", "order": 1, "hidden": [2]})
    again = job(daemon, "train", dataset=log, model={"kind": "neural"}, start_from=first["model"])
    assert again["rmse"]["y"] < 0.012
    assert daemon.get(f"/v1/models/{again['model']}")["dead_times"] == {"u": approx(2, abs=0.05)}
    system = again["system"] | {"controls": [{"name": "u"}], "running_cost": "(y - 99)^2"}
    plan = daemon.post("/v1/plan", {"system": system, "model": again["model"], "steps": 10})
    assert "u" in plan["limited_by_data"] and max(plan["controls"]["u"]) == approx(3.5, 1e-4)


@pytest.mark.parametrize("changes, words, pointer", [
    ({"measured": None}, "list the columns", "/measured"),
    ({"measured": None, "controls": None}, "give a system, or name", "/system"),
    ({"measured": ["yy"]}, "unknown column 'yy'", "/measured/0"),
    ({"dataset": lag_log() | {"y": [None] * 160}}, "'y' has no values", "/measured/0"),
    ({"inputs": ["u"]}, "listed twice", "/inputs/0"),
    ({"system": TANK}, "for a log without a system", "/controls"),
    ({"model": {"kind": "parametric", "fit": {}}}, "a log alone serves only", "/system"),
    ({"method": "end_to_end"}, "a log alone serves only", "/system"),
    ({"system": TANK, "controls": None, "measured": None, "model": LINEAR | {"order": 3}}, "keeps them",
     "/model/order"),
])
def test_what_is_wrong_is_named(daemon, changes, words, pointer):
    request = {"type": "train", "dataset": lag_log(), "controls": ["u"], "measured": ["y"], "model": LINEAR}
    daemon.request("POST", "/v1/jobs", request | changes).assert_problem(422, words, pointer)


def test_a_model_keeps_its_fit_its_data_and_its_job(daemon):
    data = daemon.upload(tank_log(0.2))
    path = daemon.submit({"type": "train", "system": TANK, "dataset": [data],
                          "model": {"kind": "parametric", "fit": {"leak": {}}}})
    result = daemon.result(path)
    model = daemon.get(f"/v1/models/{result['model']}")
    assert (model["datasets"], model["job"]) == ([data], path.split("/")[-1])
    for field in ("status", "fit_percent", "rmse", "standard_errors"):
        assert model["fit"][field] == result[field]
    listed = next(item for item in daemon.get("/v1/models")["items"] if item["id"] == result["model"])
    assert listed["job"] == model["job"] and listed["parameters"] == model["parameters"]
    assert listed["fit"]["rmse"] == result["rmse"] and "standard_errors" not in listed["fit"]
    assert daemon.post("/v1/models", model)["fit"] == model["fit"]


def test_values_whose_squares_overflow_are_named_as_the_cause(daemon):
    log = {"u": [1e160 if k == 26 else k // 3 % 2 for k in range(30)], "y": [k * k % 7 for k in range(30)]}
    job = daemon.post("/v1/jobs?wait=30", {"type": "train", "dataset": log, "controls": ["u"], "measured": ["y"],
                                           "model": {"kind": "neural", "order": 1, "hidden": [2]}})
    assert job["state"] == "failed" and "squares overflow" in job["error"] and not job.get("pointer")
