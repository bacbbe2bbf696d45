"""Plans with a design parameter, a move penalty or periodic states, against CasADi.

The peer is given each as its users would write it for Fatrop: with further states for the parameter, the last
controls and the start. Both take RK4 with the same substeps, and keep limits at the nodes.
"""
import functools
import math
from collections.abc import Sequence
from typing import Any

import casadi as ca

import peer
from daemon import Daemon
from problems import System
from report import Report, times
from table_plans import spline

LEAD = 4
SAME_COST = 1e-4

PRICES = [22, 21, 20, 20, 21, 24, 31, 38, 36, 30, 26, 23, 21, 20, 22, 27, 34, 44, 48, 42, 34, 29, 25, 23]
BATTERY: System = {
    "states": [{"name": "soc", "initial": 0.5, "final": 0.5, "min": 0.05, "max": 0.95}],
    "controls": [{"name": "c", "min": -1, "max": 1}],
    "parameters": {"E": {"min": 1, "max": 100, "guess": 10}}, "inputs": {"price": 25},
    "tables": {"voltage": {"axes": [[0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]],
                           "values": [3.0, 3.3, 3.45, 3.55, 3.61, 3.65, 3.7, 3.79, 3.88, 3.97, 4.07, 4.2]}},
    "definitions": {"P": "E*c*(voltage(soc) + 0.15*c)/3.7"}, "dynamics": {"soc": "c"},
    "constraints": ["-5 <= P <= 5"], "running_cost": "price*P/100", "terminal_cost": "0.2*E", "horizon": 24}
REACTOR: System = {  # Klatt and Engell's, in hours
    "states": [{"name": "Ca", "initial": 0.8, "min": 0.1, "max": 2},
               {"name": "Cb", "initial": 0.5, "min": 0.1, "max": 2},
               {"name": "TR", "initial": 134.14, "min": 50, "max": 140},
               {"name": "TK", "initial": 130, "min": 50, "max": 140}],
    "controls": [{"name": "F", "min": 5, "max": 100, "move_penalty": 1e-5},
                 {"name": "Q", "min": -8500, "max": 0, "move_penalty": 2.5e-10}],
    "definitions": {"K1": "1.287e12*exp(-9758.3/(TR + 273.15))", "K3": "9.043e9*exp(-8560/(TR + 273.15))"},
    "dynamics": {"Ca": "F*(5.1 - Ca) - K1*Ca - K3*Ca^2", "Cb": "-F*Cb + K1*(Ca - Cb)",
                 "TR": "(4.2*K1*Ca - 11*K1*Cb - 41.85*K3*Ca^2)/(-0.9342*3.01) + F*(130 - TR)"
                       " + 4032*0.215*(TK - TR)/(0.9342*3.01*10.01)",
                 "TK": "(Q + 4032*0.215*(TR - TK))/10"},
    "running_cost": "(Cb - 0.6)^2/0.005", "terminal_cost": "(Cb - 0.6)^2", "horizon": 0.1}
BENDS = [0.0063 + 0.02 * math.sin(k * math.pi / 6) + 0.015 * math.cos(k * math.pi / 4) for k in range(24)]
LAP: System = {  # t is the distance along the middle of the track
    "states": [{"name": "side", "periodic": True, "min": -5, "max": 5},
               {"name": "angle", "periodic": True, "min": -1, "max": 1},
               {"name": "v", "periodic": True, "min": 1, "guess": 15}],
    "controls": [{"name": "along", "max": 5}, {"name": "across"}],
    "tables": {"bend": {"axes": [list(range(0, 961, 40))], "values": BENDS + BENDS[:1], "periodic": True}},
    "definitions": {"pace": "(1 - side*bend(t))/(v*cos(angle))"},
    "dynamics": {"side": "v*sin(angle)*pace", "angle": "across/v*pace - bend(t)", "v": "along*pace"},
    "constraints": ["along^2 + across^2 <= 100"], "running_cost": "pace", "horizon": 960}


def plain(system: System, **changes: Any) -> peer.Equations:
    """peer.Equations takes what it does not know among the parameters."""
    tables = {name: functools.partial(spline, table) for name, table in system.get("tables", {}).items()}
    return peer.Equations(system | {"parameters": tables} | changes)


