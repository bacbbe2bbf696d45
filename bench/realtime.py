"""A realtime controller against acados, on the same plant with the same kicks."""
import contextlib
import itertools
import math
import os
import random
import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

import casadi as ca

import acados_peer
from acados_peer import Acados, Control, Settings
from daemon import Daemon
from mpc import STEPS, SYSTEMS, Stepper, median_and_p99
from peer import Equations
from problems import System
from report import Report, times

# The most that a kick adds to each state.
KICKS: dict[str, dict[str, float]] = {
    "cart_pole_balance": {"v": 0.5, "omega": 2},
    "quadrotor": {"vx": 1, "vy": 1, "vz": 1, "p": 5, "q": 5},
    "race_car": {"heading": 0.01, "v": 0.2},
    "hanging_chain": {f"v{axis}{mass}": 0.3 for axis in "xy" for mass in (1, 2, 3)}}
CALM_PERIODS, KICKED_PERIODS, FIRST_KICK, KICK_EVERY = 150, 600, 100, 25
REPEATS, PAUSED_REPEATS, FINALISTS = 5, 2, 3
# A setting of acados is given up once the steps at this multiple of the best's time outnumber the others by so many.
MUCH_SLOWER, CLEARLY = 1.5, 20
PAUSE = 0.002  # seconds between steps, in which either side prepares the next
LEADS = {"median": 4, "p99": 2, "wait": 2}
MARGIN = 0.005  # of the cost, by which a faster setting of acados may be worse
NEAR = 1e-3  # a limit that is this close counts as active, and a violation this small as none


class Run(NamedTuple):
    cost: float
    violation: float
    active: float  # the share of periods that begin at a state's bound or a path constraint
    times: list[float]  # of each step, in µs; the first is a whole plan, and does not count

    @property
    def median(self) -> float:
        return median_and_p99(self.times[1:])[0]

    @property
    def p99(self) -> float:
        return median_and_p99(self.times[1:])[1]

    def controls_as_well_as(self, other: "Run", margin: float) -> bool:
        return self.cost <= (1 + margin) * other.cost and self.violation <= 1.1 * other.violation + NEAR


class Figures(NamedTuple):
    controller: str
    run: Run
    times: tuple[float, float, float, float]  # the median and p99 of the whole step, and then of the wait

    def cells(self) -> list[object]:
        return [self.controller, *self.times, f"{self.run.cost:.3f}", f"{self.run.violation:.4f}",
                f"{self.run.active:.0%}"]


class Plant:
    def __init__(self, system: System, kicked: bool) -> None:
        self.system, self.period = system, system["horizon"] / STEPS
        self.names = [state["name"] for state in system["states"]]
        equations, rng = Equations(system), random.Random(int(os.environ.get("SEED", 1)))
        x, u, _ = equations.point
        limits = [(x[i], state.get("min", -math.inf), state.get("max", math.inf))
                  for i, state in enumerate(system["states"])]
        limits += [(value(x, u, 0), low, high) for value, low, high in equations.path]
        excess = ca.mmax(ca.vertcat(*(ca.fmax(low - value, value - high) for value, low, high in limits)))
        self.advance = ca.Function("plant", [x, u], [*equations.step(4)(x, u, 0, self.period), excess])
        sizes = [KICKS[system["name"]].get(name, 0) for name in self.names]
        self.kicks = [[rng.uniform(-size, size) * (kicked and k >= FIRST_KICK and k % KICK_EVERY == 0)
                       for size in sizes] for k in range(KICKED_PERIODS if kicked else CALM_PERIODS)]

    def run(self, controller: contextlib.AbstractContextManager[Control], rival: Run | None = None) -> Run | None:
        """None if the plant blows up, or once the steps are clearly much slower than the rival's."""
        state, cost, spent, excesses, slow = [item["initial"] for item in self.system["states"]], 0.0, [], [], 0
        with controller as step:
            for k, kick in enumerate(self.kicks):
                control, microseconds = step(k, state)
                following, paid, excess = self.advance(state, control)
                state, cost = (following + ca.DM(kick)).elements(), cost + float(paid)
                spent.append(microseconds)
                excesses.append(float(excess))
                slow += 1 if rival and microseconds > MUCH_SLOWER * rival.times[k] else -1
                if not math.isfinite(cost) or slow > CLEARLY:
                    return None
        return Run(cost, max(0.0, *excesses), statistics.mean(excess > -NEAR for excess in excesses), spent)


def best_of(repeats: list[Run | None]) -> Run:
    """Each step at its fastest, so that the tail is the controller's and not that of the machine's other work."""
    finished = [run for run in repeats if run]
    if not finished:
        raise RuntimeError("the plant blew up")
    return finished[0]._replace(times=[min(step) for step in zip(*(run.times for run in finished))])


