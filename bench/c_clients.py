"""What the C library and the costate command add to a bare call with the same libcurl."""
import json
import os
import subprocess
from pathlib import Path

from daemon import Daemon
from report import Report

BUILD = Path(os.environ.get("COSTATED", "build/costated")).parent
CLI, TIMER, STOPWATCH = (str(BUILD / name) for name in ("costate", "bench/call_timer", "bench/stopwatch.so"))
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


def race_programs(daemon: Daemon, rounds: int, request: object, *commands: list[str]) -> list[float]:
    """The least µs of each, once it is loaded. They run by turns."""
    def run(command: list[str]) -> float:
        return float(subprocess.run(command, input=json.dumps(request), stdout=subprocess.DEVNULL,
                                    stderr=subprocess.PIPE, text=True, check=True,
                                    env=environment(daemon) | {"LD_PRELOAD": STOPWATCH}).stderr)
    return [min(times) for times in zip(*([run(command) for command in commands] for _ in range(rounds)))]


def c_clients(report: Report) -> None:
    subprocess.run(["make", "--silent", f"BUILD={BUILD}", TIMER, STOPWATCH], stdout=subprocess.DEVNULL, check=True,
                   env=os.environ | {"MAKEFLAGS": ""})
    with Daemon() as daemon:
        report.table("The C library against bare libcurl: medians, in µs", "call", "bare", "library", "added", "share")
        judge(report, "a step of 2 states", *race_steps(daemon, 2, 1))
        judge(report, "a step of 24 states with its prediction", *race_steps(daemon, 24, 8, prediction=True))
        for steps, rounds in ((SMALL, 1000), (LARGE, 30)):
            request = {"system": "cancer_treatment", "steps": steps}
            judge(report, f"a plan of {steps:,} steps", *race(daemon, request, "call", rounds, "/v1/plan"))

        report.table("The command against a bare libcurl program, once loaded: minima, in µs",
                     "command", "bare", "command", "added", "share")
        for steps, rounds in ((SMALL, 200), (LARGE, 30)):
            for options, query in (("", ""), (" --json", ""), (" --csv", "?format=csv")):
                words = f"plan cancer_treatment steps={steps}{options}"
                judge(report, f"costate {words}",
                      *race_programs(daemon, rounds, {"system": "cancer_treatment", "steps": steps},
                                     [TIMER, "once", f"/v1/plan{query}"], [CLI, *words.split()]))
