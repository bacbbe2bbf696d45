"""Results say what they came from, and what their limits were."""
import math

import pytest
from samples import FIT_LEAK, SLIDER, TANK, TRACKER, linear_network, tank_log

DETOUR = {"states": [{"name": "x", "initial": 0, "final": 10}, {"name": "y", "initial": 0, "final": 0, "guess": 1}],
          "controls": [{"name": "u", "min": -2, "max": 2}, {"name": "w"}], "dynamics": {"x": "u", "y": "w"},
          "constraints": ["(x - 5)^2 + y^2 >= 4"], "running_cost": "u^2 + w^2", "horizon": 10}


def margin_of(plan, limit):
    return next(entry for entry in plan["margins"] if entry["limit"] == limit)


def test_a_job_names_its_system_model_and_data(daemon):
    daemon.call("PUT", "/v1/systems/tank", TANK)
    dataset, model = daemon.upload(tank_log(0.3)), daemon.post("/v1/models", linear_network(2))["id"]
    controller = daemon.post("/v1/controllers", {"system": TRACKER, "steps": 5})["id"]
    for request, source in (
            (FIT_LEAK | {"system": "tank", "dataset": [dataset]}, {"system": "tank", "datasets": [dataset]}),
            ({"type": "plan", "system": SLIDER, "model": model}, {"system": "slider", "model": model}),
            ({"type": "closed_loop", "controller": controller}, {"controller": controller}),
            ({"type": "closed_loop", "controller": {"system": "tank", "steps": 5}}, {"system": "tank"})):
        job = daemon.submit(request)
        daemon.result(job)
        assert daemon.get(job)["source"] == daemon.get("/v1/jobs?limit=1")["items"][0]["source"] == source
        daemon.call("DELETE", job)
    batch = daemon.post("/v1/batches", {"request": {"type": "plan", "system": "tank"},
                                        "cases": [{}, {"system": "pendulum"}]})
    assert [job["source"]["system"] for job in batch["jobs"]] == ["tank", "pendulum"]
    assert daemon.query("SELECT count(*) FROM job_sources") == daemon.query("SELECT count(*) FROM jobs")


def test_a_model_records_its_system(daemon):
    daemon.call("PUT", "/v1/systems/tank", TANK)
    dataset = daemon.upload(tank_log(0.3))
    fitted = daemon.result(daemon.submit(FIT_LEAK | {"system": "tank", "dataset": dataset}))["model"]
    assert daemon.get(f"/v1/models/{fitted}")["system"] == daemon.get("/v1/models")["items"][0]["system"] == "tank"
    box = daemon.result(daemon.submit({"type": "train", "dataset": dataset, "controls": ["feed"], "measured": ["level"],
                                       "model": {"kind": "linear"}}))
    model = daemon.get(f"/v1/models/{box['model']}")
    assert model["system"] == box["system"] and daemon.post("/v1/models", model)["system"] == box["system"]


def test_margins_record_constant_bounds(daemon):
    plan = daemon.post("/v1/plan", {"system": DETOUR, "bounds": {"u": {"min": None}, "y": {"min": -7, "max": 9}}})
    sides = {entry["limit"]: (entry.get("min"), entry.get("max"), "curve" in entry) for entry in plan["margins"]
             if entry["kind"] != "final"}
    assert sides == {"u": (None, 2, False), "y": (-7, 9, False), DETOUR["constraints"][0]: (None, None, False)}


def test_a_margin_curve_is_each_steps_least(daemon):
    plan = daemon.post("/v1/plan", {"system": DETOUR, "steps": 10, "margin_curves": True,
                                    "bounds": {"y": {"max": [3] * 5 + [4] * 5}}})
    entry = margin_of(plan, DETOUR["constraints"][0])
    x, y, u, w = (plan["states"] | plan["controls"]).values()
    least = [min((x[k] + s / 1000 * u[k] - 5) ** 2 + (y[k] + s / 1000 * w[k]) ** 2 - 4 for s in range(1001))
             for k in range(10)]
    assert entry["curve"]["margin"] == pytest.approx(least, abs=1e-4)
    assert min(entry["curve"]["margin"]) == entry["margin"]
    assert all(k <= time <= k + 1 + 1e-12 for k, time in enumerate(entry["curve"]["time"]))
    assert margin_of(plan, "y")["curve"]["max"] == [3] * 5 + [4] * 5
    assert daemon.post("/v1/plan", {"system": DETOUR, "steps": 10, "guess": plan})["status"] == "optimal"


def test_a_phases_constraint_has_a_curve_only_there(daemon):
    system = {key: value for key, value in SLIDER.items() if key != "horizon"} | {"phases": [
        {"name": "free", "duration": 1, "steps": 4},
        {"name": "slow", "duration": {"min": 1, "max": 2}, "steps": 4, "constraints": ["u <= 0.1"]}]}
    curve = margin_of(daemon.post("/v1/plan", {"system": system, "margin_curves": True}), "u <= 0.1")["curve"]
    held = [time for time, margin in zip(curve["time"], curve["margin"]) if margin is not None]
    assert len(held) == 4 and 1 <= min(held) and 2.4 < max(held) <= 3


def test_a_prediction_gives_its_data_as_it_was_read(daemon):
    level = [math.exp(-0.2 * k / 4) for k in range(40)]
    level[20] = -999
    log = "t,sensor,value\n" + "".join(f"{k / 4},feed,0\n{k / 4},Probe,{level[k]}\n" for k in range(40))
    trajectory, = daemon.result(daemon.submit({"type": "predict", "system": TANK, "dataset": daemon.upload(log),
                                               "columns": {"level": "Probe"}, "with_data": True}))["trajectories"]
    assert trajectory["data"] == {"measured": {"level": level}, "controls": {"feed": [0] * 40},
                                  "outliers": {"level": [20]}}


def test_recent_steps_have_their_measurements(daemon):
    path = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': TRACKER, 'steps': 5})['id']}"
    for step in ({"measurements": {"twice": 0.5}}, {"state": {"x": 0.3}}):
        daemon.post(f"{path}/step", step)
    assert [step.get("measurements") for step in daemon.get(path)["recent_steps"]] == [{"twice": 0.5}, None]
