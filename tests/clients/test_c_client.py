"""The C library, as a user builds against it: through its header, its archive and its pkg-config file."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, PROGRAM, ROOT, environment, make_certificate
from samples import SLIDER
from scripted_server import DROP, STALL, closed_port, scripted

BUILD = Path(PROGRAM).parent
LIBRARY = BUILD / "libcostate-client.a"
CONTROLLER = {"system": "van_der_pol", "horizon": 5, "steps": 10, "deadline_ms": 20000}
HEALTH = ("call", "GET", "/healthz", "")
STEP = ("step", "some_id", 1, 0, "{}")
STEPPED = '{"control":{"u":0.5},"status":"optimal","step_time":0,"cold":true,"iterations":1,"solve_ms":1}'


def output_of(*command, **variables):
    ended = subprocess.run(list(map(str, command)), env=environment(**variables), capture_output=True, text=True,
                           timeout=PATIENCE)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Runs drive_client.c, and gives the fields of each line that it prints."""
    prefix = tmp_path_factory.mktemp("prefix")
    for folder, file in (("include", ROOT / "clients/c/costate_client.h"), ("lib", LIBRARY)):
        (prefix / folder).mkdir()
        shutil.copy(file, prefix / folder)
    template = (ROOT / "clients/c/costate-client.pc.in").read_text()
    (prefix / "costate-client.pc").write_text(template.replace("@PREFIX@", str(prefix)).replace("@VERSION@", "1"))
    flags = output_of("pkg-config", "--cflags", "--libs", "costate-client", PKG_CONFIG_PATH=str(prefix)).split()
    needed = output_of("nm", "-u", LIBRARY)
    flags += [f"-fsanitize={name}" for name, mark in (("address", "__asan"), ("undefined", "__ubsan"),
                                                      ("thread", "__tsan")) if mark in needed]
    output_of("cc", "-std=c11", "-Wall", "-Wpedantic", Path(__file__).with_name("drive_client.c"), *flags,
              "-o", prefix / "drive")

    def run(url, *words, **variables):
        return [line.split("\t") for line in output_of(prefix / "drive", *words, COSTATE_URL=url,
                                                       **variables).splitlines()]
    return run


def controller(daemon, **fields):
    return daemon.post("/v1/controllers", CONTROLLER | fields)["id"]


def test_the_library_exports_only_its_own_names_and_neither_prints_nor_exits():
    exported = output_of("nm", "-gj", "--defined-only", LIBRARY).split()
    assert "costate_step" in exported and all(name.startswith("costate_") for name in exported)
    assert not {"printf", "fprintf", "puts", "stdout", "stderr", "exit"} & set(output_of("nm", "-uj", LIBRARY).split())


def test_the_header_serves_cpp_too():
    output_of("c++", "-fsyntax-only", "-Wall", "-Wpedantic", "-x", "c++", ROOT / "clients/c/costate_client.h")


def test_the_example_brings_its_plant_to_rest_and_cleans_up(daemon):
    before = daemon.get("/v1/controllers")
    _, x, v, *_ = output_of(BUILD / "examples/controller_loop", COSTATE_URL=daemon.url).splitlines()[-1].split()
    assert abs(float(x)) < 0.01 and abs(float(v)) < 0.01
    assert daemon.get("/v1/controllers") == before


def test_a_step_gives_what_the_daemon_said_to_the_bit(daemon, drive):
    [(ok, text, status, numbers, reason)] = drive(daemon.url, "step", controller(daemon), 4.5, 0.1 + 0.2,
                                                  ' {"prediction": true}')
    reply = json.loads(text)
    assert (ok, status, reason) == ("ok", reply["status"], reply["reason"])
    *doubles, iterations, cold = numbers.split()
    assert list(map(float.fromhex, doubles)) == [reply["control"]["u"], 0.1 + 0.2, reply["solve_ms"]]
    assert (int(iterations), cold) == (reply["iterations"], "1")
    assert len(reply["states"]["x"]) == 11 and reply["states"]["x"][0] == 4.5


