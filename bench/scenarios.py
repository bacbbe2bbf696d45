"""A reactor in nine scenarios that share their first move, against CasADi; and how the time grows with their number.

Both sides take RK4 with the same substeps, and keep limits at the nodes. Ipopt gets the scenarios side by side, with
one variable for the first move. Fatrop needs a chain, so it gets them end to end, with that move carried as a state.
Neither is compiled: for so many stages, that takes many minutes.
"""
import itertools
import math
from typing import Any

import casadi as ca

import peer
from daemon import Daemon
from design_plans import REACTOR as NOMINAL
from problems import System
from report import Report, times

LEAD = 10
SAME_COST = 1e-4
MOST_GROWTH = 2  # of the time per scenario, from 9 scenarios to 72
STEPS, HOTTEST, PENALTY = 20, 140, 20000

REACTOR: System = NOMINAL | {  # Klatt and Engell's, with two uncertain rates
    "states": [{key: value for key, value in state.items() if (state["name"], key) != ("TR", "max")}
               for state in NOMINAL["states"]],
    "controls": [{key: control[key] for key in ("name", "min", "max")} for control in NOMINAL["controls"]],
    "parameters": {"alpha": 1, "beta": 1},
    "definitions": {"K2": "1.287e12*exp(-9758.3/(TR + 273.15))", "K1": "beta*K2",
                    "K3": "9.043e9*exp(-alpha*8560/(TR + 273.15))"},
    "dynamics": NOMINAL["dynamics"] | {"Cb": "-F*Cb + K1*Ca - K2*Cb",
                                       "TR": NOMINAL["dynamics"]["TR"].replace("K1*Cb", "K2*Cb")},
    "constraints": [{"constraint": f"TR <= {HOTTEST}", "penalty": PENALTY}]}
RATES = list(itertools.product((1, 1.05, 0.95), (1, 1.1, 0.9)))
STEP = REACTOR["horizon"] / STEPS


class Tree(peer.Program):
    """The scenarios side by side. The uncertain rates are further controls of one step function."""
    equations = peer.Equations(REACTOR | {"controls": REACTOR["controls"] + [{"name": "alpha"}, {"name": "beta"}],
                                          "constraints": []})

    def __init__(self, substeps: int, symbol: Any) -> None:
        self.variables, self.guess, self.rows, self.low, self.high, self.cost = [], [], [], [], [], 0
        self.symbol, self.step = symbol, self.equations.step(substeps)
        self.start = [state["initial"] for state in REACTOR["states"]]
        self.middle = [(control["min"] + control["max"]) / 2 for control in REACTOR["controls"]]
        self.lay_out()

    def lay_out(self) -> None:
        first = self.new(self.middle)
        self.limit(first, *peer.bounds(REACTOR["controls"]))
        for rates in RATES:
            x = ca.DM(self.start)
            for k in range(STEPS):
                u = self.new(self.middle) if k else first
                end, x = self.advance(x, u, rates), self.new(self.start)
                self.equal(x - end)
                self.limit_states(x, self.new([0]), k + 1)
                if k:
                    self.limit(u, *peer.bounds(REACTOR["controls"]))

    def new(self, guess: list[float]) -> Any:
        variables = self.symbol.sym("z", len(guess))
        self.add_variables(variables, guess)
        return variables

    def equal(self, values: Any) -> None:
        self.limit(values, [0] * values.shape[0], [0] * values.shape[0])

    def advance(self, x: Any, u: Any, rates: tuple[float, float]) -> Any:
        end, spent = self.step(x, ca.vertcat(u, *rates), 0, STEP)
        self.cost += spent / len(RATES)
        return end

    def limit_states(self, x: Any, price: Any, node: int) -> None:
        """The soft limit's slack is its `price` per unit time, so that a solver's leeway at 0 is worth nothing."""
        self.limit(x, *peer.bounds(REACTOR["states"]))
        self.limit(ca.vertcat(x[2] - price / PENALTY, price), [-math.inf, 0], [HOTTEST, math.inf])
        self.cost += STEP * (0.5 if node == STEPS else 1) * price / len(RATES)
        if node == STEPS:
            self.cost += self.equations.terminal(x, ca.DM.zeros(4), 0) / len(RATES)


class Chain(Tree):
    """End to end: the stage at a scenario's last node makes the next one's first step."""

    def lay_out(self) -> None:
        node, n = self.new(self.start + self.middle), len(self.start)
        for index, rates in enumerate(RATES):
            for k in range(STEPS):
                x, first = node[:n], node[n:]
                chosen = self.new([0] + (self.middle if k else []))
                u, following = chosen[1:, 0] if k else first, self.symbol.sym("x", node.shape[0])
                self.equal(following - ca.vertcat(self.advance(x if k else ca.DM(self.start), u, rates), first))
                if k or not index:
                    self.limit(u, *peer.bounds(REACTOR["controls"]))
                if not (k or index):
                    self.equal(x - ca.DM(self.start))
                self.limit_states(x, chosen[0], k or (STEPS if index else 0))
                self.add_variables(node := following, self.start + self.middle)
        price, last = self.new([0]), self.symbol.sym("x", 1)
        self.equal(last - price)  # Fatrop's last stage has no controls
        self.limit_states(node[:n], price, STEPS)
        self.add_variables(last, [0])


def request(copies: int, **fields: Any) -> dict[str, Any]:
    """The copies differ a little, so that no two scenarios have the same equations."""
    return {"system": REACTOR, "steps": STEPS, "enforce": "nodes", **fields,
            "scenarios": [{"parameters": {"alpha": alpha + 1e-7 * i, "beta": beta}}
                          for i in range(copies) for alpha, beta in RATES]}


def against_casadi(report: Report, ours: dict[str, Any]) -> None:
    report.table("Nine scenarios of a reactor", "solver", "cost", "ms", "lead")
    report.row("costate, round trip", f"{ours['cost']:.6g}", ours["trip_ms"], "")
    for solver, layout in (("ipopt", Tree), ("fatrop", Chain)):
        theirs = peer.time_program(lambda _, symbol: layout(ours["substeps"], symbol), solver, compiled=False)
        lead = theirs.solve_ms / ours["trip_ms"]
        report.row(theirs.name, f"{theirs.cost:.6g}", theirs.solve_ms, times(lead) if theirs.converged else "fails")
        if solver == "ipopt":
            report.target("nine scenarios: Ipopt's cost",
                          ours["status"] == "optimal" and abs(theirs.cost / ours["cost"] - 1) <= SAME_COST)
            report.target(f"nine scenarios: {LEAD}x Ipopt", lead >= LEAD)


def scenarios(report: Report) -> None:
    with Daemon() as daemon:
        branching = {copies: daemon.fastest_plan(**request(copies, shared_steps=1)) for copies in (1, 2, 4, 8)}
        shared = {copies: daemon.fastest_plan(**request(copies)) for copies in branching}
    against_casadi(report, branching[1])
    report.table("Solve time by the number of scenarios, ms", "scenarios", "first step shared", "all shared")
    for copies in branching:
        report.row(copies * len(RATES), branching[copies]["solve_ms"], shared[copies]["solve_ms"])
    report.target("the time grows linearly", branching[8]["solve_ms"] <= 8 * MOST_GROWTH * branching[1]["solve_ms"])
