"""How the Python client reaches a daemon, and what it does when it cannot."""
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import pytest

from harness import make_certificate
from python_support import Relay, costate, refused
from samples import ENDLESS, SLIDER, TRACKER, linear_network


@pytest.fixture
def relay(daemon):
    with Relay(daemon) as running:
        yield running


def test_url_and_token_come_from_the_environment(own, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("a long and secret token\n")
    own.start("--token-file", tmp_path / "token")
    monkeypatch.setenv("COSTATE_URL", own.url)
    monkeypatch.setenv("COSTATE_TOKEN", "a long and secret token\n")
    assert costate.Client().plan(SLIDER).ok
    with refused("COSTATE_TOKEN", 401):
        costate.Client(token="wrong").plan(SLIDER)
    with refused("line break"):
        costate.Client(token="two\nlines")


def test_a_plant_steps_with_its_own_token(own, tmp_path):
    for name in ("all", "plant"):
        (tmp_path / name).write_text(name)
    own.start("--token-file", tmp_path / "all", "--step-token-file", tmp_path / "plant")
    made = costate.Client(own.url, token="all").controllers.add("van_der_pol", steps=5)
    controller = costate.Client(own.url, token="plant").controllers.attach(made.id)
    assert controller.step({"x": 0.1, "v": 0}).step_time == 0
    with refused("may only step", 403):
        controller.delete()


def test_a_stale_write_is_known_by_its_type(daemon):
    systems = costate.Client(daemon.url).systems
    name = systems.add(SLIDER | {"name": "shared"})
    system, etag = systems.get_with_etag(name)
    systems.put(name, system | {"horizon": 3}, if_match=etag)
    for write, type in ((lambda: systems.put(name, system, if_match=etag), "precondition_failed"),
                        (lambda: systems.delete(name, if_match=etag), "precondition_failed"),
                        (lambda: systems.delete(name, if_match=""), "precondition_failed"),
                        (lambda: systems.add(system), "name_taken")):
        with pytest.raises(costate.Error) as caught:
            write()
        assert caught.value.type == f"costate:{type}"
    assert caught.value.detail.endswith("is taken; choose another, or replace it with `systems.put`")
    system, etag = systems.get_with_etag(name)
    assert system["horizon"] == 3 and systems.delete(name, if_match=etag) is None


def test_a_failed_job_has_a_type(daemon):
    with pytest.raises(costate.Error) as caught:
        costate.Client(daemon.url).jobs.submit("simulate", system=SLIDER | {"dynamics": {"x": "log(-1 - x^2)"}},
                                               controls={"u": 0}).wait()
    assert (caught.value.status, caught.value.type) == (None, "costate:invalid")


def test_no_daemon():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with refused("Start one with `costated`"):
            costate.Client(f"http://127.0.0.1:{closed.getsockname()[1]}").health()


@pytest.mark.parametrize("url", ["localhost:1", "ftp://127.0.0.1:1", "unix:", "http://", "http://127.0.0.1:port",
                                 "http://127.0.0.1:99999", "http://[::1"])
def test_bad_url(url):
    with refused(f"not '{url}'"):
        costate.Client(url)


def test_unix_socket(own):
    with TemporaryDirectory() as folder:
        client = costate.Client(f"unix:{folder}/s")
        with refused("no daemon answers"):
            client.health()
        own.start("--socket", f"{folder}/s")
        assert client.plan(SLIDER).ok


def test_tls(own, tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path)
    url = own.start("--tls-cert", certificate, "--tls-key", key).url.replace("http", "https")
    with refused("is not trusted"):
        costate.Client(url).health()
    with refused("cannot read certificates"):
        costate.Client(url, ca_file=tmp_path / "absent")
    monkeypatch.setenv("COSTATE_CA_FILE", str(certificate))
    client = costate.Client(url)
    assert client.plan(SLIDER).ok and client.plan(SLIDER).ok


def test_one_connection_serves_every_call_without_delay(relay):
    with costate.Client(relay.url) as client:
        client.plan(SLIDER)
        with refused("no_such", 404):
            client.systems.get("no_such")
        client.sample(TRACKER)
        assert len({request["port"] for request in relay.requests}) == 1
        assert client._transport._connections.take().sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_step_survives_the_closing_of_an_idle_connection(own):
    controller = costate.Client(own.start().url).controllers.add(TRACKER)
    controller.step({"x": 0})
    own.stop()
    own.start("--listen", f"127.0.0.1:{own.port}")
    assert controller.step({"x": 0}).cold


@pytest.mark.parametrize("create", [
    lambda client: client.jobs.submit("plan", system=SLIDER),
    lambda client: client.datasets.add({"t": [0, 1]}),
    lambda client: client.models.add(linear_network(1)),
    lambda client: client.controllers.add(TRACKER),
])
def test_creation_is_retried_under_the_same_key(relay, create):
    client = costate.Client(relay.url)
    relay.replies_to_lose = 1
    create(client)
    create(client)
    lost, retried, another = (request["headers"]["Idempotency-Key"] for request in relay.requests)
    assert lost == retried != another


def test_there_is_only_one_retry(relay):
    relay.replies_to_lose = 5
    with refused("gave no reply"):
        costate.Client(relay.url).plan(SLIDER)
    assert len(relay.requests) == 2


def test_a_step_is_never_sent_twice(relay):
    with costate.Client(relay.url).controllers.add(TRACKER, steps=10) as controller:
        relay.replies_to_lose = 1
        with refused("may have received the request"):
            controller.step({"x": 0})
        assert controller.step({"x": 0}).step_time == pytest.approx(0.1)


@pytest.mark.parametrize("status, text", [(502, b"<h1>Bad Gateway</h1>"), (200, b"hello"), (404, b"[]")])
def test_a_reply_from_another_server(relay, status, text):
    relay.canned_reply = status, text
    with refused(text.decode(), status):
        costate.Client(relay.url).health()


def test_a_refusal_that_comes_before_the_body_is_sent(daemon, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(70 << 20)
    with refused("64", 413):
        costate.Client(daemon.url).datasets.add(tmp_path / "huge.csv")


def test_timeout(daemon):
    with refused("did not reply within 0.05 s"):
        costate.Client(daemon.url, timeout=0.05).plan(ENDLESS["system"], steps=2000, starts=256)


def test_threads_share_a_client(daemon):
    client = costate.Client(daemon.url)
    with ThreadPoolExecutor(8) as pool:
        ends = pool.map(lambda goal: client.plan(SLIDER, steps=2, final={"x": goal}).states["x"][-1], range(200))
        assert list(ends) == pytest.approx(range(200), abs=1e-6)


def test_a_forked_process_opens_its_own_connection(relay):
    client = costate.Client(relay.url)
    client.health()
    if (child := os.fork()) == 0:
        try:
            client.health()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    client.health()
    before, forked, after = (request["port"] for request in relay.requests)
    assert before == after != forked
