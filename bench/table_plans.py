"""A plan with tables against CasADi, and how the time depends on a table's size.

Both take RK4 with the same substeps, and keep limits at the nodes. CasADi's own splines are not the natural ones, and
keep it from SX, so it is given the same splines as truncated powers. Picking the cell by comparisons was no faster.
"""
import functools
import math
from typing import Any

import casadi as ca
import numpy as np
from scipy.interpolate import CubicSpline

import peer
from daemon import Daemon
from problems import System, load_all
from report import Report, times

LEAD = 4
SAME_COST = 1e-4
MOST_SLOWING = 1.5  # of a solve, by a thousand times the knots


def truncated_powers(knots: Any, x: Any, periodic: bool = False) -> tuple[Any, Any]:
    """A few functions of x, and the matrix that leads from the values to their coefficients. No period repeats."""
    values = np.eye(len(knots))
    values[-1] = values[0 if periodic else -1]
    pieces = CubicSpline(knots, values, bc_type="periodic" if periodic else "natural").c
    terms = [(x - knots[0]) ** power for power in range(2 + periodic)] + [ca.fmax(x - knot, 0) ** 3 for knot in knots]
    cubes = np.diff(pieces[0], axis=0, prepend=0, append=0)
    return ca.vertcat(*terms), np.vstack([pieces[::-1, 0][:2 + periodic], cubes])


def spline(table: dict[str, Any], *point: Any) -> Any:
    values = np.array(table["values"], float).reshape(len(table["axes"][0]), -1)
    first, rows = truncated_powers(table["axes"][0], point[0], table.get("periodic", False))
    second, columns = truncated_powers(table["axes"][1], point[1]) if point[1:] else (ca.DM(1), np.eye(1))
    return first.T @ (ca.DM(rows @ values @ columns.T) @ second)


def best_peer(system: System, substeps: int) -> peer.Timing:
    """peer.Equations takes the tables among the parameters. Compiled steps call the rates: written out at each stage,
    they take many minutes to compile."""
    horizon = system["horizon"] | {"guess": (system["horizon"]["min"] + system["horizon"]["max"]) / 2}
    tables = {name: functools.partial(spline, table) for name, table in system["tables"].items()}
    called = system | {"parameters": tables, "horizon": horizon, "called": True}
    return peer.fastest(functools.partial(peer.usual_program, called, 100, substeps, ""),
                        [("fatrop", True), ("ipopt", True)])


def hills(knots: int) -> System:
    axis = np.linspace(0, 10, knots)
    return {"states": [{"name": "x", "initial": 0, "final": 9}, {"name": "v", "initial": 0, "final": 0}],
            "controls": [{"name": "u"}], "dynamics": {"x": "v", "v": "u - slope(x)"}, "running_cost": "u^2",
            "tables": {"slope": {"axes": [axis.tolist()], "values": np.sin(axis).tolist()}}, "horizon": 10}


def table_plans(report: Report) -> None:
    climb = load_all()["supersonic_climb"]
    with Daemon() as daemon:
        report.table("Tables", "problem", "substeps", "cost", "round trip, ms", "best peer", "its cost", "its ms",
                     "lead")
        ours = daemon.fastest_plan(system=climb, steps=100, enforce="nodes")
        theirs = best_peer(climb, ours["substeps"])
        lead = theirs.solve_ms / ours["trip_ms"]
        report.row("time to climb", ours["substeps"], f"{ours['cost']:.6g}", ours["trip_ms"], theirs.name,
                   f"{theirs.cost:.6g}", theirs.solve_ms, times(lead))
        report.target("time to climb: the peer's cost",
                      ours["status"] == "optimal" and math.isclose(theirs.cost, ours["cost"], rel_tol=SAME_COST))
        report.target(f"time to climb: {LEAD}x", lead >= LEAD)

        report.table("The size of a table", "knots", "solve, ms", "round trip, ms")
        plans = {knots: daemon.fastest_plan(system=hills(knots)) for knots in (10, 10000)}
        for knots, plan in plans.items():
            report.row(knots, plan["solve_ms"], plan["trip_ms"])
        report.target("10,000 knots solve nearly as fast as ten",
                      plans[10000]["solve_ms"] <= MOST_SLOWING * plans[10]["solve_ms"])
