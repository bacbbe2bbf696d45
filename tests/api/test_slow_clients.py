"""Clients that are slow, stuck or gone hold nothing for long, and hold up nobody else."""
import json
import time
from contextlib import closing

import pytest

from harness import PATIENCE, make_certificate, wait_until
from samples import ENDLESS, SLIDER

ENDLESS_RUN = {"system": SLIDER, "controls": {"u": 1}, "integrator": "rk4", "steps": 100_000, "substeps": 4096}


def wait_until_alone(daemon):
    def is_alone():
        figures = daemon.metrics()
        held = figures["costate_solves_running"] + figures["costate_request_memory_bytes"]
        return figures["costate_connections"] == 1 and held == 0
    wait_until(is_alone)


def trickle(client, start):
    with pytest.raises(ConnectionError):
        client.sendall(start)
        for _ in range(PATIENCE * 50):
            client.sendall(b"a")
            time.sleep(0.02)


@pytest.mark.parametrize("start", [b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nA: ",
                                   b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"])
def test_a_trickle_is_cut_off(own, start):
    own.start("--client-timeout", 0.5)
    with own.connect() as client:
        trickle(client, start)
    wait_until_alone(own)


def test_a_handshake_that_never_ends_is_cut_off(own, tmp_path):
    certificate, key = make_certificate(tmp_path)
    own.start("--client-timeout", 0.5, "--tls-cert", certificate, "--tls-key", key)
    with own.connect() as client:
        trickle(client, b"\x16\x03\x01\x3f\xff")  # the header of a long record


def test_a_steady_upload_may_outlast_the_time_out(own):
    def pieces():
        yield b"t,x\n"
        for second in range(25):
            yield b"".join(b"%d.%06d,1\n" % (second, i) for i in range(4000))
            time.sleep(0.1)
    assert own.start("--client-timeout", 2).post("/v1/datasets", pieces())["rows"] == 100_000


def test_a_reply_that_is_never_read_is_dropped(own):
    own.start("--client-timeout", 1)
    grid = {"system": SLIDER, "grid": {name: {"min": 0.1, "max": 0.7, "points": 500} for name in "xu"}}
    with closing(own.send("POST", "/v1/vector_field", grid)):
        wait_until(lambda: any(event.get("error") == "cut off" for event in own.events("request")))
        wait_until_alone(own)


def test_a_client_that_leaves_ends_its_work_and_its_waits(own):
    job = own.start("--workers", 0).submit(ENDLESS)
    calls = [own.send("POST", "/v1/plan", ENDLESS), own.send("POST", "/v1/simulate", ENDLESS_RUN),
             own.send("GET", f"{job}?wait=600"), own.send("GET", f"{job}/events")]
    wait_until(lambda: own.metrics()["costate_solves_running"] == 2)
    for call in calls:
        call.close()
    wait_until_alone(own)
    assert own.get(job)["state"] == "queued"


def test_a_wait_may_outlast_the_time_out(own):
    job = own.start("--workers", 0, "--client-timeout", 1).submit(ENDLESS)
    assert own.get(f"{job}?wait=1.5")["state"] == "queued"


def test_a_quiet_event_stream_may_outlast_the_time_out(own):
    job = own.start("--workers", 0, "--client-timeout", 1).submit(ENDLESS)
    with closing(own.send("GET", f"{job}/events")) as call:
        stream = call.getresponse()
        assert all(b":\n" in stream for _ in range(4))  # each reads as far as a heartbeat
        own.post(f"{job}/cancel")
        assert b'"cancelled"' in stream.read()


def test_requests_share_one_memory_budget(own):
    own.start("--memory", 16)
    body = json.dumps({"system": SLIDER}).encode().ljust(10_000_000)
    with own.connect() as first:
        first.sendall(b"POST /v1/plan HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10000000\r\n\r\n")
        wait_until(lambda: own.metrics()["costate_request_memory_bytes"])
        refused = own.request("POST", "/v1/plan", body)
        refused.assert_problem(429, "other requests hold the memory")
        assert refused.headers["Retry-After"] and own.post("/v1/plan", {"system": SLIDER})["status"] == "optimal"
    wait_until_alone(own)
    assert own.post("/v1/plan", body)["status"] == "optimal"
