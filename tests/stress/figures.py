"""STRESS=1 runs these tests at full size, holds them to bounds on time and memory, and prints what they measured."""
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import Daemon

STRESS = bool(os.environ.get("STRESS"))


def show(name: str, figure: object) -> None:
    if STRESS:
        print(f"\n  {name}: {figure}", end=" ", flush=True)


class Latency(NamedTuple):
    """In milliseconds."""
    median: float
    p99: float
    worst: float

    @classmethod
    def of(cls, seconds: list[float]) -> "Latency":
        ordered = sorted(1e3 * value for value in seconds)
        return cls(statistics.median(ordered), ordered[len(ordered) * 99 // 100], ordered[-1])

    def __str__(self) -> str:
        return f"median {self.median:.2f} ms, p99 {self.p99:.2f} ms, worst {self.worst:.2f} ms"


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def process_figure(daemon: Daemon, file: str, name: str) -> int:
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/{file}").read_text(), re.M)[1])


def resident_mb(daemon: Daemon) -> int:
    return process_figure(daemon, "status", "VmRSS") >> 10


def threads_and_files(daemon: Daemon) -> tuple[int, int]:
    return process_figure(daemon, "status", "Threads"), len(os.listdir(f"/proc/{daemon.process.pid}/fd"))
