"""What the C library and the costate command add to a bare call with the same libcurl."""
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from daemon import Daemon
from report import Report

BUILD = Path(os.environ.get("COSTATED", "build/costated")).parent
TIMER, CLI = str(BUILD / "bench/call_timer"), str(BUILD / "costate")
SHARE, FLOOR_US = 0.2, 100  # a client may add the larger of these
SMALL, LARGE = 100, 20_000  # a plan's steps


def environment(daemon: Daemon) -> dict[str, str]:
    return {"COSTATE_URL": f"http://127.0.0.1:{daemon.port}"}


def judge(report: Report, case: str, bare: float, client: float) -> None:
    report.row(case, bare, client, f"{client - bare:+,.0f}", f"{client / bare - 1:+.0%}")
    report.target(f"{case} adds at most {SHARE:.0%} or {FLOOR_US} µs", client - bare <= max(SHARE * bare, FLOOR_US))


def race(daemon: Daemon, request: object, *words: object) -> tuple[float, float]:
    medians = subprocess.check_output([TIMER, *map(str, words)], input=json.dumps(request), text=True,
                                      env=environment(daemon))
    bare, library = map(float, medians.split())
    return bare, library


def race_steps(daemon: Daemon, states: int, controls: int, **more: object) -> tuple[float, float]:
    system = {"states": [{"name": f"x{i}", "initial": 0} for i in range(states)],
              "controls": [{"name": f"u{i}"} for i in range(controls)],
              "dynamics": {f"x{i}": f"u{i % controls} - sin(x{i})" for i in range(states)},
              "running_cost": " + ".join([f"x{i}^2" for i in range(states)] + [f"u{i}^2" for i in range(controls)])}
    controller = daemon.call("/v1/controllers", system=system, horizon=1, steps=50, mode="realtime")["id"]
    step = {"state": {f"x{i}": 1 / (i + 3) for i in range(states)}, "time": 0, **more}
    return race(daemon, step, "step", 2000, controller, json.dumps(more), states, controls)


def least_times(daemon: Daemon, rounds: int, request: object, *commands: Sequence[str]) -> list[float]:
    """Of whole processes, run by turns, in µs."""
    least = [float("inf")] * len(commands)
    with tempfile.TemporaryFile("w+") as body:
        json.dump(request, body)
        for _ in range(rounds):
            for i, command in enumerate(commands):
                body.seek(0)
                start = time.perf_counter()
                subprocess.run(command, stdin=body, stdout=subprocess.DEVNULL, env=environment(daemon), check=True)
                least[i] = min(least[i], 1e6 * (time.perf_counter() - start))
    return least


def c_clients(report: Report) -> None:
    subprocess.run(["make", "--silent", f"BUILD={BUILD}", TIMER], stdout=subprocess.DEVNULL, check=True,
                   env=os.environ | {"MAKEFLAGS": ""})
    with Daemon() as daemon:
        report.table("The C library against bare libcurl: medians, in µs", "call", "bare", "library", "added", "share")
        judge(report, "a step of 2 states", *race_steps(daemon, 2, 1))
        judge(report, "a step of 24 states with its prediction", *race_steps(daemon, 24, 8, prediction=True))
        for steps, rounds in ((SMALL, 1000), (LARGE, 30)):
            request = {"system": "cancer_treatment", "steps": steps}
            judge(report, f"a plan of {steps:,} steps", *race(daemon, request, "call", rounds, "/v1/plan"))

        report.table("The command against bare libcurl, less the start of each process: minima, in µs",
                     "command", "bare", "command", "added", "share")
        for steps, rounds in ((SMALL, 300), (LARGE, 20)):
            for options, query in (([], ""), (["--json"], ""), (["--csv"], "?format=csv")):
                bare_start, bare, start, whole = least_times(
                    daemon, rounds, {"system": "cancer_treatment", "steps": steps},
                    [TIMER], [TIMER, "once", f"/v1/plan{query}"],
                    [CLI, "--version"], [CLI, "plan", "cancer_treatment", f"steps={steps}", *options])
                judge(report, " ".join(["costate plan", f"steps={steps}", *options]), bare - bare_start, whole - start)
        print(f"\nThe command starts in {start / 1e3:.1f} ms, and the bare program in {bare_start / 1e3:.1f} ms.")
