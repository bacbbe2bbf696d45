"""Stiff plans against CasADi's Radau collocation with Ipopt.

The peer has one element of degree 3 a step, and neither checks nor refines it. Its set-up is not counted.
"""
import math
import statistics
import time
from typing import Any

import casadi as ca
import numpy as np

import peer
from daemon import Daemon
from problems import System, rod
from report import Report, times

LEAD = 2
PEER_SECONDS = 15  # after which it has failed, and the problem is left out of the mean
SAME_COST = 0.01  # the peer's one element a step is no more exact than this


def system_of(starts: dict[str, float], rates: list[str], control: dict[str, float], cost: str, horizon: float,
              finals: dict[str, float] | None = None) -> System:
    ends = {name: {"final": value} for name, value in (finals or {}).items()}
    return {"name": "stiff", "controls": [{"name": "u", **control}], "dynamics": dict(zip(starts, rates)),
            "states": [{"name": name, "initial": start, **ends.get(name, {})} for name, start in starts.items()],
            "running_cost": cost, "horizon": horizon}


def radiating_rod(cells: int) -> System:
    system = rod(cells)
    return system | {"dynamics": {name: f"{rate} - {name}^3" for name, rate in system["dynamics"].items()}}


def brusselator(cells: int) -> System:
    """Reaction and diffusion along a line, steered by one boundary's concentration."""
    def diffusion(name: str, i: int, left: str, right: str) -> str:
        before, after = f"{name}{i - 1}" if i else left, f"{name}{i + 1}" if i + 1 < cells else right
        return f"{0.02 * (cells + 1) ** 2}*({before} - 2*{name}{i} + {after})"
    starts = {f"a{i}": 1 + math.sin(2 * math.pi * (i + 1) / (cells + 1)) for i in range(cells)}
    rates = [f"1 + a{i}^2*b{i} - 4*a{i} + {diffusion('a', i, 'u', '1')}" for i in range(cells)]
    rates += [f"3*a{i} - a{i}^2*b{i} + {diffusion('b', i, '3', '3')}" for i in range(cells)]
    cost = f"({' + '.join(f'(a{i} - 1)^2' for i in range(cells))})/{cells} + 0.1*(u - 1)^2"
    return system_of(starts | {f"b{i}": 3 for i in range(cells)}, rates, {"min": 0, "max": 3, "guess": 1}, cost, 5)


def column(trays: int) -> System:
    """Binary distillation with the reflux as the control. The trays hold far less than the two ends."""
    def vapour(i: int) -> str:
        return f"3.2*1.6*x{i}/(1 + 0.6*x{i})"

    def liquid(i: int) -> str:
        return f"(u + {int(i >= trays // 2)})*x{i}"
    rates = [f"({vapour(1)} - 3.2*x0)/5"]
    rates += [f"({liquid(i - 1)} - {liquid(i)} + {vapour(i + 1)} - {vapour(i)} + {0.5 * (i == trays // 2)})/0.02"
              for i in range(1, trays + 1)]
    rates += [f"({liquid(trays)} - (u - 2.2)*x{trays + 1} - {vapour(trays + 1)})/5"]
    return system_of({f"x{i}": 0.5 for i in range(trays + 2)}, rates, {"min": 2.3, "max": 3.1},
                     f"(x0 - 0.95)^2 + (x{trays + 1} - 0.05)^2 + 0.1*(u - 2.7)^2", 30)


