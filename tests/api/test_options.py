"""Starting up: options, variables, and what the daemon refuses to run with."""
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Daemon, run_to_exit


def test_help_and_version() -> None:
    assert "--token-file FILE" in run_to_exit("--help").stdout
    assert run_to_exit("--version").stdout.startswith("costated 0.")


@pytest.mark.parametrize("arguments, words", [
    ("--wrokers 2", "did you mean --workers?"),
    ("--workers many", "must be a number"),
    ("--workers -1", "from 0 to 1024"),
    ("--workers", "needs a value"),
    ("stray", "unknown option"),
    ("--simd avx3", "instruction set"),
    ("--listen 8080", "HOST:PORT"),
    ("--listen 127.0.0.1:70000", "HOST:PORT"),
    ("--listen 0.0.0.0:0", "needs a token"),
    ("--token-file /dev/null", "one line of text"),
])
def test_bad_options(tmp_path: Path, arguments: str, words: str) -> None:
    ended = run_to_exit("--db", tmp_path / "db", *arguments.split())
    assert ended.returncode != 0 and words in ended.stderr
    assert not (tmp_path / "db").exists()


def test_options_win_over_variables(own: Daemon) -> None:
    own.start("--workers", 3, COSTATE_WORKERS="5", COSTATE_SIMD="baseline")
    assert "with 3 workers and baseline" in own.log.read_text()
    assert "COSTATE_MAX_QUEUE" in run_to_exit(COSTATE_MAX_QUEUE="0").stderr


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
