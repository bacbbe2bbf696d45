"""Many jobs from one request."""
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import PROGRAM, receive
from samples import ENDLESS, FIT_LEAK, SLIDER, linear_network, tank_log

PLAN = {"type": "plan", "system": SLIDER, "steps": 4, "parameters": {"gain": 1}, "inputs": {"wind": 0.5}}


def counts(batch):
    return [batch[name] for name in ("state", "size", "succeeded", "failed", "cancelled")]


def test_a_sweep_runs_every_combination_in_order(daemon):
    sweep = {"parameters": {"gain": [1, 2, [4, 4, 4, 4]]}, "final": {"x": [1.5, None]}}
    reply = daemon.request("POST", "/v1/batches?wait=30", {"request": PLAN, "sweep": sweep})
    batch = reply.json
    assert (reply.status, counts(batch)) == (200, ["succeeded", 6, 6, 0, 0])
    assert [job["result"]["cost"] for job in batch["jobs"]] == approx([1, 0, 1 / 4, 0, 1 / 16, 0], abs=1e-7)
    assert batch["jobs"][3]["variant"] == {"parameters": {"gain": 2}, "final": {"x": None}}
    assert daemon.get(f"/v1/jobs/{batch['jobs'][3]['id']}") == batch["jobs"][3]
    path = reply.headers["Location"]
    assert [job["result"] for job in daemon.get(path + "?detail=jobs")["jobs"]] == [None] * 6
    assert daemon.get(path + "?detail=counts") == daemon.get("/v1/batches?limit=1")["items"][0]


def test_one_failed_case_fails_the_batch_and_spares_the_rest(daemon):
    cases = [{}, {"system": {"dynamics": {"x": "1 + 9*x^2"}}}, {"controls": {"u": 3}}]
    request = {"type": "simulate", "system": SLIDER, "controls": {"u": 1}}
    batch = daemon.post("/v1/batches?wait=30", {"request": request, "cases": cases})
    assert counts(batch) == ["failed", 3, 2, 1, 0] and batch["jobs"][1]["error"]
    assert batch["jobs"][2]["result"]["states"]["x"][-1] == approx(3)


@pytest.mark.parametrize("fields, words, pointer", [
    ({}, "either a sweep or some cases", "/cases"),
    ({"cases": []}, "either a sweep or some cases", "/cases"),
    ({"cases": [{}], "sweep": {"seed": [1]}}, "either a sweep or some cases", "/cases"),
    ({"cases": [{}, 3]}, "expected an object", "/cases/1"),
    ({"sweep": {"parameters": {"gain": 2}}}, "an array of the values to try", "/sweep/parameters/gain"),
    ({"sweep": {"seed": []}}, "empty", "/sweep/seed"),
    ({"sweep": {"seed": [0] * 101, "steps": [1] * 100}}, "more than 10000 combinations", "/sweep/steps"),
    ({"sweep": {"steps": [1, 2, 0]}}, 'with {"steps":0}: steps must be from 1', "/request/steps"),
    ({"sweep": {"sed": [1]}}, "did you mean 'seed'?", "/request/sed"),
    ({"sweep": {"model": ["model_0"]}}, "unknown model", "/request/model"),
])
def test_a_bad_batch_stores_nothing(daemon, fields, words, pointer):
    before = daemon.get("/v1/jobs?limit=1")
    daemon.request("POST", "/v1/batches", {"request": PLAN} | fields).assert_problem(422, words, pointer)
    assert daemon.get("/v1/jobs?limit=1") == before


def test_the_queue_takes_all_of_a_batch_or_none(own):
    own.start("--workers", 0, "--max-queue", 3).submit(PLAN)
    for seeds, status, words in ((4, 422, "--max-queue"), (3, 429, "queue is full")):
        batch = {"request": PLAN, "sweep": {"seed": list(range(seeds))}}
        own.request("POST", "/v1/batches", batch).assert_problem(status, words)
    assert own.request("POST", "/v1/batches", {"request": PLAN, "sweep": {"seed": [0, 1]}}).status == 202