def test_a_step_gives_its_warning(drive):
    with scripted(STEPPED.replace("{", '{"warnings":["not stored"],', 1), STEPPED) as server:
        warned, plain = drive(server.url, *STEP, *STEP)
    assert (warned[5:], plain[5:]) == (["not stored"], [])


def test_awkward_doubles_pass_both_ways_unchanged(drive):
    values = [-0.0, 5e-324, 1.7976931348623157e308, 2.0**53 + 2, 0.1 + 0.2, 1e5]
    with scripted(*(STEPPED.replace("0.5", repr(value)) for value in values)) as server:
        lines = drive(server.url, *(word for value in values for word in ("step", "id", value.hex(), 0, "{ }")))
    sent = [float(json.loads(request.body)["state"]["x"]) for request in server.seen]
    received = [float.fromhex(line[3].split()[0]) for line in lines]
    assert list(map(float.hex, sent)) == list(map(float.hex, received)) == list(map(float.hex, values))
    assert len({request.port for request in server.seen}) == 1


def test_a_filtered_step_sends_its_changes_and_gets_estimates(daemon, drive):
    id = controller(daemon, estimator={"disturbances": ["v"]})
    [(_, text, _, numbers, _)] = drive(daemon.url, "filter", id, 0.9)
    reply = json.loads(text)
    assert list(map(float.fromhex, numbers.split()[5:])) == [reply["estimate"]["x"], reply["estimate"]["v"],
                                                             reply["disturbances"]["v"]]
    changes = daemon.get(f"/v1/controllers/{id}")["changes"]
    assert (changes["parameters"], changes["final"]) == ({"a": [1, 1.5, 2]}, {"x": None, "v": 0})


def test_a_step_sends_a_series_with_its_own_times(daemon, drive):
    id = controller(daemon)
    assert drive(daemon.url, "forecast", id)[0][0] == "ok"
    assert daemon.get(f"/v1/controllers/{id}")["changes"]["parameters"] == {
        "a": {"time": [0, 0.25, 4], "values": [1, 1.5, 2], "hold": "linear"}}


def test_a_long_loop_does_not_grow(daemon, drive):
    [(ok, growth)] = drive(daemon.url, "loop", controller(daemon, mode="realtime"), 1000)
    assert ok == "ok" and int(growth) < 900  # under a byte per step


def test_a_wrong_step_names_its_cause_and_the_client_goes_on(daemon, drive):
    id = controller(daemon)
    lines = drive(daemon.url, "step", id, "nan", 0, "{}", "step", id, 1, "inf", "{}", "step", id, 1, 0, "[]",
                  "step", id, 1, 0, '{"bounds": {"y": {"max": 1}}}', *STEP, "step", "a/b", 1, 0, "{}",
                  "call", "GET", "healthz", "", "call", "GET", "/a b", "", "call", "GET /", "/healthz", "",
                  "step", id, 1, 0, "{}")
    assert [line[:3] for line in lines[:5]] == [
        ["argument", "0", "/state/x"], ["argument", "0", "/time"], ["argument", "0", ""],
        ["refused", "422", "/bounds/y"], ["refused", "404", ""]]
    assert "'y'" in lines[3][3]
    assert [line[0] for line in lines[5:]] == ["argument"] * 4 + ["ok"]


def test_a_reply_that_is_not_a_step_is_an_error(drive):
    replies = ["", "<html>", '{"status":"optimal","states":{"x":[1,', '"\\', STEPPED.replace('"u"', '"w"'),
               STEPPED.replace("optimal", "splendid")]
    with scripted(*replies) as server:
        *wrong, newer = drive(server.url, *STEP * len(replies))
    assert [line[0] for line in wrong] == ["reply"] * 5 and "no 'u' in 'control'" in wrong[-1][3]
    assert (newer[0], newer[2]) == ("ok", "unknown")


