"""An Idempotency-Key makes it safe to send a POST again."""
import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from samples import SLIDER, TRACKER, linear_network

CREATIONS = {"jobs": {"type": "plan", "system": SLIDER}, "systems": SLIDER,
             "batches": {"request": {"type": "plan", "system": SLIDER}, "sweep": {"steps": [1, 2]}},
             "datasets": {"t": [0, 1], "x": [1, 2]},
             "models": linear_network(1), "controllers": {"system": TRACKER, "steps": 5}}


@pytest.mark.parametrize("kind", CREATIONS)
def test_one_key_creates_one_thing(own, kind):
    def post(body=CREATIONS[kind], key="first"):
        return own.request("POST", f"/v1/{kind}", body, Idempotency_Key=key)

    def stored():
        return [item["id"] for item in own.get(f"/v1/{kind}")["items"] if not item.get("built_in")]

    own.start("--workers", 0)
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: post(), range(8)))
    own.kill()
    own.start("--workers", 0)
    replies.append(post())
    assert len({(reply.status, reply.headers["Location"], reply.body) for reply in replies}) == 1
    assert stored() == [replies[0].json["id"]]
    post({"different": []}).assert_problem(422, "a different request")
    own.call("DELETE", replies[0].headers["Location"])
    post().assert_problem(409, "since been deleted")
    assert stored() == [] and post(key="second").status == replies[0].status


def test_a_refused_request_leaves_its_key_free(daemon):
    key = str(uuid.uuid4())
    assert daemon.request("POST", "/v1/models", {}, Idempotency_Key=key).status == 422
    assert daemon.request("POST", "/v1/models", linear_network(1), Idempotency_Key=key).status == 201
    daemon.request("POST", "/v1/models", {}, Idempotency_Key="k" * 256).assert_problem(400, "1 to 255 bytes")


CSV = "t,é\n0,1\n".encode()


def upload(daemon, content_type):
    return daemon.request("POST", "/v1/datasets", CSV, Idempotency_Key="upload", Content_Type=content_type)


def test_another_charset_makes_another_request(daemon):
    first = upload(daemon, "text/csv")
    assert upload(daemon, "text/plain; charset=utf-8").json == first.json
    upload(daemon, "text/csv; charset=windows-1252").assert_problem(422, "a different request")
    upload(daemon, "application/json").assert_problem(422, "a different request")


def test_the_query_counts_however_it_is_spelt(daemon):
    def post(query):
        return daemon.request("POST", f"/v1/datasets?{query}", CSV, Idempotency_Key="query")

    first = post("name=a%20b&decimal=point")
    assert post("decimal=point&name=a+b").json == first.json
    for other in ("name=a+b", "name=a&decimal=point", "name=a+b&decimal=point&dates=day_first"):
        post(other).assert_problem(422, "a different request")


def test_a_key_that_was_stored_without_its_charset_still_holds(own):
    first = upload(own.start(), "text/csv; charset=windows-1252")
    own.stop()
    own.query(f"UPDATE receipts SET fingerprint = '{hashlib.sha256(CSV).hexdigest()} /v1/datasets -1 -1 '")
    assert upload(own.start(), "text/csv; charset=windows-1252").json == first.json


def test_a_repeated_job_can_be_awaited(daemon):
    job = daemon.call("POST", "/v1/jobs", CREATIONS["jobs"], Idempotency_Key="job")
    again = daemon.call("POST", "/v1/jobs?wait=30", CREATIONS["jobs"], Idempotency_Key="job")
    assert (again["id"], again["state"]) == (job["id"], "succeeded")


def test_a_repeated_step_does_not_advance_the_clock(daemon):
    path = f"/v1/controllers/{daemon.post('/v1/controllers', CREATIONS['controllers'])['id']}/step"
    first, again, second = (daemon.call("POST", path, {"state": {"x": 0}}, Idempotency_Key=key) for key in "aab")
    assert first == again and (first["step_time"], second["step_time"]) == (0, 0.2)
    daemon.request("POST", path, {"state": {"x": 1}}, Idempotency_Key="b").assert_problem(422, "a different request")


def test_keys_are_forgotten_after_a_week(own):
    first = own.start().call("POST", "/v1/models", linear_network(1), Idempotency_Key="old")
    own.stop()
    own.query("UPDATE receipts SET created = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-8 days')")
    own.start()
    wait_until(lambda: own.call("POST", "/v1/models", linear_network(1), Idempotency_Key="old") != first)
