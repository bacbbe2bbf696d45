"""Which token may call which route."""
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Daemon, run_to_exit
from samples import TRACKER, linear_network

TOKENS = {"token": "correct-horse-battery", "readToken": "only-for-looking", "stepToken": "only-for-the-plant"}
OPTIONS = {"token": "--token-file", "readToken": "--read-token-file", "stepToken": "--step-token-file"}
PUBLIC = {("GET", "/healthz"), ("GET", "/"), ("GET", "/static/{id}")}
FOR_WORKERS = {("GET", "/v1/queue"), ("GET", "/v1/jobs/{id}/inputs")}
STEPS = {("POST", "/v1/controllers/{id}/step"), ("POST", "/v1/policies/{id}/control")}


def bearing(scheme: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {TOKENS[scheme]}"}


def options_for(folder: Path, tokens: dict[str, str]) -> list[object]:
    for scheme, token in tokens.items():
        (folder / scheme).write_text(f" {token}\r\n")
    return [word for scheme in tokens for word in (OPTIONS[scheme], folder / scheme)]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    folder = tmp_path_factory.mktemp("daemon")
    guarded = Daemon(folder).start(*options_for(folder, TOKENS))
    yield guarded
    guarded.stop()
    assert not [token for token in TOKENS.values() if token[:-1] in guarded.log.read_text()]


def test_every_route_with_every_token(daemon: Daemon) -> None:
    description = daemon.contract.description
    operations = {(method.upper(), path): operation for path, methods in description["paths"].items()
                  for method, operation in methods.items() if method != "parameters"}
    reads = {route for route in operations if route[0] == "GET"} - FOR_WORKERS
    allowed = {"token": set(operations), "readToken": reads, "stepToken": PUBLIC | STEPS | {("GET", "/openapi.json")}}
    for route, operation in operations.items():
        security = operation.get("security", description["security"])
        path = route[1].replace("{id}", "none")
        for method in {route[0], route[0].replace("GET", "HEAD")}:
            assert (daemon.request(method, path).status != 401) == (route in PUBLIC) == (not security), route
            for scheme in TOKENS:
                status = daemon.request(method, path, **bearing(scheme)).status
                described = not security or {scheme: []} in security
                assert status != 401 and (status != 403) == (route in allowed[scheme]) == described, (route, scheme)


def test_a_plant_steps_but_deletes_nothing(daemon: Daemon) -> None:
    model = "/v1/models/" + daemon.call("POST", "/v1/models", linear_network(1), **bearing("token"))["id"]
    made = daemon.call("POST", "/v1/controllers", {"system": TRACKER, "steps": 5}, **bearing("token"))
    assert daemon.call("POST", f"/v1/controllers/{made['id']}/step", {"state": {"x": 0}}, **bearing("stepToken"))
    for scheme, words in (("stepToken", "may only step controllers"), ("readToken", "may only read")):
        refused = daemon.request("DELETE", model, **bearing(scheme))
        refused.assert_problem(403, f"{words}, and not DELETE {model}")
        assert refused.headers["WWW-Authenticate"] == 'Bearer error="insufficient_scope"'
    assert daemon.call("GET", model, **bearing("readToken")) == linear_network(1)


def test_a_key_gives_no_reply_to_a_weaker_token(daemon: Daemon) -> None:
    def post(path: str, body: object, scheme: str) -> tuple[int, str | None]:
        reply = daemon.request("POST", path, body, Idempotency_Key=path, **bearing(scheme))
        return reply.status, reply.json.get("id", reply.json.get("type"))

    controller = {"system": TRACKER, "steps": 5}
    step = f"/v1/controllers/{post('/v1/controllers', controller, 'token')[1]}/step"
    assert post("/v1/controllers", controller, "stepToken") == (403, "costate:insufficient_scope")
    assert post(step, {"state": {"x": 0}}, "token") == (200, None)
    assert post(step, {"state": {"x": 0}}, "stepToken") == (422, "costate:key_reused")


def test_only_a_whole_token_will_do(daemon: Daemon) -> None:
    near = [offer for token in TOKENS.values() for offer in (token, f"Bearer {token[:-1]}", f"Bearer {token}x")]
    for offered in ("", "Bearer", "Bearer " + "x" * 5000, *near):
        reply = daemon.request("GET", "/v1/jobs", Authorization=offered)
        reply.assert_problem(401, "Authorization: Bearer")
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert daemon.request("GET", "/v1/jobs", Host="lab.example", **bearing("token")).status == 200
    assert daemon.request("POST", "/v1/datasets", b"0,1\n" * 4_000_000).status == 401
    for path in ("/static/../v1/jobs", "/static/..%2Fv1%2Fjobs", "/healthz/", "//v1/jobs", "/v1/jobs%00/../"):
        assert daemon.request("GET", path).status == 401


def test_a_kind_of_token_that_was_not_given_is_not_empty(own: Daemon, tmp_path: Path) -> None:
    own.start(*options_for(tmp_path, {"token": "secret"}))
    assert {own.request("GET", "/v1/jobs", Authorization=offer).status for offer in ("Bearer ", "Bearer  \t")} == {401}


@pytest.mark.parametrize("tokens, words", [({"readToken": "a"}, "without --token-file"),
                                           ({"token": "a", "stepToken": "a"}, "the same token"),
                                           ({"token": "a", "readToken": ""}, "one line of text")])
def test_tokens_that_would_limit_nobody_are_refused(tmp_path: Path, tokens: dict[str, str], words: str) -> None:
    ended = run_to_exit("--listen", "127.0.0.1:0", "--db", tmp_path / "db", *options_for(tmp_path, tokens))
    assert ended.returncode == 1 and words in ended.stderr
