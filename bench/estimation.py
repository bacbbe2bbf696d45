"""The moving-horizon estimator, against the same one in CasADi: the same noises, bounds, RK4 steps and arrival cost."""
import statistics
import time
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

import peer
import problems
from daemon import Daemon
from problems import System
from report import Report, times

LEAD, STEPS = 2, 150
REACTOR: System = {
    "name": "gas reactor", "states": [{"name": "A", "initial": 3, "min": 0}, {"name": "B", "initial": 1, "min": 0}],
    "controls": [{"name": "u"}], "dynamics": {"A": "u - 0.32*A^2", "B": "0.16*A^2 - 0.1*B"}}
TANKS: System = {
    "name": "three tanks, nearly empty", "states": [{"name": name, "initial": 0.05, "min": 0} for name in "abc"],
    "controls": [{"name": "u"}], "dynamics": {"a": "u^2 - 2*a", "b": "a^2 - b", "c": "a*b - 3*c"}}


@dataclass
class Case:
    system: System
    sensors: list[str]
    period: float
    window: int
    noise: float = 0.02  # of each sensor
    drift: float = 0.03  # of each state, in unit time
    first: float = 0.3  # the deviation of each first estimate

    def __post_init__(self) -> None:
        self.equations = peer.Equations(self.system)
        self.names = [state["name"] for state in self.system["states"]]
        self.start = np.array([state["initial"] for state in self.system["states"]], float)
        x, u, t = self.equations.point
        moved = self.equations.step(1)(x, u, 0, self.period)[0]
        seen = self.equations.function(*self.sensors)(x, u, t)
        self.move, self.see = ca.Function("move", [x, u], [moved]), ca.Function("see", [x], [seen])
        self.slopes = ca.Function("slopes", [x, u], [ca.jacobian(moved, x), ca.jacobian(seen, x)])
        self.stray = self.drift * self.period ** 0.5

    def log(self) -> tuple[Any, Any]:
        """The controls and the measurements of a run."""
        rng, x = np.random.default_rng(1), self.start
        middles = np.array([peer.line(control, 1)[0] for control in self.system["controls"]])
        controls, measured = middles + 0.1 * rng.standard_normal((STEPS, len(middles))), []
        for u in controls:
            measured.append(self.see(x).full().ravel() + self.noise * rng.standard_normal(len(self.sensors)))
            x = np.clip(self.move(x, u).full().ravel() + self.stray * rng.standard_normal(len(x)),
                        *peer.bounds(self.system["states"]))
        return controls, np.array(measured)


class WindowProgram(peer.Program):
    """Its parameters are the arrival's mean and information matrix, the controls and the measurements."""

    def __init__(self, case: Case, symbol: Any) -> None:
        n = len(case.names)
        mean, information = symbol.sym("mean", n), symbol.sym("information", n, n)
        controls = symbol.sym("u", len(case.system["controls"]), case.window)
        measured = symbol.sym("y", len(case.sensors), case.window + 1)
        nodes = [symbol.sym(f"x{k}", n) for k in range(case.window + 1)]
        self.parameters = ca.veccat(mean, information, controls, measured)
        self.variables, self.guess, self.rows, self.low, self.high = [], [], [], [], []
        self.cost = ca.bilin(information, nodes[0] - mean, nodes[0] - mean) / 2
        for k, x in enumerate(nodes):
            self.add_variables(x, list(case.start))
            self.cost += ca.sumsqr((case.see(x) - measured[:, k]) / case.noise) / 2
            if k < case.window:
                self.add_variables(w := symbol.sym(f"w{k}", n), [0] * n)
                self.limit(nodes[k + 1] - case.move(x, controls[:, k]) - case.stray * w, [0] * n, [0] * n)
                self.cost += ca.sumsqr(w) / 2
            self.limit(x, *peer.bounds(case.system["states"]))