@contextlib.contextmanager
def our_controller(daemon: Daemon, plant: Plant, pause: float = 0) -> Iterator[Control]:
    """With a pause, it is the wait that is timed."""
    stepper = Stepper(daemon, plant.system, unix=True)

    def step(period: int, state: list[float]) -> tuple[list[float], float]:
        if pause:
            time.sleep(pause)
        reply, _ = stepper.step(state=dict(zip(plant.names, state)), time=period * plant.period)
        return list(reply["control"].values()), 1e3 * reply["wait_ms" if pause else "solve_ms"]

    with stepper.socket:
        yield step
    daemon.delete(f"/v1/controllers/{stepper.controller['id']}")


def sound_settings(acados: Acados, plant: Plant) -> dict[Settings, Run]:
    """Those that control as well as the most careful."""
    careful, *others = acados_peer.all_settings(STEPS)
    runs = {careful: best_of([plant.run(acados.controller(careful))])}
    for settings in reversed(others):
        run = plant.run(acados.controller(settings), min(runs.values(), key=lambda run: run.median))
        if run and run.controls_as_well_as(runs[careful], MARGIN):
            runs[settings] = run
    return runs


def measure_ours(daemon: Daemon, plant: Plant) -> Figures:
    whole = best_of([plant.run(our_controller(daemon, plant)) for _ in range(REPEATS)])
    wait = best_of([plant.run(our_controller(daemon, plant, PAUSE)) for _ in range(PAUSED_REPEATS)])
    return Figures("costate", whole, (whole.median, whole.p99, wait.median, wait.p99))


def measure_feedback(acados: Acados, plant: Plant, sound: dict[Settings, Run]) -> Iterator[Run]:
    """With path constraints, partial condensing can go wrong in two phases where it is right in one."""
    for settings in sorted(sound, key=lambda settings: sound[settings].median):
        run = plant.run(acados.controller(settings, PAUSE))
        if run and run.controls_as_well_as(sound[settings], MARGIN):
            yield best_of([run, *(plant.run(acados.controller(settings, PAUSE)) for _ in range(1, PAUSED_REPEATS))])


def measure_acados(acados: Acados, plant: Plant) -> Figures:
    """Each time is the best at any of the settings. The rest is at those with the best median."""
    sound = sound_settings(acados, plant)
    finalists = {*sorted(sound, key=lambda settings: sound[settings].median)[:FINALISTS],
                 *sorted(sound, key=lambda settings: sound[settings].p99)[:FINALISTS]}
    runs = {settings: best_of([plant.run(acados.controller(settings)) for _ in range(REPEATS)])
            for settings in finalists}
    best = min(runs, key=lambda settings: runs[settings].median)
    feedback = list(itertools.islice(measure_feedback(acados, plant, sound), FINALISTS))
    return Figures(f"acados: {best}", runs[best],
                   (runs[best].median, min(run.p99 for run in runs.values()),
                    min(run.median for run in feedback), min(run.p99 for run in feedback)))


def race(report: Report, daemon: Daemon, acados: Acados | None, plant: Plant, label: str) -> None:
    ours = measure_ours(daemon, plant)
    report.row(label, *ours.cells())
    if not acados:
        return
    theirs = measure_acados(acados, plant)
    report.row("", *theirs.cells())
    leads = [their / our for their, our in zip(theirs.times, ours.times)]
    report.row("", "lead", *map(times, leads), "", "", "")
    for (what, target), lead in zip(LEADS.items(), leads):
        report.target(f"{label}: {what} {target}x acados", lead >= target)
    bought = theirs.run.violation > 2 * ours.run.violation + NEAR  # a cost is lower for breaking the limits
    report.target(f"{label}: control as good as acados's",
                  bought or ours.run.controls_as_well_as(theirs.run, 2 * MARGIN))


def realtime(report: Report) -> None:
    """`PROBLEMS` may name some of the problems."""
    missing = acados_peer.why_missing()
    if missing:
        print(f"\n{missing}, so acados is left out. docs/performance.md says how to build it.")
    report.table(f"A realtime step at {STEPS} steps, in µs", "problem", "controller", "median", "p99", "wait, median",
                 "p99", "cost", "violation", "at a limit")
    with Daemon() as daemon:
        for name in os.environ.get("PROBLEMS", "").split() or KICKS:
            acados = None if missing else Acados(SYSTEMS[name], STEPS)
            for kicked in (False, True):
                race(report, daemon, acados, Plant(SYSTEMS[name], kicked), f"{name}, {'kicked' if kicked else 'calm'}")
