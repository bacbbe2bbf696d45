"""Callers without a token cannot keep out those who have one."""
import http.client
import json
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import PATIENCE, Daemon, UnixConnection, make_certificate, wait_until
from samples import SLIDER, TRACKER

SPARE = 256  # connections beyond --max-connections
BEARER = {"Authorization": "Bearer secret"}
VERSION = b" HTTP/1.1\r\nHost: localhost\r\n"
LOITERING = [b"", b"GET /healthz" + VERSION + b"A: ", b"GET /healthz" + VERSION + b"\r\n",
             b"GET /static/chart.min.js" + VERSION + b"Content-Length: 9000000\r\n\r\n",
             b"POST /v1/plan" + VERSION + b"Authorization: Bearer guess\r\nContent-Length: 9000000\r\n\r\n"]


@pytest.fixture
def token_file(tmp_path: Path) -> Path:
    (tmp_path / "token").write_text("secret")
    return tmp_path / "token"


@pytest.fixture
def opened() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


def call(connection: http.client.HTTPConnection, path: str, body: object = None) -> bytes:
    connection.request("POST" if body else "GET", path, body and json.dumps(body), BEARER)
    reply = connection.getresponse()
    assert reply.status < 300, reply.read()
    return reply.read()


def evictions(connection: http.client.HTTPConnection) -> int:
    return int(call(connection, "/metrics").split(b"\ncostate_connections_evicted_total ")[1].split()[0])


@pytest.mark.parametrize("transport", ["tcp", "tls", "unix"])
def test_loiterers_make_room(own: Daemon, token_file: Path, socket_path: Path, opened: ExitStack,
                             transport: str) -> None:
    options = ["--token-file", token_file, "--max-connections", 2, "--socket", socket_path]
    connect: Callable[[], http.client.HTTPConnection] = {
        "tcp": lambda: http.client.HTTPConnection("127.0.0.1", own.port, timeout=PATIENCE),
        "tls": lambda: http.client.HTTPSConnection("127.0.0.1", own.port, timeout=PATIENCE, context=trusting),
        "unix": lambda: UnixConnection(socket_path)}[transport]
    if transport == "tls":
        certificate, key = make_certificate(token_file.parent)
        options += ["--tls-cert", certificate, "--tls-key", key]
        trusting = ssl.create_default_context(cafile=certificate)
    own.start(*options)
    plant = opened.enter_context(closing(connect()))
    step = f"/v1/controllers/{json.loads(call(plant, '/v1/controllers', {'system': TRACKER, 'steps': 5}))['id']}/step"
    kept_alive = plant.sock

    for index in range(SPARE + 100):
        if transport == "tls" and index % 8:  # stuck before or in the handshake
            opened.enter_context(own.connect()).sendall(b"\x16\x03\x01\x3f\xff" * (index % 2))
        else:
            loiterer = opened.enter_context(closing(connect()))
            loiterer.send(LOITERING[index % len(LOITERING)])

    newcomer = opened.enter_context(closing(connect()))
    assert evictions(newcomer) == 100
    assert b'"control"' in call(plant, step, {"state": {"x": 0}}) and plant.sock is kept_alive


def test_a_crowd_evicts_only_its_own(own: Daemon, token_file: Path, opened: ExitStack) -> None:
    own.start("--token-file", token_file, "--max-connections", 1)
    slow = opened.enter_context(closing(http.client.HTTPConnection("127.0.0.1", own.port, timeout=PATIENCE)))
    slow.connect()
    crowd = [opened.enter_context(socket.create_connection(("127.0.0.1", own.port), PATIENCE, ("127.0.0.2", 0)))
             for _ in range(SPARE + 1)]
    assert crowd[0].recv(1) == b"" and evictions(slow) == 1


def test_only_callers_with_a_token_count_towards_the_limit(own: Daemon, token_file: Path, opened: ExitStack) -> None:
    own.start("--token-file", token_file, "--max-connections", 1)
    for headers in ({}, BEARER):
        assert opened.enter_context(closing(own.send("GET", "/healthz", **headers))).getresponse().status == 200
    own.request("GET", "/v1/jobs", **BEARER).assert_problem(429, "--max-connections")
    assert own.request("GET", "/healthz").status == 200


def test_a_body_without_a_token_holds_no_memory(own: Daemon, token_file: Path, opened: ExitStack) -> None:
    own.start("--token-file", token_file, "--memory", 16).headers = BEARER
    for request in (b"GET /healthz", b"POST /healthz", b"POST /v1/plan"):
        head = request + VERSION + b"Content-Length: 10000000\r\n\r\n"
        opened.enter_context(own.connect()).sendall(head.ljust(9_000_000))
    assert own.post("/v1/plan", json.dumps({"system": SLIDER}).encode().ljust(10_000_000))["status"] == "optimal"
    wait_until(lambda: own.metrics()["costate_request_memory_bytes"] == 0)
