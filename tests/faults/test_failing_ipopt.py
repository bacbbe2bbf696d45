"""Ipopt has a process of its own. Whatever that does, the daemon goes on, and says what happened."""
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from pytest import approx

from cluster import Nats, Worker
from harness import PROGRAM, Daemon, wait_until
from samples import ENDLESS, SLIDER, TRACKER

PLAN = {"system": SLIDER, "steps": 5, "solver": "ipopt"}
JOB = PLAN | {"type": "plan"}
# Every attempt fails, so `auto` gets as far as Ipopt.
HOPELESS = {"system": SLIDER | {"running_cost": "sqrt(-1 - u^2)"}, "steps": 5}


def proc(pid, name):
    """Empty once the process has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def children(parent):
    """Including those that have ended and were not waited for."""
    return [int(pid) for pid in os.listdir("/proc")
            if pid.isdigit() and f"\nPPid:\t{parent.process.pid}\n" in proc(pid, "status")]


def started_child(parent):
    wait_until(lambda: [proc(pid, "comm") for pid in children(parent)] == ["costate-ipopt\n"])
    return children(parent)[0]


def files(pid):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(os.readlink(link))
    return found


def listening(*pids):
    """The local addresses at which they take connections or datagrams."""
    table = subprocess.run(["ss", "--listening", "--numeric", "--processes", "--tcp", "--udp", "--unix", "--oneline"],
                           check=True, capture_output=True, text=True).stdout
    return [row.split()[4] for row in table.splitlines() if any(f"pid={pid}," in row for pid in pids)]


@pytest.fixture
def order(own, tmp_path):
    """Starts the daemon, and gives the file that tells its Ipopt what to do."""
    file = tmp_path / "order"
    file.touch()
    own.start("--workers", 1, "--memory", 64, LD_PRELOAD=str(Path(PROGRAM).with_name("failing_ipopt.so")),
              FAILING_IPOPT=str(file), ASAN_OPTIONS="verify_asan_link_order=0")
    return file


@pytest.mark.parametrize("how, status, words", [
    ("crash", 500, "Ipopt's process crashed (Segmentation fault)"),
    ("exit", 500, 'Ipopt\'s process quit, after saying "** MPI_ABORT called"'),
    ("grow", 422, "64 MB")])
def test_a_failure_costs_only_its_own_request(own: Daemon, order: Path, how: str, status: int, words: str) -> None:
    controller = own.post("/v1/controllers", {"system": TRACKER, "steps": 5, "deadline_ms": 20000})["id"]
    order.write_text(how)
    own.request("POST", "/v1/plan", PLAN).assert_problem(status, words)
    job = own.post("/v1/jobs?wait=30", JOB)
    assert job["state"] == "failed" and words in job["error"]
    assert children(own) == []
    assert own.post(f"/v1/controllers/{controller}/step", {"state": {"x": 0}})["status"] == "optimal"
    order.write_text("")
    assert own.post("/v1/plan", PLAN)["cost"] == approx(1)
    assert own.events("started")  # and the log is still all JSON


def test_the_default_solver_keeps_its_own_finding(own: Daemon, order: Path) -> None:
    usual = own.post("/v1/plan", HOPELESS)
    order.write_text("crash")
    plan = own.post("/v1/plan", HOPELESS)
    assert plan["status"] == usual["status"] == "diverged"
    assert plan["reason"] == usual["reason"] + ". In a further attempt, Ipopt's process crashed (Segmentation fault)"


def test_a_hang_ends_with_the_time_limit_a_cancellation_or_the_daemon(own: Daemon, order: Path) -> None:
    order.write_text("hang")
    assert own.post("/v1/plan", PLAN | {"time_limit": 0.2})["status"] == "time_limit"
    assert children(own) == []
    job = own.submit(JOB)
    started_child(own)
    own.post(f"{job}/cancel")
    wait_until(lambda: not children(own))
    job = own.submit(JOB)
    child = started_child(own)
    own.stop()
    assert own.states_of(job) == ["queued"] and not proc(child, "status")


@pytest.mark.parametrize("state", ["idle", "hang", "stopped"])
def test_it_dies_with_its_daemon(own: Daemon, order: Path, state: str) -> None:
    order.write_text("" if state == "idle" else "hang")
    job = own.submit(JOB)
    child = started_child(own)
    if state == "idle":
        own.result(job)
    else:
        wait_until(lambda: str(order) in files(child))
    if state == "stopped":
        os.kill(child, signal.SIGSTOP)
    own.kill()
    wait_until(lambda: not proc(child, "cmdline"))


def test_it_yields_to_controllers_and_leaves_stopping_to_the_daemon(own: Daemon, order: Path) -> None:
    order.write_text("hang")
    job = own.submit(JOB)
    child = started_child(own)
    os.kill(child, signal.SIGTERM)
    assert os.sched_getscheduler(child) == os.SCHED_OTHER
    own.post("/v1/controllers", {"system": TRACKER, "steps": 5})
    wait_until(lambda: os.sched_getscheduler(child) == os.SCHED_IDLE)
    assert proc(child, "oom_score_adj") == "1000\n"
    os.kill(child, signal.SIGKILL)
    assert "was killed" in own.get(f"{job}?wait=30")["error"]


def test_a_process_is_used_again_unless_it_has_yielded_or_died(own: Daemon) -> None:
    def solving_child():
        assert own.post("/v1/plan", PLAN)["cost"] == approx(1)
        return started_child(own)

    own.start()
    first = solving_child()
    assert solving_child() == first
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: "zombie" in proc(first, "status"))
    controller = own.post("/v1/controllers", {"system": TRACKER, "steps": 5})["id"]
    assert os.sched_getscheduler(solving_child()) == os.SCHED_IDLE
    own.call("DELETE", f"/v1/controllers/{controller}")
    assert os.sched_getscheduler(solving_child()) == os.SCHED_OTHER


def test_nothing_listens_unasked_or_needs_a_home(own: Daemon, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Debian 13's Ipopt would do both, in any process that loads it."""
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    with Nats(tmp_path) as nats:
        own.start("--nats", nats.url, "--workers", 0)
        worker = Worker(tmp_path / "worker", nats.url, own.url)
        try:
            assert own.post("/v1/plan", PLAN)["cost"] == approx(1)
            job = own.submit(ENDLESS | {"solver": "ipopt", "steps": 100})
            wait_until(lambda: own.get(job)["progress"].get("iteration"))
            ipopts = [started_child(own), started_child(worker)]
            assert listening(own.process.pid, worker.process.pid, *ipopts) == [f"127.0.0.1:{own.port}"]
            for parent, child in zip((own, worker), ipopts):
                assert "libipopt" in proc(child, "maps") and "libipopt" not in proc(parent.process.pid, "maps")
                assert sorted(name.partition(":")[0] for name in files(child)) == ["/memfd", "pipe", "pipe", "socket"]
        finally:
            worker.stop()
    assert not list(scratch.iterdir())
