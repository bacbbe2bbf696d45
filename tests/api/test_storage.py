"""The database file: whatever is wrong with it, the error is clear and nothing is lost."""
import gzip
import json
import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

from harness import PROGRAM, ROOT, Daemon, run_to_exit, wait_until
from samples import SLIDER, linear_network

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


@pytest.mark.parametrize("kind, name", [(0x6969, "NFS"), (0xFE534D42, "SMB")])
def test_a_network_file_system_is_refused(own: Daemon, tmp_path: Path, kind: int, name: str) -> None:
    own.start().stop()
    share = tmp_path / "share"
    share.mkdir()
    mounted = {"LD_PRELOAD": str(Path(PROGRAM).with_name("disk_type.so")), "DISK_TYPE": str(kind),
               "ASAN_OPTIONS": "verify_asan_link_order=0"}
    for command in (["--listen", "127.0.0.1:0"], ["restore", "--from", own.database]):
        ended = run_to_exit(*command, "--db", share / "test.db", **mounted)
        assert ended.returncode == 1 and f"network file system ({name})" in ended.stderr
    assert not list(share.iterdir())
    assert run_to_exit("backup", "--db", own.database, "--to", share / "copy.db", **mounted).returncode == 0


@pytest.mark.parametrize("mount, name", [("ada@lab:/data {} fuse.sshfs", "sshfs"),
                                         ("mountpoint-s3 {} fuse", "mountpoint-s3"),
                                         ("fuse-overlayfs {} fuse.fuse-overlayfs", None),
                                         ("ada@lab:/data {}d fuse.sshfs", None)])
def test_a_fuse_mount_is_refused_if_it_is_remote(own: Daemon, tmp_path: Path, mount: str, name: str | None) -> None:
    own.start().stop()
    share, mounts = tmp_path / "share", tmp_path / "mounts"
    share.mkdir()
    mounts.write_text(f"{mount.format(share.resolve())} rw 0 0\n/dev/sda1 / ext4 rw 0 0\n")
    ended = run_to_exit("restore", "--from", own.database, "--db", share / "test.db", DISK_TYPE=str(0x65735546),
                        DISK_MOUNTS=str(mounts), LD_PRELOAD=str(Path(PROGRAM).with_name("disk_type.so")),
                        ASAN_OPTIONS="verify_asan_link_order=0")
    assert ended.returncode == bool(name) and (not name or f"network file system ({name})" in ended.stderr)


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
    assert own.query("PRAGMA auto_vacuum") == [(2,)]  # so it can give room back
    own.start()
    for job in record["unfinished"]:
        assert own.result(job)["status"] == "optimal"


def test_the_present_format_has_a_fixture(own):
    (version,), = own.start().query("PRAGMA user_version")
    assert f"format-{version}.db.gz" in [fixture.name for fixture in FIXTURES], "run tests/make_fixture.py"
