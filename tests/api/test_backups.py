"""A backup is whole or absent, a restore loses nothing, and no file is served with another copy's log."""
import gzip
import re
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

from harness import PATIENCE, PROGRAM, ROOT, Daemon, run_to_exit
from samples import SLIDER, linear_network

PLAN = {"type": "plan", "system": SLIDER}
PAGE = 4096


def add(daemon: Daemon, name: str, size: int = 20_000) -> str:
    return str(daemon.post("/v1/models", linear_network(2) | {"name": name, "metadata": name * size})["id"])


def names(daemon: Daemon) -> str:
    """Of its models, each of which must be whole."""
    models = [daemon.get(f"/v1/models/{item['id']}") for item in daemon.get("/v1/models")["items"]]
    assert all(set(model["metadata"]) == {model["name"]} for model in models)
    return "".join(sorted(model["name"] for model in models))


def succeed(*arguments: object) -> str:
    ended = run_to_exit(*arguments)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def refuse(words: str, folder: Path, *arguments: object) -> None:
    """The program must fail in these words, and leave every database and log in the folder as it was."""
    def contents() -> dict[Path, bytes]:
        return {file: data for file in folder.iterdir()
                if re.search(r"\.db(?!-shm|-ballast)", file.name) and not file.is_symlink()
                and (data := file.read_bytes())}
    before = contents()
    ended = run_to_exit(*arguments)
    assert ended.returncode == 1 and words in ended.stderr, ended.stderr
    assert contents() == before


def copy_pages(source: Path, copy: Path) -> None:
    """As version 0.1.0 made its backups, and as SQLite's shell does."""
    with closing(sqlite3.connect(source)) as database, closing(sqlite3.connect(copy)) as target:
        database.backup(target)


def released_file(path: Path) -> Path:
    path.write_bytes(gzip.decompress((ROOT / "tests/fixtures/format-4.db.gz").read_bytes()))
    return path


def test_backup_of_a_busy_daemon(own: Daemon, tmp_path: Path) -> None:
    restored = Daemon(tmp_path / "restored")
    restored.database.parent.mkdir()
    add(own.start(), "a")
    own.call("DELETE", f"/v1/models/{add(own, 'z')}")
    with ThreadPoolExecutor() as threads:
        jobs = [own.submit(PLAN)]
        backup = threads.submit(succeed, "backup", "--db", own.database, "--to", restored.database)
        while not backup.done():
            jobs.append(own.submit(PLAN))
    backup.result()
    assert list(restored.database.parent.iterdir()) == [restored.database]
    assert restored.database.stat().st_mode & 0o777 == 0o600 and b"zzzz" not in restored.database.read_bytes()
    refuse("File exists", restored.database.parent, "backup", "--db", own.database, "--to", restored.database)
    try:
        assert names(restored.start()) == "a"
        assert restored.result(jobs[0])["cost"] == approx(1)
    finally:
        restored.stop()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_backup_leaves_no_copy(own: Daemon, tmp_path: Path, ending: signal.Signals) -> None:
    add(own.start(), "a", 8_000_000)
    folder = tmp_path / "backups"
    folder.mkdir()
    with subprocess.Popen([PROGRAM, "backup", "--db", own.database, "--to", folder / "copy.db"]) as backup:
        while backup.poll() is None and not list(folder.iterdir()):
            pass
        backup.send_signal(ending)
        backup.wait(PATIENCE)
    if (folder / "copy.db").exists():  # it was quicker
        succeed("restore", "--from", folder / "copy.db", "--db", tmp_path / "new.db")
    elif ending == signal.SIGTERM:
        assert not list(folder.iterdir())


