"""Black boxes from measured logs: their errors on the test records, and their speed against jax-sysid."""
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from daemon import Daemon
from measured_logs import MeasuredLog, available_logs
from report import Report
from thesis import SEED
from training import one_core

SECONDS, SEEDS, LEAD = 60, 3, 10


def scored(daemon: Daemon, log: MeasuredLog, kind: str, **request: object) -> tuple[float, float, int]:
    """The test error, the training's seconds with the upload, and the model's order."""
    began = time.perf_counter()
    result = log.black_box(daemon, kind, **request)
    seconds = time.perf_counter() - began
    return log.test_error(daemon, result["system"], result["model"]), seconds, len(result["system"]["states"])


def black_box(report: Report) -> None:
    """On two cores."""
    report.table("Test RMSE, from only a log", "set", "linear", "its seconds", "network, by seed", "most seconds",
                 "target")
    with Daemon("--workers", "2") as daemon:
        for log in available_logs():
            linear, linear_seconds, _ = scored(daemon, log, "linear")
            errors, seconds, _ = zip(*(scored(daemon, log, "neural", seed=SEED + i, time_limit=SECONDS)
                                       for i in range(SEEDS)))
            report.row(log.name, linear, linear_seconds, ", ".join(f"{error:.3g}" for error in errors), max(seconds),
                       log.target)
            report.target(f"{log.name}: a test RMSE of {log.target}", statistics.median(errors) <= log.target)


def sysid(report: Report) -> None:
    """Both have one core. The peer is told the order that we chose, and we are given a tenth of its time."""
    if "JAX_SYSID" not in os.environ:
        print("\nSkipped jax-sysid: JAX_SYSID is not set.")
        return
    report.table("Against jax-sysid", "set", "order", "its CPU seconds", "its RMSE", "our seconds", "our RMSE")
    with one_core(), Daemon() as daemon:
        for log in available_logs():
            order = scored(daemon, log, "neural", seed=SEED, time_limit=SECONDS / LEAD)[2]
            peer = json.loads(subprocess.run(
                [sys.executable, "-B", str(Path(__file__).with_name("sysid_peer.py")), str(log.folder), str(order),
                 str(log.warmup)], check=True, capture_output=True).stdout)
            theirs = statistics.fmean(peer["rmse"])
            ours, seconds, _ = scored(daemon, log, "neural", seed=SEED, time_limit=peer["seconds"] / LEAD)
            report.row(log.name, order, peer["seconds"], theirs, seconds, ours)
            report.target(f"{log.name}: jax-sysid's error in a tenth of its time", not ours > theirs)
