"""How fast plans are, against the best peer on the same program."""
import itertools
import json
import math
import multiprocessing
import os
import statistics
import time
from functools import cache
from pathlib import Path
from typing import Any

import peer
from daemon import Client, Daemon, Reply
from problems import System, load_all, rod, spring_chain
from report import Report, times

SYSTEMS = load_all()
TIMED = ["cancer_treatment", "van_der_pol", "cart_pole", "hiv_treatment", "bear_populations", "tumour",
         "rocket_landing", "goddard_rocket", "quadrotor", "spring_chain"]
SOLVER_LEAD, LEAST_LEAD, TRIP_LEAD, FIRST_PLAN_LEAD, AVX2_LEAD = 4, 1.5, 2, 10, 2
SAME_PROGRAM: dict[str, Any] = {"steps": 100, "substeps": 1, "enforce": "nodes"}


@cache
def best_peer(document: str, steps: int, substeps: int, rule: str) -> peer.Timing:
    return peer.best(json.loads(document), steps, substeps, rule)


def race(report: Report, daemon: Daemon, system: System, **options: object) -> tuple[Reply, peer.Timing]:
    """The peer gets the grid and the substeps that the plan ended with, and the same collocation if it has one. It
    keeps the limits at the nodes only, which may save it a little of the cost."""
    first = daemon.plan(system=system, **options)
    steps = len(first["time"]) - 1
    even = math.isclose(first["time"][1] * steps, first["time"][-1])
    theirs = best_peer(json.dumps(system if even else system | {"times": first["time"]}), steps, first["substeps"],
                       "trapezoidal" if options.get("integrator") == "trapezoid" else str(options.get("method", "")))
    allowed = 2e-5 if options.get("enforce") == "nodes" else 1e-3
    ours = daemon.fastest_plan(system=system, **options)
    report.target(f"{system['name']}: as good a plan as the peer's",
                  ours["status"] in ("optimal", "inaccurate")
                  and ours["cost"] <= theirs.cost + allowed * abs(theirs.cost))
    return ours, theirs


def compare(report: Report, title: str, systems: list[System], *daemon_options: str, **options: object) -> float:
    report.table(title, "problem", "states", "substeps", "iterations", "best peer", "peer, ms", "solver, ms", "lead",
                 "round trip, ms", "lead")
    leads = []
    with Daemon(*daemon_options) as daemon:
        for system in systems:
            ours, theirs = race(report, daemon, system, **options)
            solver, trip = theirs.solve_ms / ours["solve_ms"], theirs.solve_ms / ours["trip_ms"]
            leads.append((solver, trip))
            report.row(system["name"], len(system["states"]), ours["substeps"], ours["iterations"], theirs.name,
                       theirs.solve_ms, ours["solve_ms"], times(solver), ours["trip_ms"], times(trip))
            report.target(f"{system['name']}: {LEAST_LEAD}x", solver >= LEAST_LEAD)
    solver, trip = map(statistics.geometric_mean, zip(*leads))
    report.row("geometric mean", *[""] * 6, times(solver), "", times(trip))
    report.target(f"{title}: round trip {TRIP_LEAD}x", trip >= TRIP_LEAD)
    return float(solver)


def solve(report: Report) -> None:
    lead = compare(report, "One RK4 step per interval", [SYSTEMS[name] for name in TIMED], **SAME_PROGRAM)
    report.target(f"solver {SOLVER_LEAD}x", lead >= SOLVER_LEAD)


def defaults(report: Report) -> None:
    lead = compare(report, "Default settings", [SYSTEMS[name] for name in TIMED])
    report.target(f"solver {SOLVER_LEAD}x at default settings", lead >= SOLVER_LEAD)


def avx2(report: Report) -> None:
    """Only where that is not the path that all the other parts take."""
    if "avx512dq" in Path("/proc/cpuinfo").read_text():
        lead = compare(report, "AVX2 only", [SYSTEMS[name] for name in TIMED], "--simd", "avx2", **SAME_PROGRAM)
        report.target(f"AVX2 {AVX2_LEAD}x", lead >= AVX2_LEAD)


def states(report: Report) -> None:
    lead = compare(report, "From 1 to 50 states", [spring_chain(n) for n in (1, 3, 8, 16, 32, 50)], **SAME_PROGRAM)
    report.target(f"solver {SOLVER_LEAD}x from 1 to 50 states", lead >= SOLVER_LEAD)


def collocation(report: Report) -> None:
    systems = [SYSTEMS[name] for name in ("cancer_treatment", "cart_pole", "rocket_landing", "quadrotor")]
    for method in ("trapezoidal", "hermite_simpson"):
        lead = compare(report, f"Collocation: {method}", systems, **SAME_PROGRAM, method=method)
        report.target(f"solver {SOLVER_LEAD}x with {method}", lead >= SOLVER_LEAD)


def transcriptions(report: Report) -> None:
    """With the substeps that the check calls for. The peer's collocation solves the equations of `trapezoid` too."""
    cart_pole, oscillator = SYSTEMS["cart_pole"], SYSTEMS["van_der_pol"]
    report.table("Other transcriptions", "choice", "problem", "substeps", "iterations", "best peer", "peer, ms",
                 "round trip, ms", "lead")
    with Daemon() as daemon:
        for field, choice, systems in (("method", "single_shooting", [oscillator, cart_pole]),
                                       ("method", "hermite_simpson", [rod(10), cart_pole]),
                                       ("method", "trapezoidal", [oscillator, cart_pole]),
                                       ("integrator", "trapezoid", [oscillator, cart_pole])):
            for system in systems:
                ours, theirs = race(report, daemon, system, steps=100, enforce="nodes", **{field: choice})
                lead = theirs.solve_ms / ours["trip_ms"]
                report.row(f"{field} `{choice}`", system["name"], ours["substeps"], ours["iterations"], theirs.name,
                           theirs.solve_ms, ours["trip_ms"], times(lead))
                report.target(f"{choice} on {system['name']}: round trip {TRIP_LEAD}x", lead >= TRIP_LEAD)