def theirs(case: Case, name: str, controls: Any, measured: Any) -> tuple[list[float], Any]:
    """Only the solver is timed, and not the update of the arrival cost."""
    program = WindowProgram(case, ca.MX if name == "fatrop" else ca.SX)
    solver = program.build(name, name == "fatrop", program.parameters, tol=1e-4, mu_init=1e-4,
                           warm_start_init_point=True if name == "fatrop" else "yes")
    limits = {"lbg": ca.DM(program.low), "ubg": ca.DM(program.high)}
    n, mean = len(case.names), case.start
    covariance, guess = case.first ** 2 * np.eye(n), np.array(program.guess)
    spent, estimates = [], []
    for k in range(STEPS - case.window):
        data = ca.DM(np.concatenate([mean, np.linalg.inv(covariance).ravel(), controls[k:k + case.window].ravel(),
                                     measured[k:k + case.window + 1].ravel()]))
        start = ca.DM(guess)
        began = time.perf_counter()
        solution = solver(x0=start, p=data, **limits)
        spent.append(1e6 * (time.perf_counter() - began))
        found = solution["x"].full().ravel()
        estimates.append(found[-n:])
        oldest = found[:n]
        transition, sensitivity = (matrix.full() for matrix in case.slopes(oldest, controls[k]))
        gain = covariance @ sensitivity.T @ np.linalg.inv(
            sensitivity @ covariance @ sensitivity.T + case.noise ** 2 * np.eye(len(case.sensors)))
        mean = mean + gain @ (measured[k] - case.see(oldest).full().ravel() - sensitivity @ (mean - oldest))
        mean = case.move(oldest, controls[k]).full().ravel() + transition @ (mean - oldest)
        covariance = transition @ (covariance - gain @ sensitivity @ covariance) @ transition.T
        covariance += case.stray ** 2 * np.eye(n)
        ahead = case.move(found[-n:], controls[k + case.window]).elements()
        guess = np.concatenate([found[2 * n:], np.zeros(n), ahead])
    return spent, np.array(estimates)


def ours(daemon: Daemon, case: Case, kind: str, controls: Any, measured: Any) -> tuple[list[float], Any]:
    """The time is that of a whole step, with a plan of one interval."""
    sensors = [f"y{i}" for i in range(len(case.sensors))]
    names = [control["name"] for control in case.system["controls"]]
    system = {key: case.system[key] for key in ("states", "controls", "parameters", "definitions", "dynamics")
              if key in case.system}
    system |= {"outputs": dict(zip(sensors, case.sensors)), "running_cost": " + ".join(f"{u}^2" for u in names),
               "states": [{key: value for key, value in state.items() if key != "final"} for state in system["states"]]}
    estimator: dict[str, object] = {
        "kind": kind, "measurement_noise": dict.fromkeys(sensors, case.noise),
        "process_noise": dict.fromkeys(case.names, case.drift),
        "initial_uncertainty": dict.fromkeys(case.names, case.first)}
    estimator |= {"window": case.window} if kind == "moving_horizon" else {}
    path = "/v1/controllers/" + daemon.call("/v1/controllers", system=system, horizon=case.period, steps=1, substeps=1,
                                            integrator="rk4", mode="realtime", estimator=estimator)["id"]
    replies = [daemon.call(path + "/step", measurements=dict(zip(sensors, measured[k])),
                           applied=dict(zip(names, controls[max(k - 1, 0)]))) for k in range(STEPS)][case.window:]
    daemon.delete(path)
    return ([1e3 * reply["solve_ms"] for reply in replies],
            np.array([[reply["estimate"][name] for name in case.names] for reply in replies]))


def estimation(report: Report) -> None:
    systems = problems.load_all()
    quadrotor = [state["name"] for state in systems["quadrotor"]["states"]]
    cases = [Case(REACTOR, ["A + B"], 0.1, 10), Case(REACTOR, ["A + B"], 0.1, 100),
             Case(TANKS, ["a + b", "c"], 0.1, 20),
             Case(systems["cart_pole_balance"], ["x", "sin(theta)", "cos(theta)"], 0.01, 20),
             Case(systems["quadrotor"], quadrotor[:3] + quadrotor[-3:], 0.01, 20)]
    report.table("A step of the moving-horizon estimator, median µs", "problem", "states", "window", "Ipopt",
                 "compiled Fatrop", "costate", "lead", "the filter alone", "estimates differ by")
    with Daemon() as daemon:
        for case in cases:
            log = case.log()
            runs = [theirs(case, "ipopt", *log), theirs(case, "fatrop", *log),
                    ours(daemon, case, "moving_horizon", *log), ours(daemon, case, "kalman", *log)]
            ipopt, fatrop, own, alone = (statistics.median(spent) for spent, _ in runs)
            lead, gap = min(ipopt, fatrop) / own, float(abs(runs[2][1] - runs[0][1]).max())
            report.row(case.system["name"], len(case.names), case.window, ipopt, fatrop, own, times(lead), alone,
                       f"{gap:.0e}")
            label = f"{case.system['name']} over {case.window} steps"
            report.target(f"{label}: the peer's estimates", gap <= case.noise / 20)
            report.target(f"{label}: {LEAD}x", lead >= LEAD)
