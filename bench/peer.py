"""A system in CasADi, transcribed as costate does it, for Fatrop and Ipopt to solve.

Multiple shooting with RK4, controls held over a step, the running cost integrated with the state, and bounds and
constraints at the nodes. The variables are in stage order, as Fatrop needs, and a free final time is an extra state.
A `rule` names another transcription: a collocation, or single shooting.
"""
import contextlib
import functools
import math
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

from problems import System

FUNCTIONS = {name: getattr(ca, name) for name in
             "sin cos tan asin acos atan atan2 sinh cosh tanh exp log sqrt".split()}
FUNCTIONS |= {"abs": ca.fabs, "min": ca.fmin, "max": ca.fmax, "pi": math.pi}
Limit = tuple[Any, float, float]


def network(model: dict[str, Any]) -> Any:
    """A tanh network's derivative as matrix operations on (x, u, t)."""
    x, u = ca.MX.sym("x", len(model["states"])), ca.MX.sym("u", len(model["controls"]))
    y = z = (ca.vertcat(x, u) - ca.DM(model.get("input_offset", 0))) / ca.DM(model.get("input_scale", 1))
    for layer in model["layers"]:
        y = ca.DM(layer["weights"]) @ y + ca.DM(layer["bias"])
        y = {"tanh": ca.tanh, None: ca.MX}[layer.get("activation")](y)
    y += ca.DM(model["linear"]) @ z if "linear" in model else 0
    rates = ca.DM(model.get("output_offset", 0)) + ca.DM(model.get("output_scale", 1)) * y
    return ca.Function("network", [x, u, ca.MX.sym("t")], [rates])


class Equations:
    """A system's expressions as functions of (x, u, t). A network as its `model` replaces the dynamics."""

    def __init__(self, system: System) -> None:
        self.system, self.states, self.controls = system, system["states"], system["controls"]
        self.point = [ca.SX.sym("x", len(self.states)), ca.SX.sym("u", len(self.controls)), ca.SX.sym("t")]
        self.scope = {**FUNCTIONS, **system.get("parameters", {}), "t": self.point[2]}
        for items, vector in zip((self.states, self.controls), self.point):
            self.scope |= {item["name"]: vector[i] for i, item in enumerate(items)}
        for name, text in system.get("definitions", {}).items():
            self.scope[name] = self.expression(text)
        self.rates = (network(system["model"]) if "model" in system else
                      self.function(*(system["dynamics"][state["name"]] for state in self.states)))
        self.running = self.function(system.get("running_cost", "0"))
        self.terminal = self.function(system.get("terminal_cost", "0"))
        self.path = self.limits("constraints")
        self.end = [limit for limit in self.path if not limit[0].sparsity_jac(1, 0).nnz()]
        self.end += self.limits("terminal_constraints")

    def expression(self, text: str) -> Any:
        """Only for the project's own files: the text is run as Python."""
        return ca.SX(eval(text.replace("^", "**"), {"__builtins__": {}}, self.scope))

    def function(self, *texts: str) -> Any:
        return ca.Function("f", self.point, [ca.vertcat(*map(self.expression, texts))])

    def limits(self, key: str) -> list[Limit]:
        parts = [re.split("([<>=]=)", text) for text in self.system.get(key, [])]
        return [(self.function(f"({left}) - ({right})"),
                 -math.inf if sign == "<=" else 0, math.inf if sign == ">=" else 0)
                for left, sign, right in parts]

    def step(self, substeps: int) -> Any:
        """From (x, u, t, h) to the next state and the cost on the way."""
        symbol = ca.MX if "model" in self.system or self.system.get("called") else ca.SX
        x, u, t, h = map(symbol.sym, "xuth", (len(self.states), len(self.controls), 1, 1))
        end, cost = x, 0
        if self.system.get("time") == "discrete":
            end, cost, substeps = self.rates(x, u, t), self.running(x, u, t), 0
        for i in range(substeps):
            start, slope, dt = end, 0, h / substeps
            for offset, weight in ((0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1, 1 / 6)):
                point = (start + offset * dt * slope, u, t + (i + offset) * dt)
                slope = self.rates(*point)
                end, cost = end + weight * dt * slope, cost + weight * dt * self.running(*point)
        return ca.Function("step", [x, u, t, h], [end, cost], {"cse": True})

    def collocation(self, rule: str) -> Any:
        """From (x, u, t, h) and the next state to the rule's defect and the cost on the way."""
        x, u, t = self.point
        h, y = ca.SX.sym("h"), ca.SX.sym("y", x.shape[0])
        points = [(0.5, x, t), (0.5, y, t + h)]
        if rule == "hermite_simpson":
            middle = (x + y) / 2 + h / 8 * (self.rates(x, u, t) - self.rates(y, u, t + h))
            points = [(1 / 6, x, t), (4 / 6, middle, t + h / 2), (1 / 6, y, t + h)]
        change, cost = (h * sum(weight * function(state, u, time) for weight, state, time in points)
                        for function in (self.rates, self.running))
        return ca.Function("rule", [x, u, t, h, y], [x + change - y, cost], {"cse": True})


