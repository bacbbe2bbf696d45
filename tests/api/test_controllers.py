"""/v1/controllers: each field reaches the solver, changes last, and steps are safe in any company."""
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

import pytest
from pytest import approx

from harness import Daemon, wait_until
from samples import ENDLESS, SLIDER, TRACKER, Json, linear_network

AT_REST: Json = {"state": {"x": 0}, "time": 0}


def create(daemon: Daemon, **fields: Any) -> str:
    return f"/v1/controllers/{daemon.post('/v1/controllers', {'system': TRACKER, 'steps': 10, **fields})['id']}"


def step(daemon: Daemon, path: str, **fields: Any) -> Any:
    return daemon.post(f"{path}/step", AT_REST | fields)


def end_of_plan(daemon: Daemon, path: str, **fields: Any) -> Any:
    return step(daemon, path, prediction=True, **fields)["states"]["x"][-1]


def test_life_of_a_controller(daemon: Daemon) -> None:
    created = daemon.request("POST", "/v1/controllers", {"system": TRACKER, "steps": 10, "mode": "realtime"})
    path = created.headers["Location"]
    assert created.status == 201 and path == f"/v1/controllers/{created.json['id']}"
    assert created.json.items() >= {"system": "tracker", "mode": "realtime", "steps": 10, "horizon": 1}.items()
    assert daemon.get("/v1/controllers")["items"][0].items() >= created.json.items()
    assert daemon.get(path)["system"] == TRACKER
    assert step(daemon, path)["status"] == "approximate"
    assert daemon.request("DELETE", path).status == 204
    for method, gone in (("GET", path), ("DELETE", path), ("POST", f"{path}/step")):
        daemon.request(method, gone).assert_problem(404, "unknown controller")


def test_step_agrees_with_plan(daemon: Daemon) -> None:
    path, plan = create(daemon), daemon.post("/v1/plan", {"system": TRACKER, "steps": 10})
    reply = step(daemon, path, time=2)
    assert set(reply) == {"control", "status", "step_time", "cold", "iterations", "solve_ms", "wait_ms"}
    assert reply["cold"] and reply["control"]["u"] == approx(plan["controls"]["u"][0], abs=1e-3)
    again = step(daemon, path, time=2, prediction=True)
    assert not again["cold"] and again["time"] == approx([2 + time for time in plan["time"]])
    for group, name in (("states", "x"), ("outputs", "twice"), ("controls", "u")):
        assert again[group][name] == approx(plan[group][name], abs=1e-3)
    assert step(daemon, path, time=None)["step_time"] == approx(2.1)


@pytest.mark.parametrize("fields, control", [
    ({}, 1),
    ({"horizon": 2}, 0.5),
    ({"final": {"x": 3}, "substeps": 2, "tolerance": 1e-9}, 3),
    ({"final_penalty": {"x": 1}}, 0.5),
    ({"parameters": {"gain": 2}}, 0.5),
    ({"inputs": {"wind": 0.25}}, 0.75),
    ({"final": {"x": None}, "bounds": {"u": {"min": 2}}}, 2),
    ({"model": linear_network(4), "extrapolate": True}, 0.25),
])
def test_creation_fields(daemon: Daemon, fields: Json, control: float) -> None:
    assert step(daemon, create(daemon, system=SLIDER, **fields))["control"]["u"] == approx(control, abs=1e-4)


def test_shrinking_horizon(daemon: Daemon) -> None:
    path = create(daemon, system=SLIDER, shrinking=True)
    assert step(daemon, path, time=0.5)["control"]["u"] == approx(2, abs=1e-4)
    assert step(daemon, path, time=1.5)["status"] == "finished"


def test_rate_limit_counts_from_what_was_applied(daemon: Daemon) -> None:
    path = create(daemon, system={**TRACKER, "controls": [{"name": "u", "max_rate": 1}]})
    step(daemon, path)
    assert step(daemon, path, time=0.1, applied={"u": -2})["control"]["u"] == approx(-1.9, abs=1e-4)


def test_missed_deadline_still_gives_a_control(daemon: Daemon) -> None:
    path = create(daemon, deadline_ms=1e-6)
    late = step(daemon, path)
    assert late["status"] == "time_limit" and late["reason"] and -5 <= late["control"]["u"] <= 5
    assert step(daemon, path, deadline_ms=60000)["status"] == "optimal"


