"""Jobs: their life, and that neither a crash nor a later change loses or alters one."""
import json
import re
from contextlib import closing

import pytest
from pytest import approx

from harness import Daemon, receive, wait_until
from samples import ENDLESS, SLIDER, Json, linear_network

PLAN: Json = {"type": "plan", "system": SLIDER}
BLOW_UP: Json = {"type": "simulate", "controls": {"u": 0}, "initial": {"x": 1}, "horizon": 5,
                 "system": {**SLIDER, "dynamics": {"x": "x^2"}}}


def test_job_and_endpoint_agree(daemon: Daemon) -> None:
    request = {"type": "plan", "system": "van_der_pol", "starts": 2, "seed": 5}
    reply = daemon.request("POST", "/v1/jobs?wait=30", request)
    job = reply.json
    assert (reply.status, job["state"], job["progress"], job["error"]) == (200, "succeeded", {"fraction": 1}, None)
    assert job["created"] <= job["started"] <= job["ended"]
    assert {**job["result"], "solve_ms": 0} == {**daemon.post("/v1/plan", request), "solve_ms": 0}
    download = daemon.request("GET", reply.headers["Location"], Accept="text/csv")
    assert download.body == daemon.request("POST", "/v1/plan?format=csv", request).body


@pytest.mark.parametrize("body, words, pointer", [
    ({"system": SLIDER}, "missing", "/type"),
    ({**PLAN, "type": "paln"}, "did you mean 'plan'?", "/type"),
    ({**PLAN, "steps": 5, "parameters": {"gain": [1, 2]}}, "gain", "/parameters/gain"),
    ({**PLAN, "type": "simulate"}, "u", "/controls"),
    ({**PLAN, "time_limit": 0}, "above 0", "/time_limit"),
])
def test_bad_job_is_refused_at_once(daemon: Daemon, body: Json, words: str, pointer: str) -> None:
    before = daemon.get("/v1/jobs?limit=1")
    daemon.request("POST", "/v1/jobs", body).assert_problem(422, words, pointer)
    assert daemon.get("/v1/jobs?limit=1") == before


def test_failed_job_says_why(daemon: Daemon) -> None:
    job = daemon.post("/v1/jobs?wait=30", BLOW_UP)
    assert (job["state"], job["result"]) == ("failed", None)
    assert job["error"] == daemon.request("POST", "/v1/simulate", BLOW_UP).json["detail"]
    daemon.request("GET", f"/v1/jobs/{job['id']}?format=csv").assert_problem(409, "no result")


def test_time_limit_leaves_a_result(daemon: Daemon) -> None:
    assert daemon.result(daemon.submit({**ENDLESS, "time_limit": 0.001}))["status"] == "time_limit"


def test_unknown_job(daemon: Daemon) -> None:
    for method, path in (("GET", "?wait=30"), ("GET", "/events"), ("POST", "/cancel"), ("DELETE", "")):
        daemon.request(method, f"/v1/jobs/job_0{path}").assert_problem(404, "unknown job")


def test_cancel_and_delete_free_the_worker(own: Daemon) -> None:
    own.start("--workers", 1)
    running, queued, deleted, last = (own.submit(request) for request in (ENDLESS, ENDLESS, ENDLESS, PLAN))
    own.wait_for_start(running)
    waiting = own.send("GET", f"{running}?wait=600")
    assert own.post(f"{queued}/cancel")["state"] == own.post(f"{running}/cancel")["state"] == "cancelled"
    assert receive(waiting).json["state"] == "cancelled"
    own.wait_for_start(deleted)
    own.call("DELETE", deleted)
    assert own.result(last)["cost"] == approx(1)
    assert own.post(f"{last}/cancel")["state"] == "succeeded"
    assert own.get(queued)["started"] is None
    assert [f"/v1/jobs/{job['id']}" for job in own.get("/v1/jobs?state=cancelled")["items"]] == [queued, running]


def test_events_follow_a_job(daemon: Daemon) -> None:
    job = daemon.submit(ENDLESS)
    with closing(daemon.send("GET", f"{job}/events")) as connection:
        stream = connection.getresponse()
        assert stream.headers["Content-Type"] == "text/event-stream"
        events = (json.loads(line.removeprefix(b"data:")) for line in stream if line.startswith(b"data:"))
        assert next(event for event in events if event["progress"].get("iteration"))["state"] == "running"
        daemon.post(f"{job}/cancel")
        assert list(events)[-1]["state"] == "cancelled"


def test_last_event_has_the_result(daemon: Daemon) -> None:
    job = daemon.submit({**PLAN, "steps": 2000})
    last = daemon.request("GET", f"{job}/events").body.split(b"data: ")[-1]
    assert json.loads(last) == daemon.get(job)


def test_a_stream_that_has_ended_is_not_given_again(daemon: Daemon) -> None:
    job = daemon.submit(PLAN)
    (last_id,) = re.findall(r"^id: (.*)", daemon.request("GET", f"{job}/events").body.decode(), re.M)
    assert daemon.request("GET", f"{job}/events", Last_Event_ID=last_id).status == 204
    assert daemon.request("GET", f"{job}/events").status == 200


def test_full_queue(own: Daemon) -> None:
    own.start("--workers", 0, "--max-queue", 1)
    accepted = own.request("POST", "/v1/jobs?wait=0.01", PLAN)
    assert (accepted.status, accepted.json["state"]) == (202, "queued")
    own.request("POST", "/v1/jobs", PLAN).assert_problem(429, "queue is full")
    own.post(accepted.headers["Location"] + "/cancel")
    assert own.request("POST", "/v1/jobs", PLAN).status == 202


def test_job_keeps_its_own_copies(own: Daemon) -> None:
    own.start("--workers", 0).post("/v1/systems", SLIDER)
    model = own.post("/v1/models", linear_network(2))["id"]
    job = own.submit({"type": "plan", "system": "slider", "model": model})
    own.call("PUT", "/v1/systems/slider", {**SLIDER, "horizon": 9})
    own.call("DELETE", f"/v1/models/{model}")
    own.kill()
    assert own.start().result(job)["cost"] == approx(0.25)
    own.stop()
    assert own.query("SELECT count(*) FROM job_inputs") == [(0,)]


def test_ten_crashes_fail_a_job_but_a_clean_stop_does_not_count(own: Daemon) -> None:
    job = own.start("--workers", 1).submit(ENDLESS)
    behind = own.submit(PLAN)
    for end in [own.stop] + [own.kill] * 10:
        own.wait_for_start(job)
        end()
        own.start("--workers", 1)
    assert own.get(job)["state"] == "failed" and "started 10 times" in own.get(job)["error"]
    assert own.get(job)["error_type"] == "costate:crashed"
    assert own.result(behind)["cost"] == approx(1)


def test_stop_answers_those_who_wait(own: Daemon) -> None:
    job = own.start("--workers", 1).submit(ENDLESS)
    computing, polling = own.send("POST", "/v1/plan", ENDLESS), own.send("POST", "/v1/jobs?wait=600", PLAN)
    wait_until(lambda: len(own.get("/v1/jobs")["items"]) == 2)
    with closing(own.send("GET", f"{job}/events")) as connection:
        stream = connection.getresponse()
        own.stop()
        assert stream.read().endswith(b"}\n\n")
    assert receive(polling).status == 202
    receive(computing).assert_problem(503, "stopping")
    assert own.start("--workers", 0).get(job)["state"] == "queued"