def bounds(items: list[dict[str, Any]], fixed: str = "") -> tuple[list[float], list[float]]:
    return ([item.get(fixed, item.get("min", -math.inf)) for item in items],
            [item.get(fixed, item.get("max", math.inf)) for item in items])


def line(item: dict[str, Any], nodes: int) -> Any:
    middle = (item["min"] + item["max"]) / 2 if "min" in item and "max" in item else 0
    start = item.get("initial", middle)
    guess = item.get("guess", [start, item.get("final", start)])
    first, last = guess if isinstance(guess, list) else (guess, guess)
    return np.linspace(first, last, nodes)


class Program:
    def __init__(self, system: System, steps: int, substeps: int, symbol: Any,
                 start: dict[str, Any] | None = None, rule: str = "", staged: bool = False) -> None:
        """`start` is a plan to start from, in place of straight lines. A collocation takes the substeps as further
        intervals. Fatrop needs it `staged`, with a copy of the next state among each stage's variables. The system
        may have `times` for its nodes."""
        single, rule = rule == "single_shooting", rule.removeprefix("single_shooting")
        equations, horizon = Equations(system), system["horizon"]
        free, n = isinstance(horizon, dict), len(equations.states)
        series = {item["name"]: line(item, steps + 1) for item in equations.states + equations.controls}
        series |= start["states"] | start["controls"] if start else {}
        step = equations.collocation(rule) if rule else equations.step(substeps)
        grid = np.array(system.get("times", range(steps + 1)), float)
        grid /= grid[-1]
        widths = list(np.diff(grid)) if "times" in system else [1 / steps] * steps
        nodes = [symbol.sym(f"x{k}", n + free) for k in range(steps + 1)]
        self.variables: list[Any] = []
        self.guess: list[float] = []
        self.rows: list[Any] = []
        self.low: list[float] = []
        self.high: list[float] = []
        self.cost = 0
        for k, node in enumerate(nodes):
            x, span = node[:n], node[n] if free else horizon
            t, h = span * grid[k], span * widths[min(k, steps - 1)]
            if k == 0 or not single:
                self.add_variables(node, [series[state["name"]][k] for state in equations.states]
                                   + ([start["horizon"] if start else horizon["guess"]] if free else []))
            if k < steps:
                u = symbol.sym(f"u{k}", len(equations.controls))
                self.add_variables(u, [series[control["name"]][k] for control in equations.controls])
                if rule:
                    ends = np.array([series[state["name"]][k:k + 2] for state in equations.states])
                    points = [x]
                    for share in np.arange(1, substeps + staged) / substeps:
                        points.append(symbol.sym("y", n))
                        self.add_variables(points[-1], list(ends @ [1 - share, share]))
                    points += [] if staged else [nodes[k + 1][:n]]
                    parts = [step(points[i], u, t + i * h / substeps, h / substeps, points[i + 1])
                             for i in range(substeps)]
                    end, spent, defects = points[-1], sum(part[1] for part in parts), [part[0] for part in parts]
                else:
                    defects, (end, spent) = [], step(x, u, t, h)
                reached = ca.vertcat(end, node[n]) if free else end
                if single:
                    nodes[k + 1] = reached
                else:
                    gap = nodes[k + 1] - reached
                    equalities = ca.vertcat(gap[n:, 0] if rule and not staged else gap, *defects)
                    self.limit(equalities, [0] * equalities.shape[0], [0] * equalities.shape[0])
                self.limit(u, *bounds(equations.controls))
            else:
                u = ca.DM.zeros(len(equations.controls))
                spent = equations.terminal(x, u, t)
            self.cost += spent
            if k == 0:
                self.first_state_row = len(self.low)
            self.limit(x, *bounds(equations.states, {0: "initial", steps: "final"}.get(k, "")))
            if free and k == 0:
                self.limit(node[n], [horizon["min"]], [horizon["max"]])
            for function, low, high in equations.path if k < steps else equations.end:
                self.limit(function(x, u, t), [low], [high])

    def add_variables(self, variables: Any, guess: list[float]) -> None:
        self.variables.append(variables)
        self.guess += guess

    def limit(self, values: Any, low: list[float], high: list[float]) -> None:
        kept = [i for i in range(len(low)) if math.isfinite(low[i]) or math.isfinite(high[i])]
        self.rows += [values[kept]] if kept else []
        self.low += [low[i] for i in kept]
        self.high += [high[i] for i in kept]

    def build(self, solver: str, compiled: bool, parameters: Any = None, **settings: object) -> Any:
        own: dict[str, object] = {"print_level": 0, "tol": 1e-8, "max_iter": 1000, **settings}
        options: dict[str, object] = {"print_time": False, "show_eval_warnings": False, solver: own}
        if solver == "fatrop":
            options |= {"structure_detection": "auto", "equality": [a == b for a, b in zip(self.low, self.high)]}
        else:
            options["detect_simple_bounds"] = True
            own["sb"] = "yes"
        if compiled:
            options |= {"jit": True, "compiler": "shell", "jit_cleanup": False,
                        "jit_options": {"flags": ["-O2", "-march=native"], "cleanup": False}}
        nlp = {"x": ca.vertcat(*self.variables), "f": self.cost, "g": ca.vertcat(*self.rows)}
        nlp |= {} if parameters is None else {"p": parameters}
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            return ca.nlpsol("plan", solver, nlp, options)


