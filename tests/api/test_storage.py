"""The database file: whatever is wrong with it or its disk, the error is clear and nothing is lost."""
import gzip
import json
import os
import resource
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from pytest import approx

from harness import PROGRAM, ROOT, Daemon, run_to_exit, wait_until
from samples import SLIDER, linear_network, tank_log

PLAN = {"type": "plan", "system": SLIDER}
FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("*.db.gz"))


def refusal(database: Path) -> str:
    ended = run_to_exit("--listen", "127.0.0.1:0", "--db", database)
    assert ended.returncode == 1
    return ended.stderr


def test_one_daemon_per_file(own: Daemon) -> None:
    own.start()
    assert "another costated is using it" in refusal(own.database)
    assert own.get("/v1/systems/pendulum")["name"] == "pendulum"


def test_newer_file_is_refused(own: Daemon) -> None:
    own.start().stop()
    with closing(sqlite3.connect(own.database)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        database.execute("PRAGMA user_version = 999")
    assert "newer costate" in refusal(own.database)


def test_foreign_files_are_left_alone(tmp_path: Path) -> None:
    notes, other = tmp_path / "notes.txt", tmp_path / "other.db"
    notes.write_text("not a database\n" * 100)
    with closing(sqlite3.connect(other)) as database:
        database.execute("CREATE TABLE recipes (name)")
    before = notes.read_bytes(), other.read_bytes()
    assert "not a database" in refusal(notes)
    assert "another program's" in refusal(other)
    assert (notes.read_bytes(), other.read_bytes()) == before


def test_read_only_file(own):
    model = own.start().post("/v1/models", linear_network(2))["id"]
    own.stop()
    own.database.chmod(0o400)
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    ended = subprocess.run([*unprivileged, PROGRAM, "--listen", "127.0.0.1:0", "--db", own.database],
                           capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1 and "read-only" in ended.stderr
    own.database.chmod(0o600)
    assert own.start().get(f"/v1/models/{model}") == linear_network(2)


def test_locked_file_refuses_writers_and_serves_readers(own):
    own.start()
    with closing(sqlite3.connect(own.database)) as database, ThreadPoolExecutor(8) as threads:
        database.execute("BEGIN IMMEDIATE")
        writes = [threads.submit(own.request, "POST", "/v1/jobs", PLAN) for _ in range(8)]
        assert own.post("/v1/plan", {"system": "bioreactor"})["status"] == "optimal"
        for write in writes:
            write.result().assert_problem(503, "another program has locked the database")
            assert write.result().headers["Retry-After"]
    assert own.get("/v1/jobs")["items"] == []
    assert own.result(own.submit(PLAN))["cost"] == approx(1)


@contextmanager
def file_size_limit(daemon):
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (600_000, limit[1]))
    yield "disk I/O error"
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)


@contextmanager
def full_disk(daemon):
    ballast = daemon.database.with_name("ballast")
    ballast.write_bytes(bytes(shutil.disk_usage(ballast.parent).free - 200_000))
    yield "disk is full"
    ballast.unlink()


@pytest.fixture(params=[file_size_limit, full_disk])
def shortage(request, own, tmp_path):
    if request.param is not full_disk:
        yield request.param
        return
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a small disk can only be mounted by root")
    own.database = disk / "test.db"
    yield request.param
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_result_waits_for_room_on_the_disk(own, shortage):
    dataset = own.start().upload(tank_log(0.2))
    with shortage(own) as words:
        own.request("POST", "/v1/datasets", {"t": list(range(200_000))}).assert_problem(503, words)
        job = own.submit({"type": "simulate", "system": SLIDER, "controls": {"u": 1}, "steps": 30_000})
        own.wait_for_fault(words)
        assert own.get(job)["state"] == "running"
        assert [item["id"] for item in own.get("/v1/datasets")["items"]] == [dataset]
    assert own.result(job)["states"]["x"][-1] == approx(1)
    assert own.query("PRAGMA integrity_check") == [("ok",)]


def test_backup_of_a_busy_daemon(own, tmp_path):
    restored = Daemon(tmp_path / "restored")
    restored.database.parent.mkdir()
    model = own.start().post("/v1/models", linear_network(2))["id"]
    with ThreadPoolExecutor() as threads:
        jobs = [own.submit(PLAN)]
        backup = threads.submit(run_to_exit, "backup", "--db", own.database, "--to", restored.database)
        while not backup.done():
            jobs.append(own.submit(PLAN))
    assert backup.result().returncode == 0 and restored.database.stat().st_mode & 0o777 == 0o600
    assert "File exists" in run_to_exit("backup", "--db", own.database, "--to", restored.database).stderr
    assert restored.query("PRAGMA integrity_check") == [("ok",)]
    try:
        assert restored.start().get(f"/v1/models/{model}") == linear_network(2)
        assert restored.result(jobs[0])["cost"] == approx(1)
    finally:
        restored.stop()


@pytest.mark.parametrize("source, words", [("absent.db", "No such file"), (__file__, "not a database")])
def test_failed_backup_leaves_no_copy(tmp_path, source, words):
    ended = run_to_exit("backup", "--db", tmp_path / source, "--to", tmp_path / "copy.db")
    assert ended.returncode == 1 and words in ended.stderr and not list(tmp_path.iterdir())
    assert "needs --to" in run_to_exit("backup").stderr


def test_only_a_retention_deletes_and_only_ended_jobs(own):
    old, recent = own.start().submit(PLAN), own.submit(PLAN)
    model = own.post("/v1/models", linear_network(2))["id"]
    own.result(old), own.result(recent), own.stop()
    waiting = own.start("--workers", 0).submit(PLAN)
    own.stop()
    own.query("UPDATE documents SET created = '2001-01-01T00:00:00.000Z'")
    own.query("UPDATE jobs SET created = '2001-01-01T00:00:00.000Z'")
    own.query("UPDATE jobs SET ended = created WHERE id = ?", Path(old).name)
    own.start("--workers", 0).stop()
    assert own.query("SELECT count(*) FROM jobs") == [(3,)]
    own.start("--workers", 0, "--retention", 30)
    wait_until(lambda: own.request("GET", old).status == 404)
    assert [own.get(job)["state"] for job in (recent, waiting)] == ["succeeded", "queued"]
    assert own.get(f"/v1/models/{model}") == linear_network(2)


def holds(now, then):
    """Whether a reply has all that it once had."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(name in now and holds(now[name], then[name]) for name in then)
    return now == then


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda fixture: fixture.name)
def test_every_earlier_format_opens_whole(own, fixture):
    own.database.write_bytes(gzip.decompress(fixture.read_bytes()))
    record = json.loads(gzip.decompress(fixture.with_name(fixture.name.replace(".db", ".json")).read_bytes()))
    own.start("--workers", 0)
    for path, reply in record["replies"].items():
        assert holds(own.get(path), reply), path
    for path, body, field, value in record["uses"]:
        assert own.post(path, body)[field] == approx(value, rel=1e-4, abs=1e-9), path
    own.stop()
    own.start()
    for job in record["unfinished"]:
        assert own.result(job)["status"] == "optimal"


def test_the_present_format_has_a_fixture(own):
    (version,), = own.start().query("PRAGMA user_version")
    assert f"format-{version}.db.gz" in [fixture.name for fixture in FIXTURES], "run tests/make_fixture.py"
