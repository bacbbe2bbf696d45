"""ETag, If-Match and If-None-Match: no write overwrites or deletes what its client has not seen."""
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Daemon
from samples import SLIDER, TRACKER, linear_network

PLAN = {"type": "plan", "system": SLIDER}
CREATIONS = {"systems": SLIDER, "datasets": {"t": [0, 1], "x": [1, 2]}, "models": linear_network(1), "jobs": PLAN,
             "batches": {"request": PLAN, "sweep": {"steps": [1, 2]}}, "controllers": {"system": TRACKER, "steps": 5}}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    """One whose jobs stay as they are."""
    idle = Daemon(tmp_path_factory.mktemp("daemon")).start("--workers", 0)
    yield idle
    idle.stop()


def create(daemon: Daemon, kind: str) -> str:
    return str(daemon.request("POST", f"/v1/{kind}", CREATIONS[kind]).headers["Location"])


def etag_of(daemon: Daemon, path: str) -> str:
    return str(daemon.request("HEAD", path).headers["ETag"])


def test_the_second_writer_is_told(own: Daemon) -> None:
    path = "/v1/systems/slider"
    read = own.start().request("POST", "/v1/systems", SLIDER).headers["ETag"]
    first = own.request("PUT", path, SLIDER | {"horizon": 2}, If_Match=read)
    assert first.status == 200 and read != first.headers["ETag"] == etag_of(own, path)
    own.kill()
    own.start().request("PUT", path, SLIDER | {"horizon": 3}, If_Match=read).assert_problem(412, "slider has changed")
    own.request("DELETE", path, If_Match=read).assert_problem(412, "slider has changed")
    assert own.get(path)["horizon"] == 2
    own.call("DELETE", path, If_Match=first.headers["ETag"])
    for tags in (read, "*"):
        own.request("PUT", path, SLIDER, If_Match=tags).assert_problem(412, "has been deleted")
        assert own.request("DELETE", path, If_Match=tags).status == 404


def test_of_writers_at_once_none_is_lost(daemon: Daemon) -> None:
    path, system = "/v1/systems/counter", SLIDER | {"name": "counter", "horizon": 1}

    def increment(_: int) -> int:
        read = daemon.request("GET", path)
        changed = system | {"horizon": read.json["horizon"] + 1}
        return daemon.request("PUT", path, changed, If_Match=read.headers["ETag"]).status

    with ThreadPoolExecutor(8) as threads:
        created = threads.map(lambda _: daemon.request("PUT", path, system, If_None_Match="*").status, range(8))
        assert sorted(created) == [201] + [412] * 7
        statuses = list(threads.map(increment, range(64)))
    assert set(statuses) <= {200, 412} and daemon.get(path)["horizon"] == 1 + statuses.count(200)


@pytest.mark.parametrize("kind", CREATIONS)
def test_everything_has_a_tag(daemon: Daemon, kind: str) -> None:
    path = create(daemon, kind)
    whole = daemon.request("GET", path)
    etag = whole.headers["ETag"]
    same = daemon.request("GET", path, If_None_Match=etag)
    assert (same.status, same.body, same.headers["ETag"]) == (304, b"", etag)
    assert same.headers["Content-Length"] in (None, str(len(whole.body)))
    daemon.request("DELETE", path, If_Match='"other"').assert_problem(412, "has changed")
    daemon.request("DELETE", path, If_None_Match="*").assert_problem(412, "exists")
    assert daemon.request("GET", path).body == whole.body
    assert [daemon.request("DELETE", path, If_Match=etag).status for _ in range(2)] == [204, 404]


@pytest.mark.parametrize("kind, action, body", [("controllers", "step", {"state": {"x": 0}}), ("jobs", "cancel", None),
                                                ("batches", "cancel", None)])
def test_what_moves_on_is_kept(daemon: Daemon, kind: str, action: str, body: object) -> None:
    path = create(daemon, kind)
    etag = etag_of(daemon, path)
    daemon.post(f"{path}/{action}", body)
    assert daemon.request("DELETE", path, If_Match=etag).status == 412
    assert daemon.request("GET", path, If_None_Match=etag).status == 200


def test_either_a_step_or_a_deletion_comes_first(daemon: Daemon) -> None:
    with ThreadPoolExecutor(2) as threads:
        for _ in range(10):
            path = create(daemon, "controllers")
            deletion = threads.submit(daemon.request, "DELETE", path, If_Match=etag_of(daemon, path))
            step = threads.submit(daemon.request, "POST", f"{path}/step", {"state": {"x": 0}})
            assert (deletion.result().status, step.result().status) in ((204, 404), (412, 200))


@pytest.mark.parametrize("tags, if_match, if_none_match", [
    ("TAG", 200, 304), ("*", 200, 304), ('"a,b" ,, W/"c",TAG', 200, 304), ("W/TAG", 412, 304), ('"a"', 412, 200),
    ('""', 412, 200), ("", 412, 200), ("abc", 400, 400), ('"abc', 400, 400), ("TAGx", 400, 400), ("W/", 400, 400)])
def test_how_tags_compare(daemon: Daemon, tags: str, if_match: int, if_none_match: int) -> None:
    path = "/v1/systems/pendulum"
    tags = tags.replace("TAG", etag_of(daemon, path))
    assert daemon.request("GET", path, If_Match=tags).status == if_match
    assert daemon.request("GET", path, If_None_Match=tags).status == if_none_match


def test_tags_may_come_on_several_lines(daemon: Daemon) -> None:
    path = "/v1/systems/pendulum"
    assert daemon.request("GET", path, If_Match='"a"', if_match=etag_of(daemon, path)).status == 200


def test_each_form_has_its_own_tag(daemon: Daemon) -> None:
    path = create(daemon, "datasets")
    csv = daemon.request("GET", path, Accept="text/csv", If_None_Match=etag_of(daemon, path))
    assert (csv.status, csv.headers["Vary"]) == (200, "Accept")


def test_a_condition_is_never_ignored(daemon: Daemon) -> None:
    job = create(daemon, "jobs")
    daemon.request("POST", f"{job}/cancel", If_Match=etag_of(daemon, job)).assert_problem(412, "has no ETag")
    assert daemon.get(job)["state"] == "queued"
