"""Fitting stiff models, against CVODES with forward sensitivities under SciPy's least_squares."""
import math
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import casadi as ca
import numpy as np
from scipy.optimize import least_squares

from daemon import Daemon
from peer import Equations
from problems import System
from report import Report, times

LEAD, NOISE = 2, 0.01  # the latter is a fraction of each sensor's standard deviation
PEER_TOLERANCE = 1e-6  # relative, and of each state's largest value


@dataclass
class StiffFit:
    """The system's parameters are the true ones. Those in `guesses` are fitted."""
    system: System
    guesses: dict[str, float]
    measured: list[str]
    time: list[float]
    controls: list[float] = field(default_factory=list)


def system_of(initial: dict[str, float], rates: list[str], parameters: dict[str, float], *controls: str) -> System:
    return {"name": "stiff", "states": [{"name": name, "initial": value} for name, value in initial.items()],
            "controls": [{"name": name} for name in controls], "dynamics": dict(zip(initial, rates)),
            "parameters": parameters, "horizon": 1}


def steps_of(levels: list[float], rows: int) -> list[float]:
    return [levels[row * len(levels) // rows] for row in range(rows)]


def rod(cells: int) -> StiffFit:
    """Heated at one end, and measured at the other."""
    def rate(i: int) -> str:
        flows = " + ".join(f"T{j} - T{i}" for j in (i - 1, i + 1) if 0 <= j < cells)
        return f"D*{cells ** 2}*({flows}) - loss*T{i}" + (f" + {cells}*u" if i == 0 else "")
    system = system_of({f"T{i}": 0 for i in range(cells)}, [rate(i) for i in range(cells)], {"D": 1, "loss": 0.5}, "u")
    return StiffFit(system, {"D": 0.5, "loss": 1}, [f"T{cells - 1}"], [row / 25 for row in range(200)],
                    steps_of([1, 0, 2, 0.5, 0, 1.5, 0, 1], 200))


FITS = {
    "Robertson": StiffFit(
        system_of({"a": 1, "b": 0, "c": 0}, ["-k1*a + k3*b*c", "k1*a - k3*b*c - k2*b^2", "k2*b^2"],
                  {"k1": 0.04, "k2": 3e7, "k3": 1e4}),
        {"k1": 0.1, "k2": 1e7, "k3": 3e4}, ["a", "b", "c"], [0, *np.geomspace(1e-4, 1e5, 40)]),
    "HIRES": StiffFit(
        system_of({f"y{i}": {1: 1, 8: 0.0057}.get(i, 0) for i in range(1, 9)},
                  ["-k1*y1 + k2*y2 + 8.32*y3 + 0.0007", "k1*y1 - 8.75*y2", "-10.03*y3 + k2*y4 + 0.035*y5",
                   "8.32*y2 + k1*y3 - 1.12*y4", "-1.745*y5 + k2*y6 + k2*y7",
                   "-bind*y6*y8 + k4*y4 + k1*y5 - k2*y6 + k4*y7", "bind*y6*y8 - 1.81*y7", "-bind*y6*y8 + 1.81*y7"],
                  {"k1": 1.71, "k2": 0.43, "k4": 0.69, "bind": 280}),
        {"k1": 1, "k2": 0.3, "k4": 0.5, "bind": 100}, [f"y{i}" for i in range(1, 9)], [0, *np.geomspace(0.1, 320, 50)]),
    "drug with fast binding": StiffFit(
        system_of({"gut": 10, "free": 0, "bound": 0},
                  ["-ka*gut", "ka*gut - ke*free - 1e4*(free*(sites - bound) - Kd*bound)",
                   "1e4*(free*(sites - bound) - Kd*bound)"], {"ka": 1.2, "ke": 0.4, "Kd": 0.5, "sites": 3}),
        {"ka": 2, "ke": 0.2, "Kd": 1, "sites": 5}, ["free", "bound"], [row / 2 for row in range(49)]),
    "motor with a fast current": StiffFit(
        system_of({"current": 0, "speed": 0},
                  ["(u - R*current - 0.05*speed)/1e-5", "(0.05*current - drag*speed*sqrt(1 + speed^2))/J"],
                  {"R": 1.2, "J": 1e-3, "drag": 1e-5}, "u"),
        {"R": 2, "J": 3e-3, "drag": 3e-6}, ["current", "speed"], [row / 100 for row in range(1000)],
        steps_of([12, 3, -6, 0, 9, -12, 6, 1, -3, 10], 1000)),
    "rod of 50 cells": rod(50)}


def integrator(fit: StiffFit, tolerance: float, sizes: Any) -> Any:
    """From the fitted parameters to the states at every row, a column each."""
    unknown = ca.SX.sym("p", len(fit.guesses))
    equations = Equations(fit.system)
    equations.scope |= dict(zip(fit.guesses, ca.vertsplit(unknown)))
    x, u, t = equations.point
    rates = ca.vertcat(*map(equations.expression, fit.system["dynamics"].values()))
    units = ca.diag(ca.DM(sizes))
    scaled = {"x": x, "p": unknown, "u": u, "t": t, "ode": ca.substitute(rates, x, units @ x) / ca.DM(sizes)}
    options = {"reltol": tolerance, "abstol": tolerance, "max_num_steps": 1000000}
    p, states = ca.MX.sym("p", len(fit.guesses)), ca.MX(ca.DM([state["initial"] for state in fit.system["states"]]))
    states /= ca.DM(sizes)
    jumps = [row for row in range(1, len(fit.controls)) if fit.controls[row] != fit.controls[row - 1]]
    for first, last in zip([0, *jumps], [*jumps, len(fit.time) - 1]):  # a multistep method must restart at each
        cvodes = ca.integrator("run", "cvodes", scaled, fit.time[first], fit.time[first + 1:last + 1], options)
        states = ca.horzcat(states, cvodes(x0=states[:, -1], p=p, u=fit.controls[first:first + 1])["xf"])
    return ca.Function("states", [p], [units @ states])


def peer_fit(fit: StiffFit, rows: list[int], measured: Any, sizes: Any) -> tuple[Any, float]:
    """The parameters, and the seconds without setting up. Unlike us, it is given the start and the noise."""
    guess, p = np.array(list(fit.guesses.values())), ca.MX.sym("p", len(fit.guesses))
    states = integrator(fit, PEER_TOLERANCE, sizes)(p * guess)
    errors = ca.vec(ca.diag(ca.DM(1 / measured.std(axis=1))) @ (states[rows, :] - measured))
    values = ca.Function("errors", [p], [errors])
    jacobian = ca.Function("jacobian", [p], [ca.jtimes(errors, p, ca.DM.eye(len(guess)))])
    began = time.perf_counter()
    found = least_squares(lambda at: values(at).full().ravel(), np.ones(len(guess)), lambda at: jacobian(at).full(),
                          bounds=(0, math.inf), ftol=1e-6, xtol=1e-6)
    return found.x * guess, time.perf_counter() - began


def noisy_data(fit: StiffFit, noise: float) -> tuple[list[int], Any, Any]:
    """The measured states' numbers, their measurements, and each state's largest value."""
    rows = [list(fit.system["dynamics"]).index(name) for name in fit.measured]
    true = [fit.system["parameters"][name] for name in fit.guesses]
    sizes = abs(integrator(fit, 1e-8, np.ones(len(fit.system["states"])))(true).full()).max(axis=1)
    states = integrator(fit, 1e-9, sizes)(true).full()
    exact = states[rows]
    errors = noise * exact.std(axis=1, keepdims=True) * np.random.default_rng(1).standard_normal(exact.shape)
    return rows, exact + errors, sizes


def request_for(fit: StiffFit, measured: Any) -> dict[str, Any]:
    data = {"t": list(map(float, fit.time)), **dict(zip(fit.measured, measured.tolist()))}
    return {"system": fit.system, "dataset": data | ({"u": fit.controls} if fit.controls else {}),
            "model": {"kind": "parametric", "fit": {name: {"guess": at, "min": 0} for name, at in fit.guesses.items()}}}


def stiff_fits(report: Report) -> None:
    report.table("Stiff fits", "model", "states", "rows", "integrator", "worst error, %", "ms",
                 "peer's error, %", "peer, ms", "lead")
    leads = []
    with Daemon() as daemon:
        for name, fit in FITS.items():
            rows, measured, sizes = noisy_data(fit, NOISE)
            true = np.array([fit.system["parameters"][key] for key in fit.guesses])
            ours = math.inf
            for _ in range(3):
                began = time.perf_counter()
                result = daemon.job("train", **request_for(fit, measured))
                ours = min(ours, time.perf_counter() - began)
            found, theirs = min((peer_fit(fit, rows, measured, sizes) for _ in range(3)), key=lambda run: run[1])
            error, peer_error = (100 * float(max(abs(values / true - 1)))
                                 for values in (np.array([result["parameters"][key] for key in fit.guesses]), found))
            leads.append(theirs / ours)
            report.row(name, len(sizes), len(fit.time), result["integrator"], error, 1e3 * ours, peer_error,
                       1e3 * theirs, times(leads[-1]))
            report.target(f"{name}: converges to within 5%", result["status"] == "converged" and error < 5)
            report.target(f"{name}: no slower than the peer", leads[-1] >= 1)
    report.target(f"stiff fits lead by {LEAD}x in geometric mean", statistics.geometric_mean(leads) >= LEAD)
