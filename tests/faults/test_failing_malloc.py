"""The daemon while malloc() fails at random, for it and for its libraries. FAULT_ROUNDS sets how long for."""
import http.client
import mmap
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pytest import approx

from harness import PATIENCE, PROGRAM, Daemon, receive
from samples import FIT_LEAK, SLIDER, TRACKER, Json, linear_network, tank_log

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 8))
ONE_IN, CALLS, FAILURES = range(3)  # the shim's Control


class Refused(Exception):
    """The daemon said that it had no memory, or dropped the connection."""


def call(daemon: Daemon, method: str, path: str, body: object = None, **headers: str) -> Json:
    try:
        reply = receive(daemon.send(method, path, body, **headers))
    except (ConnectionError, http.client.HTTPException) as error:
        raise Refused from error
    if reply.status == 503 and reply.json["detail"]:
        raise Refused
    assert reply.status < 300, reply.body
    return reply.json if reply.body else {}


def plan(daemon: Daemon) -> None:
    model = call(daemon, "POST", "/v1/models", linear_network(2) | {"name": "größer"})
    assert model["name"] == "größer"
    result = call(daemon, "POST", "/v1/plan", {"system": SLIDER, "model": model["id"], "steps": 5})
    assert result["cost"] == approx(0.25)
    call(daemon, "DELETE", f"/v1/models/{model['id']}")


def train(daemon: Daemon) -> None:
    data = call(daemon, "POST", "/v1/datasets", tank_log(0.3).replace(",", ";"), Content_Type="text/csv")
    assert data["rows"] == 40
    call(daemon, "POST", "/v1/jobs", FIT_LEAK | {"dataset": data["id"]})


def control(daemon: Daemon) -> None:
    path = "/v1/controllers/" + call(daemon, "POST", "/v1/controllers", {"system": TRACKER, "steps": 5})["id"]
    for goal in (-1, 1):
        step = call(daemon, "POST", f"{path}/step", {"state": {"x": 0}, "parameters": {"goal": [goal] * (3 + goal)}})
        assert step["control"]["u"] * goal > 1
    call(daemon, "DELETE", path)


def browse(daemon: Daemon) -> None:
    assert call(daemon, "GET", "/v1/systems/pendulum")["name"] == "pendulum"
    assert len(call(daemon, "GET", "/v1/systems?limit=3")["items"]) == 3
    call(daemon, "GET", "/v1/jobs")


def repeat(errand, daemon: Daemon) -> None:
    for _ in range(ROUNDS):
        try:
            errand(daemon)
        except Refused:
            pass


@pytest.mark.parametrize("one_in", [10, 100, 1000])
def test_answers_are_right_or_refused_and_then_right(own: Daemon, tmp_path: Path, one_in: int) -> None:
    shim, shared = Path(PROGRAM).with_name("failing_malloc.so"), tmp_path / "control"
    shared.write_bytes(bytes(12))
    own.start("--workers", 2, "--max-controllers", 1024, LD_PRELOAD=str(shim), FAILING_MALLOC=str(shared),
              ASAN_OPTIONS="verify_asan_link_order=0")
    with shared.open("r+b") as file:
        counters = memoryview(mmap.mmap(file.fileno(), 0)).cast("I")
    errands = [plan, train, control, browse]
    counters[ONE_IN] = one_in
    with ThreadPoolExecutor(len(errands)) as clients:
        list(clients.map(repeat, errands, [own] * len(errands)))
    counters[ONE_IN] = 0
    print(f"{counters[FAILURES]} of {counters[CALLS]} allocations failed")
    assert counters[FAILURES] > 0
    for errand in errands:
        errand(own)
    for age, listed in enumerate(own.get("/v1/jobs?limit=1000")["items"]):
        job = own.get(f"/v1/jobs/{listed['id']}?wait={PATIENCE // 2}")
        if job["state"] == "failed":
            assert age > 0 and "memory" in job["error"], job
        else:
            assert job["state"] == "succeeded" and job["result"]["parameters"]["leak"] == approx(0.3, rel=1e-4), job
