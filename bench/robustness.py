"""How often each solver solves variations of every problem, and whether `optimal` is ever said wrongly."""
import random
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

import peer
from daemon import Daemon, Reply
from problems import System, Units, in_other_units, load_plain, perturbed, starting_at
from report import Report

VARIATIONS, CHANGES = 10, 4
SOLVERS = ("riccati", "ipopt")
ACCURACY = 0.005  # of a plan that chooses its grid
BETWEEN_NODES = 2e-3  # of its range, by how much a limit may be exceeded there


def in_own_units(plan: Reply, units: Units) -> Reply:
    def series(key: str) -> dict[str, object]:
        return {name: (np.array(values) - units.origins[name]) / units.factors[name]
                for name, values in plan[key].items()}

    clock = units.factors["t"]
    return plan | {"states": series("states"), "controls": series("controls"), "cost": plan["cost"] / units.cost,
                   "time": np.array(plan["time"]) / clock, "horizon": plan["horizon"] / clock}


@dataclass
class Motion:
    ends: Any  # the states at each step's end
    costs: Any  # of each step, and of the end
    excesses: Any  # per limit along the path: its worst, as a fraction of its range
    miss: float  # of the limits on the ends, likewise


class Replay:
    """A plan's motion by CasADi, at least sixteen times in each step and with four times its substeps."""

    def __init__(self, system: System, plan: Reply) -> None:
        self.equations, self.times = peer.Equations(system), np.array(plan["time"])
        self.x, self.u = (np.array(list(plan[key].values())) for key in ("states", "controls"))
        least = 64 if plan["integrator"] == "radau" else 16  # the replay is by RK4, which must follow the fast modes
        self.parts = 1 if system.get("time") == "discrete" else max(4 * plan["substeps"], least)
        self.sizes = np.maximum(abs(self.x).max(axis=1), 1e-4)
        steps, substep = len(self.times) - 1, self.equations.step(1)
        self.substep, self.substeps = substep.map(steps), substep.mapaccum(steps * self.parts)
        self.path: list[tuple[Any, Any, Any]] = [(f.map(steps), least, most) for f, least, most in self.equations.path]

    def run(self, x: Any, u: Any) -> Motion:
        """From the nodes `x`."""
        equations, steps, h = self.equations, len(self.times) - 1, np.diff(self.times) / self.parts
        ends, costs = x[:, :-1], np.zeros(steps)
        low, high = (np.array(side)[:, None] for side in peer.bounds(equations.states))
        excesses = []
        for i in range(self.parts + (self.parts > 1)):
            now = self.times[:-1] + i * h
            values = [(f(ends, u, now).full(), least, most) for f, least, most in self.path]
            values.append((ends, low, high))
            excesses.append(np.vstack([np.maximum(least - value, value - most) for value, least, most in values]))
            if i < self.parts:
                ends, spent = (result.full() for result in self.substep(ends, u, now, h))
                costs += spent.ravel()
        worst, best = np.hstack(excesses).max(axis=1), np.hstack(excesses).min(axis=1)
        worst, best = worst[np.isfinite(worst)], best[np.isfinite(worst)]
        last = (x[:, -1], u[:, -1], self.times[-1])
        misses = [max(least - float(f(*last)), float(f(*last)) - most) for f, least, most in equations.end]
        for node, key in ((0, "initial"), (-1, "final")):
            least, most = peer.bounds(equations.states, key)
            misses += list(np.maximum(least - x[:, node], x[:, node] - most) / self.sizes)
        return Motion(ends, np.append(costs, float(equations.terminal(*last))),
                      np.maximum(worst, 0) / np.maximum(worst - best, 1e-3), max(*misses, 0))

    def is_feasible(self, cost: float) -> bool:
        motion, (low, high) = self.run(self.x, self.u), peer.bounds(self.equations.controls)
        slack = 1e-12 * abs(self.u).max(axis=1)
        return bool(np.all(abs(motion.ends - self.x[:, 1:]).T <= 1e-5 * self.sizes)
                    and abs(motion.costs.sum() - cost) <= 1e-4 * abs(motion.costs).sum()
                    and np.all(motion.excesses <= BETWEEN_NODES) and motion.miss <= 1e-5
                    and np.all((low - slack <= self.u.T) & (self.u.T <= high + slack)))

    def rolled_out(self, u: Any) -> Motion:
        h = np.repeat(np.diff(self.times) / self.parts, self.parts)
        ends = self.substeps(self.x[:, 0], np.repeat(u, self.parts, axis=1), np.cumsum(h) - h, h)[0].full()
        return self.run(np.hstack([self.x[:, :1], ends[:, self.parts - 1::self.parts]]), u)

    def small_change_is_better(self, rng: random.Random) -> bool:
        """Each moves one control over some steps, by up to a hundredth of its size."""
        own, (low, high) = self.rolled_out(self.u), peer.bounds(self.equations.controls)
        for _ in range(CHANGES):
            u, control = self.u.copy(), rng.randrange(len(self.u))
            first, last = sorted(rng.sample(range(len(self.times)), 2))
            u[control, first:last] += rng.uniform(-0.01, 0.01) * (abs(u[control]).max() or 1)
            other = self.rolled_out(np.clip(u.T, low, high).T)
            if (other.costs.sum() < own.costs.sum() - 1e-5 * abs(own.costs).sum() and other.miss <= min(own.miss, 1e-5)
                    and np.all(other.excesses <= own.excesses)):
                return True
        return False


