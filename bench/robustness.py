"""How often each solver solves variations of every problem, and whether `optimal` is ever said wrongly."""
import random
import statistics
from typing import Any

import numpy as np

import peer
from daemon import Daemon, Reply
from problems import System, in_other_units, load_all, perturbed
from report import Report

VARIATIONS = 50
SOLVERS = ("riccati", "ipopt")


def in_own_units(plan: Reply, factors: dict[str, float], cost_factor: float) -> Reply:
    def series(key: str) -> dict[str, object]:
        return {name: np.array(values) / factors[name] for name, values in plan[key].items()}

    return plan | {"states": series("states"), "controls": series("controls"), "cost": plan["cost"] / cost_factor,
                   "time": np.array(plan["time"]) / factors["t"], "horizon": plan["horizon"] / factors["t"]}


def is_feasible(system: System, plan: Reply) -> bool:
    """By CasADi, from the plan's own states and with four times its substeps. The cost must agree too."""
    equations, steps = peer.Equations(system), len(plan["time"]) - 1
    x, u = (np.array(list(plan[key].values())) for key in ("states", "controls"))
    h, substeps, step = plan["horizon"] / steps, 4 * plan["substeps"], equations.step(1).map(steps)
    substeps = 1 if system.get("time") == "discrete" else substeps
    ends: Any = x[:, :-1]
    costs = np.zeros(steps)
    for i in range(substeps):
        ends, spent = step(ends, u, plan["time"][:-1] + i * h / substeps, h / substeps)
        costs += spent.full().ravel()
    last = (x[:, -1], u[:, -1], plan["horizon"])
    costs = np.append(costs, float(equations.terminal(*last)))
    slack = 1e-5 * np.maximum(abs(x).max(axis=1), 1e-4)

    def within(values: Any, low: Any, high: Any, margin: Any) -> bool:
        return bool(np.all((np.subtract(low, margin) <= values) & (values <= np.add(high, margin))))

    return (within(ends.full().T, x[:, 1:].T, x[:, 1:].T, slack)
            and abs(costs.sum() - plan["cost"]) <= 1e-4 * abs(costs).sum()
            and within(x.T, *peer.bounds(equations.states), slack)
            and within(x[:, 0], *peer.bounds(equations.states, "initial"), slack)
            and within(x[:, -1], *peer.bounds(equations.states, "final"), slack)
            and within(u.T, *peer.bounds(equations.controls), 1e-12 * abs(u).max(axis=1))
            and all(within(f.map(steps)(x[:, :-1], u, plan["time"][:-1]).full(), low, high, 1e-5)
                    for f, low, high in equations.path)
            and all(within(float(f(*last)), low, high, 1e-5) for f, low, high in equations.end))


def is_right(system: System, plan: Reply, others: list[Reply]) -> bool:
    """A plan that another beats must at least be a local minimum."""
    margin = 1e-4 * abs(plan["cost"])
    if not is_feasible(system, plan):
        return False
    if all(other["cost"] > plan["cost"] - margin for other in others):
        return True
    polished = peer.polished_cost(system, plan)
    return polished is None or polished > plan["cost"] - margin


def robustness(report: Report) -> None:
    report.table(f"{VARIATIONS} variations of each problem", "problem", "riccati solves", "Ipopt solves",
                 "riccati finds infeasible", "in a median of, ms", "wrongly optimal")
    totals = np.zeros(4, int)
    with Daemon() as daemon:
        for name, original in load_all().items():
            solved, refusals, wrong = dict.fromkeys(SOLVERS, 0), [], 0
            for variation in range(VARIATIONS):
                rng = random.Random(f"{name} {variation}")
                system = perturbed(original, rng)
                converted, factors, cost_factor = in_other_units(system, rng)
                plans = {solver: daemon.plan(system=converted, solver=solver, time_limit=20) for solver in SOLVERS}
                optima = {solver: in_own_units(plan, factors, cost_factor)
                          for solver, plan in plans.items() if plan["status"] == "optimal"}
                unconverted = daemon.plan(system=system)
                rivals = [*optima.values()] + [unconverted] * (unconverted["status"] == "optimal")
                for solver, plan in optima.items():
                    solved[solver] += 1
                    if not is_right(system, plan, rivals):
                        wrong += 1
                        report.target(f"{name}, variation {variation}: {solver} is rightly optimal", False)
                if plans["riccati"]["status"] == "infeasible":
                    refusals.append(plans["riccati"]["trip_ms"])
            report.row(name, *solved.values(), len(refusals), statistics.median(refusals) if refusals else "", wrong)
            report.target(f"{name}: riccati solves as many as Ipopt", solved["riccati"] >= solved["ipopt"])
            totals += (*solved.values(), len(refusals), wrong)
    report.row("all", *totals[:3], "", totals[3])
