"""What remote workers cost: the overhead per job, the rate that a daemon can feed, and recovery from a death."""
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from daemon import Daemon
from report import Report

TINY = {"type": "simulate", "system": "bioreactor", "steps": 1, "controls": {"u": 0}}
LONG = {"type": "plan", "system": "rocket_landing", "steps": 2000, "substeps": 4, "starts": 256}
BATCH_JOBS = 5000
RECOVERY_SECONDS = 15
STARTUP_SECONDS = 30


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def nats_server() -> Iterator[str]:
    program = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin") or "nats-server"
    with (tempfile.TemporaryDirectory() as folder,
          running(program, "-js", "-a", "127.0.0.1", "-p=-1", "-sd", folder, "--ports_file_dir", folder) as server):
        ports = Path(folder, f"nats-server_{server.pid}.ports")
        deadline = time.perf_counter() + STARTUP_SECONDS
        while not (ports.exists() and ports.read_text().endswith("}")):
            if server.poll() is not None or time.perf_counter() > deadline:
                raise RuntimeError("nats-server did not start")
            time.sleep(0.01)
        yield json.loads(ports.read_text())["nats"][0]


def hire(stack: ExitStack, nats: str, daemon: Daemon, threads: int) -> subprocess.Popen[bytes]:
    return stack.enter_context(running(
        os.environ.get("COSTATED", "build/costated"), "worker", "--nats", nats, "--workers", str(threads),
        "--server", f"http://127.0.0.1:{daemon.port}"))


def run_batch(daemon: Daemon, request: dict[str, object], jobs: int) -> None:
    batch = daemon.call("/v1/batches?wait=600&detail=counts", request=request, cases=[{}] * jobs)
    if batch["state"] != "succeeded":
        raise RuntimeError(batch)


def measure(report: Report, label: str, daemon: Daemon) -> None:
    body = json.dumps(TINY).encode()
    trip = statistics.median(daemon.send("/v1/jobs?wait=60", body)[1] for _ in range(500))
    start, cpu = time.perf_counter(), daemon.cpu_seconds()
    run_batch(daemon, TINY, BATCH_JOBS)
    report.row(label, trip, BATCH_JOBS / (time.perf_counter() - start), 1e3 * (daemon.cpu_seconds() - cpu) / BATCH_JOBS)


def report_cost(nats: str, threads: int) -> None:
    """Makes the reports that so many busy workers would."""
    with Daemon("--workers", "0", "--nats", nats, "--lease", "60") as daemon:
        version = daemon.call("/healthz")["version"]
        reports = []
        for job in daemon.call("/v1/batches", request=TINY, cases=[{}] * threads)["jobs"]:
            lease = json.loads(daemon.send(f"/v1/jobs/{job['id']}/lease?version={version}", b"")[0])
            progress = {"fraction": 0.5, "phase": "training", "iteration": 1, "objective": 0.1}
            reports.append((f"/v1/jobs/{job['id']}/progress", json.dumps(lease | {"progress": progress}).encode()))
        cpu = daemon.cpu_seconds()
        for path, body in reports * 20:
            daemon.send(path, body)
        print(f"\nA report takes the daemon {1e6 * (daemon.cpu_seconds() - cpu) / (20 * threads):.0f} µs, "
              f"with {threads} jobs running.")


def recovery(report: Report, nats: str) -> None:
    with Daemon("--workers", "0", "--nats", nats) as daemon, ExitStack() as stack:
        doomed = hire(stack, nats, daemon, 1)
        path = "/v1/jobs/" + daemon.call("/v1/jobs", **LONG)["id"]
        while not (first := daemon.call(path)["started"]):
            time.sleep(0.05)
        hire(stack, nats, daemon, 1)
        time.sleep(1)
        doomed.kill()
        start = time.perf_counter()
        while daemon.call(path)["started"] in (first, None) and time.perf_counter() < start + 4 * RECOVERY_SECONDS:
            time.sleep(0.05)
        seconds = time.perf_counter() - start
    print(f"\nA killed worker's job ran again after {seconds:.1f} s.")
    report.target(f"a killed worker's job goes to another within {RECOVERY_SECONDS} s", seconds < RECOVERY_SECONDS)


def remote(report: Report) -> None:
    report.table("Jobs that compute almost nothing", "workers", "round trip of one, ms", "jobs per second in a batch",
                 "daemon's CPU per job, ms")
    with Daemon("--workers", "2") as daemon:
        measure(report, "2 local", daemon)
    with nats_server() as nats:
        for processes, threads in ((1, 1), (2, 4), (4, 64)):
            with Daemon("--workers", "0", "--nats", nats) as daemon, ExitStack() as stack:
                for _ in range(processes):
                    hire(stack, nats, daemon, threads)
                time.sleep(1)
                measure(report, f"{processes * threads} remote", daemon)
        report_cost(nats, 1000)
        recovery(report, nats)