@pytest.mark.parametrize("disturbances, resent", [(["wind"], {}), ({"wind": 1}, {"inputs": {"wind": 0}})])
def test_filter_finds_a_disturbance(daemon: Daemon, disturbances: Any, resent: Json) -> None:
    estimator = {"measurement_noise": {"twice": 1e-3}, "process_noise": {"x": 1e-3}, "disturbances": disturbances}
    path, x = create(daemon, estimator=estimator), 0.0
    for k in range(80):
        reply = daemon.post(f"{path}/step", {"measurements": {"twice": 2 * x, "x": None}, "time": k / 10, **resent})
        x += (reply["control"]["u"] + 0.5) / 10
    assert reply["disturbances"] == {"wind": approx(0.5, abs=0.01)}
    assert reply["estimate"] == {"x": approx(x, abs=0.01)} and x == approx(1, abs=0.01)


def test_changes_last_and_show(daemon: Daemon) -> None:
    path = create(daemon)
    step(daemon, path, parameters={"goal": -1}, bounds={"x": {"min": -0.5}})
    assert end_of_plan(daemon, path) == approx(-0.5, abs=0.01)
    step(daemon, path, bounds={"x": {"min": None}}, final={"x": -0.25}, inputs={"wind": [0, 0, 0]}, time=3)
    shown = daemon.get(path)
    assert shown["changes"] == {"parameters": {"goal": -1, "wind": [0, 0, 0]}, "since": {"wind": 3},
                                "bounds": {"x": {"min": None}}, "final": {"x": -0.25}}
    assert end_of_plan(daemon, create(daemon, **shown)) == approx(-0.25, abs=1e-4)
    assert end_of_plan(daemon, path, final={"x": None}, time=3) == approx(-1, abs=0.01)


def saved_changes(daemon: Daemon) -> str:
    with closing(sqlite3.connect(daemon.database)) as database:
        return str(database.execute("SELECT changes FROM controller_changes").fetchall())


@pytest.mark.parametrize("crash", [False, True])
def test_restart(own: Daemon, crash: bool) -> None:
    own.start().post("/v1/systems", TRACKER)
    model = own.post("/v1/models", linear_network(1))["id"]
    path = create(own, system="tracker", model=model, parameters={"goal": [1] * 20 + [2]})
    own.call("DELETE", "/v1/systems/tracker")
    own.call("DELETE", f"/v1/models/{model}")
    own.call("DELETE", create(own))
    step(own, path, time=50, bounds={"u": {"max": 4.5}})
    before = own.get(path)
    if crash:
        wait_until(lambda: "4.5" in saved_changes(own))
        own.kill()
    own.stop()
    own.start()
    assert len(own.get("/v1/controllers")["items"]) == 1 and own.get(path) == before | {"recent_steps": []}
    reply = step(own, path, time=53, prediction=True)
    assert reply["cold"] and reply["control"]["u"] == approx(4.5, abs=1e-4)
    assert reply["states"]["x"][-1] == approx(2, abs=0.01)


def test_limits(own: Daemon) -> None:
    own.start("--max-controllers", 1, "--memory", 16)
    own.request("POST", "/v1/controllers", {"system": "rocket_landing", "steps": 50000}).assert_problem(422, "16 MB")
    path = create(own)
    own.request("POST", "/v1/controllers", {"system": TRACKER}).assert_problem(429, "--max-controllers")
    own.call("DELETE", path)
    assert step(own, create(own))["status"] == "optimal"


def test_concurrent_steps_and_a_delete(daemon: Daemon) -> None:
    path, answered = create(daemon), []

    def step_until_gone(goal: float) -> int:
        while (reply := daemon.request("POST", f"{path}/step", AT_REST | {"parameters": {"goal": goal}})).status == 200:
            answered.append(reply.json["control"]["u"] * goal)
            daemon.request("GET", path)
        return reply.status

    with ThreadPoolExecutor(4) as threads:
        endings = threads.map(step_until_gone, (-2, -1, 1, 2))
        try:
            wait_until(lambda: len(answered) > 100)
        finally:
            daemon.call("DELETE", path)
        assert list(endings) == [404] * 4 and min(answered) > 0