def damage(daemon: Daemon, how: str) -> None:
    data = bytearray(daemon.database.read_bytes())
    if how == "truncated":
        del data[-2 * PAGE:]
    elif how == "empty":
        data.clear()
    else:
        (index,), = daemon.query("SELECT rootpage FROM sqlite_schema WHERE name = 'documents_by_kind'")
        pages = {"index": index - 1, "value": data.index(b"q" * 4000) // PAGE,
                 "end of a value": data.rindex(b"q" * 100) // PAGE}
        data[pages[how] * PAGE:(pages[how] + 1) * PAGE] = bytes(PAGE)
    daemon.database.write_bytes(data)


@pytest.mark.parametrize("how, words", [("truncated", "damaged"), ("index", "damaged"), ("value", "damaged"),
                                        ("end of a value", "damaged"), ("empty", "it is empty")])
def test_a_damaged_file_is_neither_copied_nor_restored(own: Daemon, tmp_path: Path, how: str, words: str) -> None:
    add(own.start(), "q")
    own.stop()
    damage(own, how)
    refuse(words, tmp_path, "backup", "--db", own.database, "--to", tmp_path / "copy.db")
    refuse(words, tmp_path, "restore", "--from", own.database, "--db", released_file(tmp_path / "sound.db"))


def test_a_released_backup_that_was_interrupted_is_not_taken_for_empty(tmp_path: Path) -> None:
    copy = tmp_path / "copy.db"
    with closing(sqlite3.connect(tmp_path / "making", isolation_level=None)) as making:
        making.executescript("PRAGMA cache_size = 1; BEGIN; CREATE TABLE pages AS SELECT randomblob(100000)")
        for ending in ("", "-journal"):
            shutil.copyfile(tmp_path / f"making{ending}", f"{copy}{ending}")
    refuse("never finished", tmp_path, "--listen", "127.0.0.1:0", "--db", copy)
    refuse("never finished", tmp_path, "restore", "--from", copy, "--db", tmp_path / "new.db")


@pytest.mark.parametrize("source, words", [("absent.db", "No such file"), (__file__, "not a database")])
def test_only_a_database_is_copied(tmp_path: Path, source: str, words: str) -> None:
    refuse(words, tmp_path, "backup", "--db", tmp_path / source, "--to", tmp_path / "copy.db")
    refuse(words, tmp_path, "restore", "--from", tmp_path / source, "--db", tmp_path / "new.db")
    assert not list(tmp_path.iterdir())
    assert "needs --to" in run_to_exit("backup").stderr and "needs --from" in run_to_exit("restore").stderr


def test_a_restore_keeps_what_it_replaces(own: Daemon, tmp_path: Path) -> None:
    copy = tmp_path / "copy?%41.db"
    add(own.start(), "a")
    succeed("backup", "--db", own.database, "--to", copy)
    add(own, "b")
    ended = run_to_exit("restore", "--from", copy, "--db", own.database)
    assert ended.returncode == 1 and "another costated is using it" in ended.stderr
    own.kill()
    before = copy.read_bytes()
    kept = Path(succeed("restore", "--from", copy, "--db", own.database).split()[-1])
    assert names(own.start()) == "a" and copy.read_bytes() == before and not list(tmp_path.glob("*partial*"))
    own.stop()
    succeed("restore", "--from", kept, "--db", own.database)
    assert names(own.start()) == "ab"


def test_a_released_backup_is_restored_where_there_is_nothing(own: Daemon, tmp_path: Path) -> None:
    copy_pages(released_file(tmp_path / "released.db"), tmp_path / "copy.db")
    assert succeed("restore", "--from", tmp_path / "copy.db", "--db", own.database) == ""
    assert own.start().get("/v1/systems/slider")["name"] == "slider"


@pytest.mark.parametrize("stranger", ["backup", "released backup", "stopped file", "earlier pages", "none"])
def test_another_copys_log_is_refused(own: Daemon, tmp_path: Path, stranger: str) -> None:
    copy, crashed = tmp_path / "copy.db", tmp_path / "crashed"
    copy_pages(released_file(own.database), copy)
    own.start().stop()
    own.query("DELETE FROM documents WHERE kind = 'model'")
    if stranger == "stopped file":
        shutil.copyfile(own.database, copy)
    add(own.start("--workers", 0), "a")
    if stranger in ("backup", "earlier pages"):
        copy.unlink()
    if stranger == "backup":
        succeed("backup", "--db", own.database, "--to", copy)
    if stranger == "earlier pages":
        copy_pages(own.database, copy)
        add(own, "b", 5_000_000)  # which ends that log
        add(own, "c", 5_000_000)
    add(own, "d")
    expected = names(own)
    own.kill()
    own.database.rename(crashed)
    if stranger != "none":
        shutil.copyfile(copy, own.database)
    refuse("log of another copy", tmp_path, "--listen", "127.0.0.1:0", "--db", own.database)
    assert own.database.exists() == (stranger != "none")
    if stranger != "none":
        refuse("log of another copy", tmp_path, "backup", "--db", own.database, "--to", tmp_path / "mixed.db")
    crashed.rename(own.database)
    assert names(own.start()) == expected


def test_a_released_daemons_log_is_checked_with_its_file(own: Daemon, tmp_path: Path) -> None:
    source, copy = released_file(tmp_path / "released.db"), tmp_path / "copy.db"
    copy_pages(source, copy)
    with closing(sqlite3.connect(source, isolation_level=None)) as database:
        for name in "ab":
            database.execute("PRAGMA wal_checkpoint(RESTART)")
            database.execute("INSERT INTO documents (kind, id, created, summary, body) "
                             "VALUES ('system', ?, '', '{}', json_object('name', ?))", (name, name * 20_000))
        shutil.copyfile(f"{source}-wal", f"{own.database}-wal")
        crashed = subprocess.run(["cat", source], capture_output=True, check=True).stdout  # keeps SQLite's locks
    shutil.copyfile(copy, own.database)
    refuse("If the log is another copy's", tmp_path, "--listen", "127.0.0.1:0", "--db", own.database)
    own.database.write_bytes(crashed)
    own.start()
    assert own.query("SELECT length(body) FROM documents WHERE id IN ('a', 'b')") == [(20_011,)] * 2