def test_calls_of_each_method_share_a_client(daemon, drive):
    system = daemon.get("/v1/systems/pendulum") | {"name": "mine", "id": None}
    lines = drive(daemon.url + "/", "call", "PUT", "/v1/systems/mine", json.dumps(system),
                  "call", "GET", "/v1/systems/mine", "", "call", "DELETE", "/v1/systems/mine", "",
                  "call", "GET", "/v1/systems/mine", "")
    assert [line[:2] for line in lines] == [["ok", "201"], ["ok", "200"], ["ok", "204"], ["refused", "404"]]
    assert json.loads(lines[1][2])["states"] == system["states"] and lines[2][2] == ""


def test_a_step_is_never_sent_twice(drive):
    with scripted(STEPPED, DROP, STEPPED) as server:
        assert [line[0] for line in drive(server.url, *STEP * 3)] == ["ok", "dropped", "ok"]
    assert [request.headers["Idempotency-Key"] for request in server.seen] == [None] * 3


def test_a_creation_is_sent_again_under_its_key(drive):
    create = ("call", "POST", "/v1/jobs?wait=1", "{}")
    with scripted("{}", DROP, DROP, "{}", DROP, DROP, DROP) as server:
        assert [line[0] for line in drive(server.url, *create * 3)] == ["ok", "ok", "dropped"]
    keys = [request.headers["Idempotency-Key"] for request in server.seen]
    assert [keys.count(key) for key in dict.fromkeys(keys)] == [1, 3, 3] and len(keys[0]) == 32


def test_a_late_reply_is_not_taken_for_the_next(drive):
    with scripted(STALL, STEPPED) as server:
        late, next_one = drive(server.url, "timeout", 300, *STEP, "timeout", 0, *STEP)
    assert (late[0], next_one[0]) == ("timeout", "ok") and "within 300 ms" in late[3]


def test_proxy_variables_divert_nothing(daemon, drive):
    with scripted("{}") as proxy:
        [line] = drive(daemon.url, *HEALTH, http_proxy=proxy.url, ALL_PROXY=proxy.url, no_proxy="", NO_PROXY="")
    assert json.loads(line[2])["status"] == "ok" and not proxy.seen


def test_a_stale_write_is_known_by_its_type(daemon, drive):
    path = daemon.request("POST", "/v1/systems", SLIDER).headers["Location"]
    lines = drive(daemon.url, "edit", path, json.dumps(SLIDER | {"horizon": 3}))
    assert lines == [["304", daemon.request("GET", path).headers["ETag"], "costate:precondition_failed"]]


def test_a_socket_and_a_token(own, drive, tmp_path):
    (tmp_path / "token").write_text("a-token-of-some-length\n")
    own.start("--socket", tmp_path / "socket", "--token-file", tmp_path / "token")
    url, request = f"unix:{tmp_path}/socket", ("call", "GET", "/v1/jobs", "")
    assert drive(url, *request)[0][:2] == ["refused", "401"]
    assert drive(url, *request, COSTATE_TOKEN="a-token-of-some-length")[0][:2] == ["ok", "200"]
    assert "line break" in drive(url, *request, COSTATE_TOKEN="a\r\nb")[0][3]


def test_https_needs_a_trusted_certificate(drive, own, tmp_path):
    certificate, key = make_certificate(tmp_path)
    url = own.start("--tls-cert", certificate, "--tls-key", key).url.replace("http", "https")
    assert drive(url, *HEALTH)[0][0] == "tls"
    assert drive(url, *HEALTH, COSTATE_CA_FILE=str(certificate))[0][0] == "ok"


def test_no_daemon_or_no_url(drive):
    with closed_port() as url:
        assert drive(url, *STEP) == [["unreachable", "0", "", f"no daemon answers at {url}: could not connect"]]
        for wrong in (url.removeprefix("http://"), url.replace("http", "ftp"), url + "?x", "unix:", "http://"):
            assert "is not a daemon's URL" in drive(wrong)[0][3]