class Stages(peer.Program):
    """Multiple shooting in which a subclass says what is carried from stage to stage, besides the states."""
    equations: peer.Equations
    carried: Sequence[float] = ()  # their guesses

    def __init__(self, steps: int, substeps: int, symbol: Any) -> None:
        self.variables, self.guess, self.rows, self.low, self.high, self.cost = [], [], [], [], [], 0
        equations = self.equations
        states, controls, n = equations.states, equations.controls, len(equations.states)
        step, h = equations.step(substeps), equations.system["horizon"] / steps
        nodes = [symbol.sym(f"x{k}", n + len(self.carried)) for k in range(steps + 1)]
        for k, node in enumerate(nodes):
            x, carried, u = node[:n], node[n:, 0], ca.DM.zeros(len(controls))
            self.add_variables(node, [peer.line(state, steps + 1)[k] for state in states] + list(self.carried))
            if k < steps:
                u = symbol.sym(f"u{k}", len(controls))
                self.add_variables(u, [peer.line(control, steps)[k] for control in controls])
                end, spent = step(x, u, k * h, h)
                self.equal(nodes[k + 1] - ca.vertcat(end, self.carry(carried, u)))
                self.cost += self.price(k / steps, spent, carried, u)
                self.limit(u, *peer.bounds(controls))
            self.limit_states(x, carried, {0: "initial", steps: "final"}.get(k, ""))
            for function, low, high in equations.path if k < steps else equations.end:
                self.limit(function(x, u, k * h), [low], [high])
        self.cost += equations.terminal(x, u, steps * h)

    def equal(self, values: Any) -> None:
        self.limit(values, [0] * values.shape[0], [0] * values.shape[0])

    def carry(self, carried: Any, u: Any) -> Any:
        return carried

    def price(self, progress: float, spent: Any, carried: Any, u: Any) -> Any:
        return spent

    def limit_states(self, x: Any, carried: Any, end: str) -> None:
        self.limit(x, *peer.bounds(self.equations.states, end))


class Battery(Stages):
    equations = plain(BATTERY, states=BATTERY["states"] + [{"name": "E", "guess": 10}], running_cost="P/100",
                      dynamics={"soc": "c", "E": "0"}, constraints=["P <= 5", "P >= -5"])

    def price(self, progress: float, spent: Any, carried: Any, u: Any) -> Any:
        return PRICES[int(24 * progress + 1e-9)] * spent

    def limit_states(self, x: Any, carried: Any, end: str) -> None:
        super().limit_states(x, carried, end)
        if end == "initial":
            self.limit(x[1], [1], [100])


class Reactor(Stages):
    equations, carried = plain(REACTOR), (20, -1000)

    def carry(self, carried: Any, u: Any) -> Any:
        return u

    def price(self, progress: float, spent: Any, carried: Any, u: Any) -> Any:
        return spent + ca.dot(ca.DM([control["move_penalty"] for control in REACTOR["controls"]]), (u - carried) ** 2)

    def limit_states(self, x: Any, carried: Any, end: str) -> None:
        super().limit_states(x, carried, end)
        if end == "initial":
            self.equal(carried - ca.DM(self.carried))


class Lap(Stages):
    equations, carried = plain(LAP), (0, 0, 15)

    def limit_states(self, x: Any, carried: Any, end: str) -> None:
        if end:
            self.equal(x - carried)
        if end != "final":
            super().limit_states(x, carried, end)


PLANS: dict[str, tuple[dict[str, Any], type[Stages]]] = {
    "battery, with its size": (
        {"system": BATTERY, "steps": 96, "inputs": {"price": {"time": list(range(24)), "values": PRICES}}}, Battery),
    "reactor, with move penalties": ({"system": REACTOR, "steps": 20, "applied": {"F": 20, "Q": -1000}}, Reactor),
    "lap, with periodic states": ({"system": LAP, "steps": 192}, Lap)}


def design_plans(report: Report) -> None:
    report.table("Design parameters, move penalties and periodic states", "problem", "steps", "substeps", "cost",
                 "round trip, ms", "best peer", "its cost", "its ms", "lead")
    with Daemon() as daemon:
        for name, (request, stages) in PLANS.items():
            ours = daemon.fastest_plan(**request, enforce="nodes")
            theirs = peer.fastest(lambda _, symbol: stages(request["steps"], ours["substeps"], symbol))
            lead = theirs.solve_ms / ours["trip_ms"]
            report.row(name, request["steps"], ours["substeps"], f"{ours['cost']:.6g}", ours["trip_ms"], theirs.name,
                       f"{theirs.cost:.6g}", theirs.solve_ms, times(lead))
            report.target(f"{name}: the peer's cost",
                          ours["status"] == "optimal" and abs(theirs.cost / ours["cost"] - 1) <= SAME_COST)
            report.target(f"{name}: {LEAD}x", lead >= LEAD)