def test_step_needs_neither_worker_nor_database_nor_log(own: Daemon) -> None:
    path = create(own.start("--workers", 1))
    own.wait_for_start(own.submit({**ENDLESS, "solver": "ipopt", "steps": 100}))
    with closing(sqlite3.connect(own.database)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert step(own, path, parameters={"goal": 2}, deadline_ms=60000)["status"] == "optimal"
    own.stop()
    assert "/step" not in own.log.read_text() and '"goal":2' in saved_changes(own)


def test_jobs_and_plans_yield_only_while_there_are_controllers(own: Daemon) -> None:
    def idle_threads() -> int:
        assert own.process
        with suppress(ProcessLookupError):
            threads = os.listdir(f"/proc/{own.process.pid}/task")
            return sum(os.sched_getscheduler(int(thread)) == os.SCHED_IDLE for thread in threads)
        return idle_threads()

    def start_job() -> str:
        job = own.submit(ENDLESS)
        wait_until(lambda: own.get(job)["progress"].get("phase", "starting") != "starting")
        return job

    own.start("--workers", 1)
    first = start_job()
    assert idle_threads() == 0
    path = create(own)
    assert idle_threads() == 1
    own.call("DELETE", path)
    own.call("DELETE", first)
    start_job()
    wait_until(lambda: idle_threads() == 0)  # the first job's thread ends only when a core is free

    with closing(own.send("POST", "/v1/plan", ENDLESS)):
        wait_until(lambda: own.metrics()["costate_solves_running"])
        create(own)
        with closing(own.send("POST", "/v1/plan", ENDLESS)):
            wait_until(lambda: idle_threads() == 3)
    wait_until(lambda: idle_threads() == 1)


@pytest.mark.parametrize("fields, words, pointer", [
    ({"system": "pendulm"}, "did you mean 'pendulum'?", "/system"),
    ({"system": {**TRACKER, "dynamics": {"x": "v"}}}, "unknown name", "/system/dynamics/x"),
    ({"mode": "realtim"}, "did you mean 'realtime'?", "/mode"),
    ({"solver": "ipopt"}, "unknown field", "/solver"),
    ({"horizon": {"min": 1, "max": 2}}, "horizon", "/horizon"),
    ({"delay": -1}, "0 or more", "/delay"),
    ({"deadline_ms": 1e9}, "at most 60000", "/deadline_ms"),
    ({"estimator": {"disturbances": ["wnid"]}}, "did you mean 'wind'?", "/estimator/disturbances/0"),
    ({"estimator": {"measurement_noise": {"x": 0}}}, "above 0", "/estimator/measurement_noise/x"),
    ({"changes": {"bounds": {"u": {"min": 9}}}}, "above its max", "/changes/bounds/u"),
])
def test_bad_controller(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    before = daemon.get("/v1/controllers")
    daemon.request("POST", "/v1/controllers", {"system": TRACKER, **fields}).assert_problem(422, words, pointer)
    assert daemon.get("/v1/controllers") == before


@pytest.mark.parametrize("fields, words, pointer", [
    ({"state": None}, "needs 'state' or 'measurements'", "/state"),
    ({"state": {}}, "lacks 'x'", "/state"),
    ({"measurements": {"x": 0}}, "not both", "/measurements"),
    ({"state": None, "measurements": {"twise": 0}}, "did you mean 'twice'?", "/measurements/twise"),
    ({"applied": {"x": 0}}, "unknown control", "/applied/x"),
    ({"bounds": {"u": {"min": 9}}}, "above its max", "/bounds/u"),
    ({"horizon": 2}, "unknown field", "/horizon"),
])
def test_bad_step_changes_nothing(daemon: Daemon, fields: Json, words: str, pointer: str) -> None:
    path = create(daemon)
    before = daemon.get(path)
    bad = AT_REST | {"parameters": {"goal": -1}} | fields
    daemon.request("POST", f"{path}/step", bad).assert_problem(422, words, pointer)
    assert daemon.get(path) == before and end_of_plan(daemon, path) == approx(1, abs=0.01)
    daemon.call("DELETE", path)