Transcriber = Callable[[str, Any], Program]  # for a solver, and a type of symbol
PEERS = (("fatrop", True), ("fatrop", False), ("ipopt", False))  # each solver, and whether it is compiled


@dataclass
class Timing:
    name: str
    converged: bool
    cost: float
    setup_ms: float
    solve_ms: float


def time_program(make: Transcriber, solver: str, compiled: bool) -> Timing:
    """The fastest of up to 15 solves, with the set-up and the compiling counted apart."""
    began = time.perf_counter()
    program = make(solver, ca.MX if compiled else ca.SX)
    plan = program.build(solver, compiled)
    setup = time.perf_counter() - began
    arguments = {"x0": ca.DM(program.guess), "lbg": ca.DM(program.low), "ubg": ca.DM(program.high)}
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 15 and sum(seconds) < 1):
        began = time.perf_counter()
        cost = float(plan(**arguments)["f"])
        seconds.append(time.perf_counter() - began)
    name = ("compiled " if compiled else "") + solver.capitalize()
    return Timing(name, bool(plan.stats()["success"]), cost, 1e3 * setup, 1e3 * min(seconds))


def fastest(make: Transcriber, peers: Iterable[tuple[str, bool]] = PEERS) -> Timing:
    """Of those that converge."""
    timings = [time_program(make, solver, compiled) for solver, compiled in peers]
    converged = [timing for timing in timings if timing.converged]
    if not converged:
        raise RuntimeError("no peer solves the problem")
    return min(converged, key=lambda timing: timing.solve_ms)


def measure(system: System, solver: str, compiled: bool = False, steps: int = 100, substeps: int = 1,
            rule: str = "") -> Timing:
    return time_program(functools.partial(usual_program, system, steps, substeps, rule), solver, compiled)


def usual_program(system: System, steps: int, substeps: int, rule: str, solver: str, symbol: Any) -> Program:
    steps = system["horizon"] if system.get("time") == "discrete" else steps
    return Program(system, steps, substeps, symbol, None, rule, bool(rule) and solver == "fatrop")


def best(system: System, steps: int = 100, substeps: int = 1, rule: str = "") -> Timing:
    # Fatrop needs many small stages, and these have none, or hold every substep.
    unstaged = rule == "single_shooting" or (rule and substeps > 1)
    return fastest(functools.partial(usual_program, system, steps, substeps, rule), PEERS[2:] if unstaged else PEERS)


def replanning_ms(system: System, steps: int, substeps: int, states: list[list[float]]) -> list[float]:
    """Compiled Fatrop's time from each state after the first, starting at its last plan moved on by a step."""
    program = Program(system, steps, substeps, ca.MX)
    plan = program.build("fatrop", True, warm_start_init_point=True, mu_init=1e-6, tol=1e-6)
    n, first = len(system["states"]), program.first_state_row
    stage = n + len(system["controls"])
    guess, times = program.guess, []
    for state in states:
        program.low[first:first + n] = program.high[first:first + n] = state
        arguments = {"x0": ca.DM(state + guess[n:]), "lbg": ca.DM(program.low), "ubg": ca.DM(program.high)}
        began = time.perf_counter()
        solution = plan(**arguments)
        times.append(1e3 * (time.perf_counter() - began))
        if not plan.stats()["success"]:
            raise RuntimeError(f"Fatrop fails on {system['name']} from {state}")
        last = solution["x"].elements()
        guess = last[stage:] + last[-stage:]
    return times[1:]


def polished_cost(system: System, plan: dict[str, Any]) -> float | None:
    """Where Ipopt ends if it starts at a plan with next to no barrier: lower, unless that is a local minimum."""
    program = Program(system | {"times": list(plan["time"])}, len(plan["time"]) - 1, plan["substeps"], ca.MX, plan)
    solver = program.build("ipopt", False, mu_init=1e-10, bound_push=1e-10, bound_frac=1e-10, slack_bound_push=1e-10,
                           slack_bound_frac=1e-10, bound_mult_init_method="mu-based", tol=1e-9, max_iter=200)
    cost = float(solver(x0=program.guess, lbg=program.low, ubg=program.high)["f"])
    return cost if solver.stats()["success"] else None