def is_right(system: System, plan: Reply, others: list[Reply], rng: random.Random) -> bool:
    """A plan that another beats must at least be a local minimum."""
    margin, replay = ACCURACY * abs(plan["cost"]), Replay(system, plan)
    if not replay.is_feasible(plan["cost"]) or replay.small_change_is_better(rng):
        return False
    if all(other["cost"] > plan["cost"] - margin for other in others):
        return True
    polished = peer.polished_cost(system, plan)
    return polished is None or polished > plan["cost"] - margin


def step_is_plan(daemon: Daemon, system: System, plan: Reply, rng: random.Random) -> bool:
    """A converged controller's first step on the plan's grid, at some later time, costs no more, or is a minimum."""
    if isinstance(system["horizon"], dict) or any("initial" not in state for state in system["states"]):
        return True
    start = rng.choice([0, 1000, 1000000]) * system["horizon"]
    grid = {} if system.get("time") == "discrete" else {"times": plan["time"]}
    path = "/v1/controllers/" + daemon.call("/v1/controllers", system=starting_at(system, start), **grid)["id"]
    step = daemon.call(path + "/step", time=start, prediction=True,
                       state={state["name"]: state["initial"] for state in system["states"]})
    daemon.delete(path)
    if step["status"] != "optimal":
        return False
    step = plan | {key: step[key] for key in ("states", "controls")}
    replay = Replay(system, step)
    return is_right(system, step | {"cost": replay.run(replay.x, replay.u).costs.sum()}, [plan], rng)


def robustness(report: Report) -> None:
    report.table(f"{VARIATIONS} variations of each problem", "problem", "riccati solves", "Ipopt solves",
                 "riccati finds infeasible", "in a median of, ms", "wrongly optimal", "steps unlike the plan")
    totals = np.zeros(5, int)
    with Daemon() as daemon:
        for name, original in load_plain().items():
            solved, refusals, wrong, unlike = dict.fromkeys(SOLVERS, 0), [], 0, 0
            for variation in range(VARIATIONS):
                rng = random.Random(f"{name} {variation}")
                system = perturbed(original, rng)
                converted, units = in_other_units(system, rng)
                plans = {solver: daemon.plan(system=converted, solver=solver, time_limit=20) for solver in SOLVERS}
                optima = {solver: in_own_units(plan, units)
                          for solver, plan in plans.items() if plan["status"] == "optimal"}
                unconverted = daemon.plan(system=system)
                rivals = [*optima.values()] + [unconverted] * (unconverted["status"] == "optimal")
                for solver, plan in optima.items():
                    solved[solver] += 1
                    if not is_right(system, plan, rivals, rng):
                        wrong += 1
                        report.target(f"{name}, variation {variation}: {solver} is rightly optimal", False)
                if unconverted["status"] == "optimal" and not step_is_plan(daemon, system, unconverted, rng):
                    unlike += 1
                    report.target(f"{name}, variation {variation}: a converged step is the plan", False)
                if plans["riccati"]["status"] == "infeasible":
                    refusals.append(plans["riccati"]["trip_ms"])
            report.row(name, *solved.values(), len(refusals), statistics.median(refusals) if refusals else "", wrong,
                       unlike)
            report.target(f"{name}: riccati solves as many as Ipopt", solved["riccati"] >= solved["ipopt"])
            totals += (*solved.values(), len(refusals), wrong, unlike)
    report.row("all", *totals[:3], "", *totals[3:])
