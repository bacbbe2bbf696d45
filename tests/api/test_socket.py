"""The Unix socket: who may use it, and which files the daemon may replace."""
import stat
import subprocess
from pathlib import Path

from harness import PATIENCE, PROGRAM, Daemon, Reply, UnixConnection, environment, receive, run_to_exit


def get(socket_path: Path, **headers: str) -> Reply:
    connection = UnixConnection(socket_path)
    connection.request("GET", "/v1/systems/pendulum", headers=headers)
    return receive(connection)


def test_socket_beside_tcp(own: Daemon, socket_path: Path) -> None:
    own.start("--socket", socket_path)
    assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
    assert get(socket_path).json == own.get("/v1/systems/pendulum")
    assert get(socket_path, Origin="http://other.name").status == 403
    assert own.request("GET", "/healthz", Host="any.name").status == 403
    own.stop()
    assert not socket_path.exists()


def test_token_holds_for_a_group(own: Daemon, socket_path: Path) -> None:
    socket_path.with_name("token").write_text("secret")
    own.start("--socket", socket_path, "--socket-access", "group", "--token-file", socket_path.with_name("token"))
    assert stat.S_IMODE(socket_path.stat().st_mode) == 0o660
    assert (get(socket_path).status, get(socket_path, Authorization="Bearer secret").status) == (401, 200)


def test_socket_alone(socket_path: Path) -> None:
    command = [PROGRAM, "--listen", "none", "--db", str(socket_path.with_name("db"))]
    assert "add --socket" in run_to_exit(*command[1:]).stderr
    with subprocess.Popen(command, env=environment(COSTATE_SOCKET=str(socket_path)), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline().decode() == f"listening on unix:{socket_path}\n"
            assert get(socket_path).status == 200
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0


def test_only_a_dead_socket_is_replaced(own: Daemon, socket_path: Path) -> None:
    def refused(taken: Path) -> bool:
        ended = run_to_exit("--listen", "none", "--socket", taken, "--db", socket_path.with_name("db"))
        return ended.returncode == 1 and "in use, or is not a socket" in ended.stderr

    notes, link = socket_path.with_name("notes"), socket_path.with_name("link")
    notes.write_text("keep me")
    link.symlink_to(socket_path)
    own.start("--socket", socket_path).kill()
    assert refused(notes) and notes.read_text() == "keep me"
    assert refused(link) and link.is_symlink() and socket_path.is_socket()
    own.start("--socket", socket_path)
    assert refused(socket_path) and get(socket_path).status == 200
