"""Plants with dead time, against CasADi on the same program. Every dead time is a whole number of steps."""
import json
import re
from typing import Any

import casadi as ca

import peer
from daemon import Daemon
from problems import System
from report import Report, times

LEAD = 4
CALL = re.compile(r"delay\((\w+), ([\d.]+)\)")
TANK: System = {
    "name": "tank at the end of a pipe", "states": [{"name": "h", "initial": 0.25}],
    "controls": [{"name": "u", "min": 0, "max": 2}], "dynamics": {"h": "(delay(u, 10) - sqrt(h))/20"},
    "running_cost": "(h - 1)^2 + 0.01*(u - 1)^2", "horizon": 50}
COLUMN: System = {
    "name": "Wood and Berry's column", "states": [{"name": name, "initial": 0} for name in "abcd"],
    "controls": [{"name": name, "min": -0.5, "max": 0.5} for name in "RS"],
    "dynamics": {"a": "(12.8*delay(R, 1) - a)/16.7", "b": "(-18.9*delay(S, 3) - b)/21",
                 "c": "(6.6*delay(R, 7) - c)/10.9", "d": "(-19.4*delay(S, 3) - d)/14.4"},
    "running_cost": "(a + b - 1)^2 + (c + d)^2 + 0.1*(R^2 + S^2)", "horizon": 100}
PRICED = TANK | {"name": "the tank, with a cost in u*h", "running_cost": "(h - 1)^2 + 0.01*u^2*h"}
# Each with its steps, and whether a stage may choose the control that arrives in it.
PROBLEMS = [(TANK, 100, True), (TANK, 1000, True), (COLUMN, 100, True), (PRICED, 100, False), (PRICED, 500, False)]


class DelayedProgram(peer.Program):
    """Ipopt's steps read earlier controls directly. Fatrop needs them `staged`, as states; if the controls may be
    `rotated`, it carries as few as costate does."""

    def __init__(self, system: System, steps: int, symbol: Any, staged: bool, rotated: bool) -> None:
        h, names = system["horizon"] / steps, [control["name"] for control in system["controls"]]
        calls = sorted(set(CALL.findall(json.dumps(system))))
        taps = [(names.index(name), round(float(dead) / h)) for name, dead in calls]
        plain = json.loads(CALL.sub(lambda call: f"late{calls.index(call.groups())}", json.dumps(system)))
        plain["controls"] += [{"name": f"late{i}"} for i in range(len(calls))]
        step, n = peer.Equations(plain).step(1), len(system["states"])
        lags = [[lag for control, lag in taps if control == i] for i in range(len(names))]
        leads = [min(own) * rotated for own in lags]
        line = [(i, age) for i, own in enumerate(lags) for age in range(1, max(own) - leads[i] + 1) if staged]
        nodes = [symbol.sym(f"x{k}", n + len(line)) for k in range(steps + 1)]
        controls = [symbol.sym(f"u{k}", len(names)) for k in range(steps)]

        def past(k: int, control: int, age: int) -> Any:
            return nodes[k][n + line.index((control, age))] if staged and age else controls[k - age][control]

        self.variables, self.guess, self.rows, self.low, self.high, self.cost = [], [], [], [], [], 0
        start = [state["initial"] for state in system["states"]] + [0] * len(line)
        for k, u in enumerate(controls):
            self.add_variables(nodes[k], start)
            self.add_variables(u, [peer.line(control, 1)[0] for control in system["controls"]])
            late = [past(k, i, lag - leads[i]) if k >= lag else 0 for i, lag in taps]
            end, spent = step(nodes[k][:n], ca.vertcat(u, *late), k * h, h)
            gap = nodes[k + 1] - ca.vertcat(end, *(past(k, i, age - 1) for i, age in line))
            self.limit(gap, [0] * len(start), [0] * len(start))
            self.limit(u, *peer.bounds(system["controls"]))
            if k == 0:
                self.limit(nodes[0], start, start)
            self.cost += spent
        self.add_variables(nodes[-1], start)


def dead_time(report: Report) -> None:
    report.table("Plants with dead time", "problem", "steps", "best peer", "peer, ms", "solver, ms", "lead")
    with Daemon() as daemon:
        for system, steps, rotated in PROBLEMS:
            # Fatrop loses with twenty past values, and takes minutes with a hundred, or to compile long plans.
            peers = [("ipopt", False)] + [("fatrop", False)] * (rotated or steps <= 100)
            peers += [("fatrop", True)] * (rotated and steps <= 100)
            theirs = peer.fastest(
                lambda solver, symbol: DelayedProgram(system, steps, symbol, solver == "fatrop", rotated), peers)
            ours = daemon.fastest_plan(system=system, steps=steps, substeps=1, enforce="nodes")
            lead = theirs.solve_ms / ours["solve_ms"]
            report.row(system["name"], steps, theirs.name, theirs.solve_ms, ours["solve_ms"], times(lead))
            label = f"{system['name']} over {steps} steps"
            report.target(f"{label}: the peer's cost", abs(ours["cost"] - theirs.cost) <= 2e-5 * theirs.cost)
            report.target(f"{label}: {LEAD}x", lead >= LEAD)