PLANS = {  # each with its steps
    "fast actuator": (system_of({"x": 1, "a": 0}, ["a - x^3", "(u - a)/1e-6"], {"min": -1, "max": 1},
                                "x^2 + u^2", 10), 100),
    "motor with its inductance": (system_of(
        {"q": 0, "w": 0, "i": 0}, ["w", "5*i - 9.81*sin(q) - 0.1*w", "(u - 2*i - 0.5*w)/1e-4"],
        {"min": -24, "max": 24}, "i^2", 1, {"q": 1, "w": 0}), 100),
    "relaxation oscillator": (system_of({"x": 2, "v": 0}, ["v", "1000*((1 - x^2)*v - x + u)"],
                                        {"min": -1, "max": 1}, "(x - 1.8)^2 + 0.1*u^2", 0.5), 50),
    "Robertson": (system_of({"a": 1, "b": 0, "c": 0},
                            ["-0.04*u*a + 1e4*b*c", "0.04*u*a - 1e4*b*c - 3e7*b^2", "3e7*b^2"],
                            {"min": 0, "max": 2}, "(c - 0.3)^2 + 0.01*u^2", 40), 50),
    "HIRES": (system_of(
        {f"y{i}": start for i, start in enumerate([1, 0, 0, 0, 0, 0, 0, 0.0057], 1)},
        ["-1.71*y1 + 0.43*y2 + 8.32*y3 + u", "1.71*y1 - 8.75*y2", "-10.03*y3 + 0.43*y4 + 0.035*y5",
         "8.32*y2 + 1.71*y3 - 1.12*y4", "-1.745*y5 + 0.43*y6 + 0.43*y7",
         "-280*y6*y8 + 0.69*y4 + 1.71*y5 - 0.43*y6 + 0.69*y7", "280*y6*y8 - 1.81*y7", "-280*y6*y8 + 1.81*y7"],
        {"min": 0, "max": 0.01}, "(y6 - 0.5)^2 + 1000*u^2", 320), 100),
    "stiff only at the solution": (system_of({"x": 0, "y": 0}, ["u", "-exp(4*x)*(y - sin(x))"],
                                             {"min": -5, "max": 5}, "0.1*u^2 + (x - 3)^2 + y^2", 2), 50),
    "column of 30 trays": (column(30), 50),
    "Brusselator of 30 cells": (brusselator(30), 50),
    **{f"rod of {cells} cells": (radiating_rod(cells), 50) for cells in (20, 60, 200)}}


def collocate(system: System, steps: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The program, whose variables are a column per step: the controls and the three stages. And its arguments."""
    equations, h = peer.Equations(system), system["horizon"] / steps
    states, controls = equations.states, equations.controls
    n, m = len(states), len(controls)
    places = ca.collocation_points(3, "radau")
    differences, _, weights = ca.collocation_coeff(places)
    variables = ca.SX.sym("w", m + 3 * n, steps)
    node, cost, defects = ca.SX([state["initial"] for state in states]), 0, []
    for k in range(steps):
        stages = ca.reshape(variables[m:, k], n, 3)
        point = (stages, variables[:m, k], h * (k + ca.DM(places).T))
        defects.append(ca.vec(ca.horzcat(node, stages) @ differences - h * equations.rates(*point)))
        cost += h * equations.running(*point) @ weights
        node = stages[:, -1]
    items = controls + 3 * states
    low, high = (np.tile(side, (steps, 1)).astype(float) for side in peer.bounds(items))
    low[:, m:-n], high[:, m:-n] = -math.inf, math.inf
    low[-1, -n:], high[-1, -n:] = peer.bounds(states, "final")
    guess = np.array([peer.line(item, steps + 1)[1:] for item in items]).T
    return ({"x": ca.vec(variables), "f": cost, "g": ca.vertcat(*defects)},
            {"x0": guess.ravel(), "lbx": low.ravel(), "ubx": high.ravel(), "lbg": 0, "ubg": 0})


def measure_peer(system: System, steps: int) -> tuple[float, float]:
    """The cost, or NaN if it did not converge, and the least time in milliseconds."""
    program, arguments = collocate(system, steps)
    solve = ca.nlpsol("plan", "ipopt", program, {
        "print_time": False,
        "ipopt": {"print_level": 0, "sb": "yes", "mu_strategy": "adaptive", "max_wall_time": PEER_SECONDS}})
    seconds: list[float] = []
    while len(seconds) < 10 and sum(seconds) < 1:
        start = time.perf_counter()
        cost = float(solve(**arguments)["f"])
        seconds.append(time.perf_counter() - start)
    return cost if solve.stats()["success"] else math.nan, 1e3 * min(seconds)


def stiff_plans(report: Report) -> None:
    report.table("Stiff plans", "problem", "integrator", "substeps", "cost", "round trip, ms", "peer's cost",
                 "peer, ms", "lead")
    leads = []
    with Daemon() as daemon:
        for name, (system, steps) in PLANS.items():
            ours = daemon.fastest_plan(system=system, steps=steps)
            cost, theirs = measure_peer(system, steps)
            lead, failed = theirs / ours["trip_ms"], math.isnan(cost)
            leads += [] if failed else [lead]
            cells: list[object] = ["fails", "", ""] if failed else [f"{cost:.6g}", theirs, times(lead)]
            report.row(name, ours["integrator"], ours["substeps"], f"{ours['cost']:.6g}", ours["trip_ms"], *cells)
            report.target(f"{name}: solved",
                          ours["status"] == "optimal" and not abs(cost / ours["cost"] - 1) > SAME_COST)
            report.target(f"{name}: no slower than the peer", failed or lead >= 1)
    report.row("geometric mean", *[""] * 6, times(statistics.geometric_mean(leads)))
    report.target(f"stiff plans: {LEAD}x", statistics.geometric_mean(leads) >= LEAD)
