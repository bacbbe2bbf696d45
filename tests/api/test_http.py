"""Routing, access and the limits on connections and bodies."""
import http.client
import json
import select
import ssl
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import PATIENCE, Daemon, make_certificate, receive, wait_until
from samples import SLIDER


def test_health(daemon: Daemon) -> None:
    assert daemon.get("/healthz")["status"] == "ok"
    assert daemon.request("HEAD", "/healthz").status == 200


def test_unknown_path_and_method(daemon: Daemon) -> None:
    daemon.request("POST", "/v1/plans", {}).assert_problem(404, "did you mean /v1/plan?")
    reply = daemon.request("PATCH", "/v1/systems/pendulum")
    reply.assert_problem(405, "not PATCH")
    assert reply.headers["Allow"] == "GET, PUT, DELETE"


@pytest.mark.parametrize("query, words", [
    ("limti=3", "did you mean 'limit'?"), ("limit=0", "from 1 to 1000"), ("limit", "must be a number"),
    ("limit=1&limit=2", "twice"), ("cursor=1%20OR%201", "must be a number"), ("state=done", "unknown state")])
def test_bad_query(daemon: Daemon, query: str, words: str) -> None:
    daemon.request("GET", f"/v1/jobs?{query}").assert_problem(400, words)


@pytest.mark.parametrize("host, status", [
    ("localhost", 200), ("localhost:80", 200), ("127.0.0.2:1", 200), ("[::1]:8080", 200),
    ("other.example", 403), ("localhost.other.example", 403), ("127.0.0.1.other.example:80", 403)])
def test_host(daemon: Daemon, host: str, status: int) -> None:
    assert daemon.request("GET", "/v1/jobs", Host=host).status == status


def test_origin(daemon: Daemon) -> None:
    assert daemon.request("GET", "/v1/jobs", Origin=f"http://127.0.0.1:{daemon.port}").status == 200
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        daemon.request("GET", "/v1/jobs", Origin=origin).assert_problem(403, "Origin")


def test_tls(own: Daemon, tmp_path: Path) -> None:
    certificate, key = make_certificate(tmp_path)
    own.start("--tls-cert", certificate, "--tls-key", key)
    trusting = ssl.create_default_context(cafile=certificate)
    connection = http.client.HTTPSConnection("127.0.0.1", own.port, context=trusting, timeout=PATIENCE)
    connection.request("POST", "/v1/plan", json.dumps({"system": SLIDER, "steps": 5000}))
    assert receive(connection).json["status"] == "optimal"
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        own.get("/healthz")


def test_oversized_bodies(daemon: Daemon) -> None:
    daemon.request("POST", "/v1/plan", b"", Content_Length=str(10**12)).assert_problem(413, "64 MB")
    daemon.request("POST", "/v1/plan", iter([b" " * 2**20] * 65)).assert_problem(413, "64 MB")


def test_chunked_body(daemon: Daemon) -> None:
    assert daemon.post("/v1/plan", iter([b'{"system": ', b'"bioreactor"}']))["status"] == "optimal"


def test_connection_limit(own: Daemon) -> None:
    own.start("--max-connections", 1)
    first = own.send("GET", "/healthz")
    first.getresponse().read()
    reply = own.request("GET", "/healthz")
    reply.assert_problem(429, "--max-connections")
    assert reply.headers["Retry-After"]
    first.request("GET", "/healthz")
    assert receive(first).status == 200
    wait_until(lambda: own.request("GET", "/healthz").status == 200)


def test_limit_on_running_requests(own: Daemon) -> None:
    own.start()
    slow = {"system": SLIDER, "controls": {"u": 1}, "integrator": "rk4", "steps": 100_000, "substeps": 4096}
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(own.send("POST", "/v1/simulate", slow))) for _ in range(65)]
        by_socket = {connection.sock: connection for connection in connections}
        (answered,), _, _ = select.select(list(by_socket), [], [], PATIENCE)
        receive(by_socket[answered]).assert_problem(429, "post a job")


def test_memory_budget(own: Daemon) -> None:
    own.start("--memory", 16)
    own.request("POST", "/v1/plan", {"system": [0] * 500_000}).assert_problem(422, "16 MB")
    assert own.post("/v1/plan", {"system": "bioreactor"})["status"] == "optimal"


def test_paths_stay_text(daemon: Daemon) -> None:
    daemon.request("GET", "/v1/models/x%0Aforged%1B%FF'%7F%C2%9B").assert_problem(404, "\x1b\ufffd'\x7f\x9b")
    wait_until(lambda: any(event["path"].startswith("/v1/models/x\nforged\x1b") for event in daemon.events("request")))
    assert not set("\x1b\x7f\x9b") & set(daemon.log.read_text())
