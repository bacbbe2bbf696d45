"""The log and the metrics."""
import http.client
import os
from contextlib import closing

import pytest

from harness import receive, wait_until
from samples import ENDLESS, SLIDER, TRACKER

PLAN = {"type": "plan", "system": SLIDER}
BLOW_UP = {"type": "simulate", "controls": {"u": 0}, "system": SLIDER | {"dynamics": {"x": "1 + 9*x^2"}}}


def use(daemon):
    daemon.post("/v1/plan?format=json", PLAN)
    daemon.post("/v1/jobs?wait=30", PLAN)
    daemon.post("/v1/jobs?wait=30", BLOW_UP)
    step = f"/v1/controllers/{daemon.post('/v1/controllers', {'system': TRACKER, 'steps': 5})['id']}/step"
    assert [daemon.request("POST", step, body).status for body in ({"state": {"x": 0}}, {})] == [200, 422]


@pytest.mark.parametrize("level, statuses", [("jobs", []), ("requests", [200] * 3 + [201, 422]),
                                             ("steps", [200] * 4 + [201, 422])])
def test_a_line_per_request_and_job(own, level, statuses):
    use(own.start("--log", level))
    own.stop()
    requests = own.events("request")
    assert sorted(request["status"] for request in requests) == statuses
    assert all(request["sent"] > 0 < request["received"] and "?" not in request["path"] for request in requests)
    jobs = {job["type"]: job for job in own.events("job")}
    assert (jobs["plan"]["state"], jobs["simulate"]["state"]) == ("succeeded", "failed")
    assert jobs["plan"]["ms"] > 0 and jobs["simulate"]["error"]


def test_a_log_that_nobody_reads_holds_nothing_up(own):
    os.mkfifo(own.log)
    reader = os.open(own.log, os.O_RDONLY | os.O_NONBLOCK)
    own.start()
    own.log.unlink()
    with closing(http.client.HTTPConnection("127.0.0.1", own.port, timeout=30)) as connection:
        for _ in range(2000):
            connection.request("GET", "/" + "%01" * 120)
            connection.getresponse().read()
        connection.request("GET", "/healthz")
        assert receive(connection).status == 200
    assert own.metrics()["costate_log_dropped_total"] > 0
    own.stop()
    os.close(reader)


def test_metrics(own):
    use(own.start("--workers", 1))
    own.wait_for_start(own.submit(ENDLESS))
    own.submit(PLAN), own.submit(PLAN), own.post(own.submit(PLAN) + "/cancel")
    expected = {"costate_jobs_queued": 2, "costate_jobs_running": 1, "costate_controllers": 1,
                'costate_jobs_ended_total{type="plan",state="succeeded"}': 1,
                'costate_jobs_ended_total{type="plan",state="cancelled"}': 1,
                'costate_jobs_ended_total{type="simulate",state="failed"}': 1,
                'costate_job_seconds_count{type="plan"}': 1, 'costate_solve_seconds_count{type="plan"}': 1,
                'costate_step_seconds_bucket{le="+Inf"}': 1, 'costate_requests_total{status="422"}': 1}
    wait_until(lambda: expected.items() <= own.metrics().items())
    figures = own.metrics()
    for name, count in figures.items():
        if name.startswith("costate_step_seconds_bucket"):
            assert count == (figures["costate_step_seconds_sum"] <= float(name.split('"')[1]))
