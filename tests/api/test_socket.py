"""The Unix socket: who may use it, and which files the daemon may replace."""
import http.client
import socket
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from harness import PATIENCE, PROGRAM, Daemon, Reply, environment, receive, run_to_exit


@pytest.fixture
def path() -> Iterator[Path]:
    """Short enough for a socket, which pytest's own need not be."""
    with TemporaryDirectory() as folder:
        yield Path(folder) / "s"


def get(path: Path, **headers: str) -> Reply:
    connection = http.client.HTTPConnection("any.name")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(str(path))
    connection.request("GET", "/v1/systems/pendulum", headers=headers)
    return receive(connection)


def test_socket_beside_tcp(own: Daemon, path: Path) -> None:
    own.start("--socket", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert get(path).json == own.get("/v1/systems/pendulum")
    assert get(path, Origin="http://other.name").status == 403
    assert own.request("GET", "/healthz", Host="any.name").status == 403
    own.stop()
    assert not path.exists()


def test_token_holds_for_a_group(own: Daemon, path: Path) -> None:
    path.with_name("token").write_text("secret")
    own.start("--socket", path, "--socket-access", "group", "--token-file", path.with_name("token"))
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert (get(path).status, get(path, Authorization="Bearer secret").status) == (401, 200)


def test_socket_alone(path: Path) -> None:
    command = [PROGRAM, "--listen", "none", "--db", str(path.with_name("db"))]
    assert "add --socket" in run_to_exit(*command[1:]).stderr
    with subprocess.Popen(command, env=environment(COSTATE_SOCKET=str(path)), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline().decode() == f"listening on unix:{path}\n"
            assert get(path).status == 200
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0


def test_only_a_dead_socket_is_replaced(own: Daemon, path: Path) -> None:
    def refused(taken: Path) -> bool:
        ended = run_to_exit("--listen", "none", "--socket", taken, "--db", path.with_name("db"))
        return ended.returncode == 1 and "in use, or is not a socket" in ended.stderr

    notes, link = path.with_name("notes"), path.with_name("link")
    notes.write_text("keep me")
    link.symlink_to(path)
    own.start("--socket", path).kill()
    assert refused(notes) and notes.read_text() == "keep me"
    assert refused(link) and link.is_symlink() and path.is_socket()
    own.start("--socket", path)
    assert refused(path) and get(path).status == 200