def test_cancel_and_delete_as_one(own):
    cases = [{"system": SLIDER, "steps": 2, "starts": 1}, {}, {}]
    batch = own.start("--workers", 1).post("/v1/batches", {"request": ENDLESS, "cases": cases})
    path, jobs = f"/v1/batches/{batch['id']}", [f"/v1/jobs/{job['id']}" for job in batch["jobs"]]
    own.wait_for_start(jobs[1])
    assert counts(own.get(path)) == ["running", 3, 1, 0, 0] and own.get(path)["jobs"][0]["result"] is None
    waiting = own.send("GET", path + "?wait=600")
    assert counts(own.post(path + "/cancel")) == counts(receive(waiting).json) == ["cancelled", 3, 1, 0, 2]
    other = own.submit(PLAN)
    assert own.result(other)["status"] == "optimal"
    own.request("DELETE", other.replace("jobs", "batches")).assert_problem(404, "unknown batch")
    own.call("DELETE", path)
    assert [own.request("GET", gone).status for gone in (path, *jobs, other)] == [404] * 4 + [200]


def test_a_batch_keeps_one_copy_of_what_its_jobs_share(own):
    dataset = own.start("--workers", 0).upload(tank_log(0.5))
    models = [own.post("/v1/models", linear_network(gain))["id"] for gain in (1, 2)]
    fits = own.post("/v1/batches", {"request": FIT_LEAK | {"dataset": dataset}, "sweep": {"seed": [1, 2, 3]}})
    plans = own.post("/v1/batches", {"request": {"type": "plan", "system": SLIDER}, "sweep": {"model": models}})
    for path in (f"datasets/{dataset}", f"models/{models[1]}", f"jobs/{fits['jobs'][0]['id']}"):
        own.call("DELETE", "/v1/" + path)
    copies = ("SELECT count(*) FROM (SELECT body FROM job_inputs UNION ALL SELECT body FROM batch_inputs)"
              " WHERE body LIKE ?")
    assert own.query(copies, "%evening%") == [(1,)]
    own.kill()
    own.start()
    fits, plans = (own.get(f"/v1/batches/{batch['id']}?wait=30") for batch in (fits, plans))
    assert [job["result"]["parameters"]["leak"] for job in fits["jobs"]] == approx([0.5, 0.5], rel=1e-3)
    assert [job["result"]["cost"] for job in plans["jobs"]] == approx([1, 1 / 4])
    assert own.query(copies, "%") == [(0,)]


def test_no_statement_scans_the_jobs(daemon):
    """Or each job would cost more than the last. The statements are read out of the program."""
    statements = re.findall(rb"(?<=\0)(?:SELECT|UPDATE|DELETE) [ -~]*(?:job|batch)[ -~]*\?1[ -~]*",
                            Path(PROGRAM).read_bytes())
    assert sum(b"RETURNING seq, id" in statement for statement in statements) >= 7
    for statement in map(bytes.decode, statements):
        steps = daemon.query("EXPLAIN QUERY PLAN " + re.sub(r"\?\d", "'1'", statement))
        assert not [step for *_, step in steps if re.match("SCAN (?!CONSTANT)", step)], statement


def test_a_batch_whose_results_do_not_fit_in_a_reply_is_still_acknowledged(own):
    request = {"type": "simulate", "system": SLIDER, "controls": {"u": 0.7}, "steps": 5000}
    reply = own.start("--memory", 16).request("POST", "/v1/batches?wait=30", {"request": request, "cases": [{}] * 40})
    assert reply.status == 202 and reply.headers["Location"].endswith(reply.json["id"])
    own.request("GET", reply.headers["Location"] + "?wait=30").assert_problem(422, "16 MB")
    assert counts(own.get(reply.headers["Location"] + "?detail=jobs")) == ["succeeded", 40, 40, 0, 0]
