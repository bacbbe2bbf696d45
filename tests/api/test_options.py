"""Starting up: options, variables, and what the daemon refuses to run with."""
from pathlib import Path

import pytest

from harness import Daemon, run_to_exit, wait_until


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
    ("--to copy.db", "not an option of 'serve'"),
    ("--tls-cert /dev/null", "needs both"),
    ("--tls-cert /dev/null --tls-key /dev/null", "not a PEM certificate"),
    ("--token-file /dev/null", "one line of text"),
])
def test_bad_options(tmp_path: Path, arguments: str, words: str) -> None:
    ended = run_to_exit("--db", tmp_path / "db", *arguments.split())
    assert ended.returncode != 0 and words in ended.stderr
    assert not (tmp_path / "db").exists()


def test_options_win_over_variables(own: Daemon) -> None:
    own.start("--workers", 3, COSTATE_WORKERS="5", COSTATE_SIMD="baseline")
    wait_until(lambda: [(event["workers"], event["simd"]) for event in own.events("started")] == [(3, "baseline")])
    assert "COSTATE_MAX_QUEUE" in run_to_exit(COSTATE_MAX_QUEUE="0").stderr