def graded(horizon: float, steps: int, shortest: float) -> list[float]:
    """Steps that grow in a fixed ratio from each end to the middle."""
    low, high = 1.0, 10.0
    for _ in range(60):
        ratio = (low + high) / 2
        half = list(itertools.accumulate((shortest * ratio ** k for k in range(steps // 2)), initial=0.0))
        low, high = (ratio, high) if half[-1] < horizon / 2 else (low, ratio)
    return half + [horizon - time for time in half[-2::-1]]


def layers(report: Report) -> None:
    """We find the grid within our time. The peers are handed graded ones, and the fastest as accurate counts."""
    system = {"name": "layers", "states": [{"name": "x", "initial": 1.5, "final": 1}], "controls": [{"name": "u"}],
              "dynamics": {"x": "u - x^3"}, "running_cost": "(x^2 + u^2)/2", "horizon": 10000}
    report.table("Thin layers at the ends of a horizon of 10,000", "accuracy", "our steps", "round trip, ms",
                 "best peer", "its steps", "peer, ms", "lead")
    timings = [(peer.measure(system | {"times": graded(10000, steps, shortest)}, solver, compiled, steps,
                             rule="hermite_simpson"), steps)
               for steps, shortest in ((60, 0.05), (100, 0.05), (200, 0.02), (400, 0.005), (800, 0.003))
               for solver, compiled in (("fatrop", True), ("ipopt", False))]
    with Daemon() as daemon:
        best = daemon.plan(system=system, accuracy=1e-6)["cost"]
        for accuracy in (5e-3, 1e-4):
            ours = daemon.fastest_plan(system=system, accuracy=accuracy)
            theirs, steps = min(((timing, steps) for timing, steps in timings
                                 if timing.converged and abs(timing.cost / best - 1) <= accuracy),
                                key=lambda pair: pair[0].solve_ms)
            lead = theirs.solve_ms / ours["trip_ms"]
            report.row(f"{accuracy:g}", len(ours["time"]) - 1, ours["trip_ms"], theirs.name, steps, theirs.solve_ms,
                       times(lead))
            report.target(f"layers to {accuracy:g}", ours["cost"] <= best * (1 + accuracy))
            report.target(f"layers to {accuracy:g}: {TRIP_LEAD}x", lead >= TRIP_LEAD)


def first(report: Report) -> None:
    report.table("The first plan of a fresh daemon", "problem", "CasADi's set-up, ms", "our round trip, ms", "lead")
    for name in ("cancer_treatment", "cart_pole", "quadrotor", "spring_chain"):
        trips = []
        for _ in range(5):
            with Daemon() as daemon:
                trips.append(daemon.plan(system=SYSTEMS[name] | {"name": "unseen"})["trip_ms"])
        setup = statistics.median(peer.measure(SYSTEMS[name], "fatrop").setup_ms for _ in range(3))
        lead = setup / statistics.median(trips)
        report.row(name, setup, statistics.median(trips), times(lead))
        report.target(f"{name}: first plan {FIRST_PLAN_LEAD}x", lead >= FIRST_PLAN_LEAD)


def steps(report: Report) -> None:
    report.table("From 10 to 10,000 steps", "problem", "steps", "iterations", "solver, ms", "round trip, ms",
                 "µs per step and iteration", "daemon's peak, MB")
    for name in ("cart_pole", "quadrotor"):
        rates = []
        for count in (10, 100, 1000, 10000):
            with Daemon() as daemon:
                plan = daemon.fastest_plan(system=SYSTEMS[name], steps=count, substeps=1)
                rates.append(1e3 * plan["solve_ms"] / count / plan["iterations"])
                peak = daemon.peak_megabytes()
            report.row(name, f"{count:,}", plan["iterations"], plan["solve_ms"], plan["trip_ms"], rates[-1], peak)
            report.target(f"{name} at {count} steps", plan["status"] in ("optimal", "inaccurate"))
        report.target(f"{name}: time linear in steps", rates[-1] <= 2 * rates[1])
        report.target("a 10,000-step cart-pole under 100 MB", name != "cart_pole" or peak < 100)


def count_plans(port: int, body: bytes, seconds: float) -> float:
    client, count, until = Client(port), 0, time.perf_counter() + seconds
    while time.perf_counter() < until:
        client.send("/v1/plan", body)
        count += 1
    return count / seconds


def clients(report: Report) -> None:
    report.table(f"Clients on {os.cpu_count()} cores", "problem", "one, plans/s", "two, plans/s", "gain")
    with Daemon() as daemon, multiprocessing.Pool(2) as pool:
        for name in ("cancer_treatment", "cart_pole", "quadrotor"):
            work = (daemon.port, json.dumps({"system": SYSTEMS[name]}).encode(), 1.0)
            rounds = [[sum(pool.starmap(count_plans, [work] * count, 1)) for count in (1, 2)] for _ in range(5)]
            one, two = (statistics.median(rates[i] for rates in rounds) for i in (0, 1))
            report.row(name, one, two, f"{two / one:.2f}x")
            report.target(f"{name}: two clients 1.7x", two / one >= 1.7)
