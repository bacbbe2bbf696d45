"""HTTP that no ordinary client sends: it takes no effect, and cannot fill the log."""
import re
from contextlib import suppress

import pytest

from harness import Daemon

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAST = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


def statuses(daemon: Daemon, requests: bytes) -> list[int]:
    """Of all the replies, until the daemon hangs up."""
    replies = b""
    with daemon.connect() as client, suppress(ConnectionError):
        client.sendall(requests)
        while more := client.recv(1 << 16):
            replies += more
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", replies)]


def test_pipelined_requests_are_answered_in_order(daemon):
    assert statuses(daemon, (HEALTH + HEALTH.replace(b"healthz", b"none")) * 500 + LAST) == [200, 404] * 500 + [200]


@pytest.mark.parametrize("headers", [b"Content-Length: 0\r\nContent-Length: 99", b"Content-Length : 99",
                                     b"Content-Length: 99\r\nTransfer-Encoding: chunked", b"Transfer-Encoding: gzip"])
def test_a_body_with_no_clear_end_hides_no_request(daemon, headers):
    assert statuses(daemon, HEALTH[:-2] + headers + b"\r\n\r\n0\r\n\r\n" + LAST) == [400]


@pytest.mark.parametrize("name, filling, sizes", [(b"A", b"a", range(28_000, 33_000, 50)),
                                                  (b"Cookie", b"a", range(14_000, 17_000, 25)),
                                                  (b"A", b"\r\nA:", range(400, 650))])
def test_huge_headers_get_a_reply_or_take_no_effect(own, name, filling, sizes):
    request = (b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 7\r\n"
               b"%s: %s\r\n\r\nt,x\n1,2")
    own.start()
    answers = [status for size in sizes for status in statuses(own, request % (name, filling * size))]
    assert set(answers) == {201, 431}
    assert answers.count(201) == len(own.get("/v1/datasets?limit=1000")["items"])


def test_a_zero_byte_does_not_end_a_name(daemon):
    daemon.request("GET", "/v1/systems/pendulum%00x").assert_problem(404, "pendulum%00x")
    daemon.request("GET", "/v1/jobs?limit=1%00x").assert_problem(400, "must be a number")


def test_malformed_requests_cannot_fill_the_log(own):
    own.start("--log", "jobs")
    for _ in range(200):
        assert statuses(own, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nno colon\r\n\r\n") == [400]
    own.stop()
    assert 10 <= len(own.events("libmicrohttpd")) <= 20
