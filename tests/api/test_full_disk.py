"""With no room on the disk there is a way out, nothing is lost unsaid, and all recovers when room returns."""
import os
import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from pytest import approx

from harness import PATIENCE, PROGRAM, Daemon, wait_until
from samples import SLIDER, TRACKER, linear_network

MB = 1 << 20


class SmallDisk:
    """A real file system, which is mounted in a user namespace, and so needs no root."""
    words = "disk is full"

    def __init__(self, daemon: Daemon, holder: int, folder: Path) -> None:
        self.folder = Path(f"/proc/{holder}/root{folder}")
        program = folder.with_name("enter")
        program.write_text(f'#!/bin/sh\nexec nsenter -U -m --preserve-credentials -t {holder} "{PROGRAM}" "$@"\n')
        program.chmod(0o700)
        daemon.program, daemon.database = str(program), folder / "test.db"

    def available(self) -> int:
        disk = os.statvfs(self.folder)
        return disk.f_bavail * disk.f_frsize

    def fill(self, leaving: int = 0) -> None:
        with open(self.folder / "other", "ab") as other:
            other.write(bytes(max(0, self.available() - leaving)))

    def clear(self) -> None:
        (self.folder / "other").unlink()


class SizeLimit:
    """A limit on the size of the daemon's files, which works even where user namespaces are forbidden."""
    words = "File too large"

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon

    def limit(self, size: int) -> None:
        assert self.daemon.process
        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def fill(self, leaving: int = 0) -> None:
        self.limit(self.daemon.database.stat().st_size + leaving)

    def clear(self) -> None:
        self.limit(resource.RLIM_INFINITY)


@pytest.fixture
def disk(own: Daemon, tmp_path: Path) -> Iterator[SmallDisk]:
    folder = tmp_path / "disk"
    folder.mkdir()
    mounting = 'mount -t tmpfs -o size=32m tmpfs "$0" && echo mounted && exec cat'
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", mounting, folder], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            pytest.skip("user namespaces are forbidden here")
        yield SmallDisk(own, holder.pid, folder)


@pytest.fixture(params=["disk", "size limit"])
def shortage(request: pytest.FixtureRequest, own: Daemon) -> Any:
    return request.getfixturevalue("disk") if request.param == "disk" else SizeLimit(own)


def model(size: int) -> dict[str, Any]:
    return linear_network(2) | {"metadata": "m" * size}


def store(daemon: Daemon, size: int) -> str:
    return f"/v1/models/{daemon.post('/v1/models', model(size))['id']}"


def test_a_result_waits_for_room(own: Daemon, shortage: Any) -> None:
    kept = store(own.start(), 1000)
    shortage.fill(leaving=400_000)
    own.request("POST", "/v1/models", model(MB)).assert_problem(503, shortage.words)
    job = own.submit({"type": "simulate", "system": SLIDER, "controls": {"u": 1}, "steps": 30_000})
    own.wait_for_fault(shortage.words)
    assert own.get(job)["state"] == "running"
    assert [f"/v1/models/{item['id']}" for item in own.get("/v1/models")["items"]] == [kept]
    shortage.clear()
    assert own.result(job)["states"]["x"][-1] == approx(1)


def test_deleting_makes_room(own: Daemon, shortage: Any) -> None:
    first, second = store(own.start(), 6 * MB), store(own, MB)
    own.stop()
    own.start()
    shortage.fill()
    own.request("POST", "/v1/models", model(MB)).assert_problem(503, shortage.words)
    own.call("DELETE", first)
    assert own.get(store(own, 2 * MB)) == model(2 * MB) and own.get(second) == model(MB)


def test_a_daemon_starts_on_a_full_disk_and_gives_room_back(own: Daemon, disk: SmallDisk) -> None:
    models = [store(own.start(), 3 * MB), store(own, 3 * MB), store(own, 1000)]
    for end, doomed in zip((own.kill, own.stop), models):
        end()
        disk.fill()
        own.start()
        disk.fill()
        own.call("DELETE", doomed)
        assert disk.available() > 2 * MB
    assert own.get(models[-1]) == model(1000)


def test_a_batch_is_listed_and_deleted_with_no_room(own: Daemon, disk: SmallDisk) -> None:
    own.start(SQLITE_TMPDIR=str(own.database.parent))
    request = {"type": "simulate", "system": SLIDER, "controls": {"u": 1}}
    batch = "/v1/batches/" + own.post("/v1/batches?wait=30&detail=counts",
                                      {"request": request, "sweep": {"steps": list(range(3000, 3030))}})["id"]
    disk.fill()
    assert [len(job["result"]["time"]) for job in own.get(f"{batch}?detail=results")["jobs"]] == [*range(3001, 3031)]
    own.call("DELETE", batch)
    assert disk.available() > 2 * MB and own.get("/v1/jobs")["items"] == []


def test_a_batch_too_large_for_the_room_goes_in_portions(own: Daemon, disk: SmallDisk) -> None:
    request = {"type": "plan", "system": SLIDER | {"description": "d" * 1500}}
    batch = own.start("--workers", 0).post("/v1/batches?detail=counts", {
        "request": request, "cases": [{"system": {"description": f"{i:1500}"}} for i in range(1500)]})
    own.stop()
    own.start("--workers", 0)
    disk.fill()
    own.call("DELETE", f"/v1/batches/{batch['id']}")
    assert own.get("/v1/jobs")["items"] == own.get("/v1/batches")["items"] == []
    assert disk.available() > 4 * MB


def test_changes_that_cannot_be_stored_are_said_until_they_are(own: Daemon) -> None:
    path = "/v1/controllers/" + own.start("--log", "jobs").post("/v1/controllers", {"system": TRACKER})["id"]
    shortage = SizeLimit(own)

    def step(limit: float) -> Any:
        return own.post(f"{path}/step", {"state": {"x": 0}, "bounds": {"u": {"max": limit}}})

    def degrade(limit: float) -> None:
        shortage.limit(8192)  # which the daemon's own log stays under
        step(limit)
        wait_until(lambda: own.get("/healthz")["status"] == "degraded")

    degrade(0.5)
    assert shortage.words in own.get("/healthz")["warnings"][0]
    assert step(0.5)["warnings"] == own.get("/healthz")["warnings"]
    shortage.clear()
    wait_until(lambda: own.get("/healthz")["status"] == "ok")
    assert "0.5" in own.query("SELECT changes FROM controller_changes")[0][0] and "warnings" not in step(0.5)

    degrade(0.25)
    assert own.process
    own.process.terminate()
    assert own.process.wait(PATIENCE) == 1 and "latest changes are not stored" in own.log.read_text()
    own.kill()
    own.start()
    assert own.post(f"{path}/step", {"state": {"x": -9}})["control"]["u"] == approx(0.25, abs=1e-4)


def test_a_stop_stores_changes_in_the_room_that_was_held_back(own: Daemon, disk: SmallDisk) -> None:
    path = "/v1/controllers/" + own.start().post("/v1/controllers", {"system": TRACKER, "steps": 5})["id"]
    own.stop()
    own.start()
    disk.fill()
    own.post(f"{path}/step", {"state": {"x": 0}, "bounds": {"u": {"max": 0.25}}})
    wait_until(lambda: own.get("/healthz")["status"] == "degraded")
    own.stop()
    assert not list(own.log.parent.glob("costate-*"))
    assert own.start().get(path)["changes"]["bounds"]["u"]["max"] == 0.25
