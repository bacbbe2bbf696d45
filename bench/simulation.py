"""One trajectory at a time: simulation against SUNDIALS CVODES at equal accuracy, and prediction along long records."""
import json
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

import peer
from daemon import Daemon
from problems import System
from report import Report, times

LEAD, CONTROL, ROWS, PREDICTION_MS = 2, 0.5, 21688, 100
PEER_TOLERANCES = [10.0 ** -digits for digits in range(6, 13)]


def ode(horizon: float, controls: tuple[str, ...] = (), **states: tuple[float, str]) -> System:
    """Each state has its initial value and its rate."""
    return {"states": [{"name": name, "initial": initial} for name, (initial, _) in states.items()],
            "controls": [{"name": name} for name in controls], "horizon": horizon,
            "dynamics": {name: rate for name, (_, rate) in states.items()}}


def laplacian(name: str, i: int, cells: int) -> str:
    return " + ".join(f"{name}{j} - {name}{i}" for j in (i - 1, i + 1) if 0 <= j < cells)


def rod(cells: int) -> System:
    return ode(1, ("u",), **{
        f"T{i}": (0, f"{cells ** 2}*({laplacian('T', i, cells)}) - T{i}^3" + (f" + {cells}*u" if i == 0 else ""))
        for i in range(cells)})


def brusselator(cells: int) -> System:
    states = {}
    for i in range(cells):
        reaction, diffusion = f"a{i}^2*b{i}", cells ** 2 / 50
        states[f"a{i}"] = (1 + math.sin(2 * math.pi * i / cells),
                           f"1 + {reaction} - 4*a{i} + {diffusion}*({laplacian('a', i, cells)})")
        states[f"b{i}"] = (3, f"3*a{i} - {reaction} + {diffusion}*({laplacian('b', i, cells)})")
    return ode(10, (), **states)


def column(trays: int) -> System:
    """Binary distillation at constant relative volatility, from the condenser down to the reboiler."""
    def vapour(i: int) -> str:
        return f"3.2*1.5*x{i}/(1 + 0.5*x{i})"

    def liquid(i: int) -> str:
        return f"{2.7 if i < trays // 2 else 3.7}*x{i}"

    rates = [f"{liquid(i - 1)} - {liquid(i)} + {vapour(i + 1)} - {vapour(i)}" + (" + u" if i == trays // 2 else "")
             for i in range(1, trays - 1)]
    rates = [f"{vapour(1)} - 3.2*x0", *rates, f"{liquid(trays - 2)} - {vapour(trays - 1)} - 0.5*x{trays - 1}"]
    return ode(500, ("u",), **{f"x{i}": (0.5, f"({rate})/0.5") for i, rate in enumerate(rates)})


def pendulums(count: int) -> System:
    states = {f"q{i}": (math.cos(i), f"w{i}") for i in range(count)}
    return ode(20, (), **states, **{f"w{i}": (0, f"{laplacian('q', i, count)} - sin(q{i})") for i in range(count)})


STIFF = {
    "Robertson": ode(1e5, a=(1, "-0.04*a + 1e4*b*c"), b=(0, "0.04*a - 1e4*b*c - 3e7*b^2"), c=(0, "3e7*b^2")),
    "relaxation oscillator": ode(2000, x=(2, "v"), v=(0, "1000*(1 - x^2)*v - x")),
    "Oregonator": ode(360, a=(1, "77.27*(b + a*(1 - 8.375e-6*a - b))"), b=(2, "(c - (1 + a)*b)/77.27"),
                      c=(3, "0.161*(a - c)")),
    "HIRES": ode(321.8122, a=(1, "-1.71*a + 0.43*b + 8.32*c + 0.0007"), b=(0, "1.71*a - 8.75*b"),
                 c=(0, "-10.03*c + 0.43*d + 0.035*p"), d=(0, "8.32*b + 1.71*c - 1.12*d"),
                 p=(0, "-1.745*p + 0.43*q + 0.43*r"), q=(0, "-280*q*s + 0.69*d + 1.71*p - 0.43*q + 0.69*r"),
                 r=(0, "280*q*s - 1.81*r"), s=(0.0057, "-280*q*s + 1.81*r")),
    "E5": ode(1e5, a=(1.76e-3, "-7.89e-10*a - 1.1e7*a*c"), b=(0, "7.89e-10*a - 1.13e9*b*c"),
              c=(0, "7.89e-10*a - 1.1e7*a*c + 1130*d - 1.13e9*b*c"), d=(0, "1.1e7*a*c - 1130*d")),
    "stiff now and then": ode(20, x=(1, "-(1 + 1e5*exp(-40*(1 + cos(t))))*(x - sin(3*t))"), y=(0, "x - y")),
    "column of 41 trays": column(41),
    "rod of 100 cells": rod(100),
    "rod of 500 cells": rod(500),
    "Brusselator of 80 states": brusselator(40)}
ORDINARY = {
    "pendulum": ode(20, ("u",), q=(2, "w"), w=(0, "u - 9.81*sin(q) - 0.1*w")),
    "predators and prey": ode(50, x=(10, "1.1*x - 0.4*x*y"), y=(5, "0.1*x*y - 0.4*y")),
    "Lorenz": ode(5, x=(1, "10*(y - x)"), y=(1, "x*(28 - z) - y"), z=(1, "x*y - 8/3*z")),
    "orbit": ode(20, x=(0.4, "p"), y=(0, "q"), p=(0, "-x/(x^2 + y^2)^1.5"), q=(2, "-y/(x^2 + y^2)^1.5")),
    "50 pendulums": pendulums(50)}


def cvodes(system: System, steps: int, tolerance: float, sizes: Any) -> Callable[[], Any]:
    """A bare solve. The states are scaled by their true sizes, which CVODES could not know beforehand."""
    equations = peer.Equations(system)
    x, u, t = equations.point
    rates = equations.rates(x * sizes, np.full(u.numel(), CONTROL), t) / sizes
    solve = ca.integrator("run", "cvodes", {"x": x, "t": t, "ode": rates}, 0,
                          np.linspace(0, system["horizon"], steps + 1)[1:],
                          {"reltol": tolerance, "abstol": tolerance / 100, "max_num_steps": 10**7})
    start = np.array([state["initial"] for state in system["states"]]) / sizes
    return lambda: solve(x0=start)["xf"]


def least_ms(call: Callable[[], object]) -> float:
    spans: list[float] = []
    while len(spans) < 10 and sum(spans) < 0.3:
        start = time.perf_counter()
        call()
        spans.append(time.perf_counter() - start)
    return 1e3 * min(spans)


def race(daemon: Daemon, system: System, steps: int) -> tuple[float, float, float, float, float]:
    """Our round trip, solve and error, then the time and error of CVODES at its loosest tolerance that is as good."""
    body = json.dumps({"system": system, "steps": steps,
                       "controls": {control["name"]: CONTROL for control in system["controls"]}}).encode()
    replies = [daemon.send("/v1/simulate", body) for _ in range(10 if steps <= 100 else 3)]
    runs = [json.loads(text) for text, _ in replies]
    ours = np.array(list(runs[0]["states"].values()))[:, 1:]
    sizes = abs(ours).max(axis=1)
    truth = cvodes(system, steps, 1e-14, sizes)().full()
    error = abs(ours / sizes[:, None] - truth).max()
    for tolerance in PEER_TOLERANCES:
        solve = cvodes(system, steps, tolerance, sizes)
        peer_error = abs(solve().full() - truth).max()
        if peer_error <= error:
            break
    return min(trip for _, trip in replies), min(run["solve_ms"] for run in runs), error, least_ms(solve), peer_error


def simulation(report: Report) -> None:
    """Errors are the worst at any node, over the state's largest value, against CVODES at a tolerance of 1e-14."""
    with Daemon() as daemon:
        for steps, timed in ((100, "round trip"), (10000, "solve")):
            report.table(f"Simulation with {steps:,} steps", "system", f"{timed}, ms", "error", "CVODES, ms",
                         "its error", "lead")
            leads = []
            for name, system in (STIFF | ORDINARY).items():
                if steps * len(system["states"]) > 1e6:
                    continue
                trip, solve, error, theirs, their_error = race(daemon, system, steps)
                ours = trip if timed == "round trip" else solve
                leads.append(theirs / ours)
                report.row(name, ours, f"{error:.0e}", theirs, f"{their_error:.0e}", times(leads[-1]))
                report.target(f"{name} in {steps} steps is no slower than CVODES", leads[-1] >= 1)
            mean = statistics.geometric_mean(leads)
            report.row("geometric mean", "", "", "", "", times(mean))
            report.target(f"simulation in {steps} steps leads CVODES by {LEAD}x", mean >= LEAD)


def random_network(rng: np.random.Generator, width: int) -> dict[str, Any]:
    """Two hidden layers, added to a damped oscillator."""
    shapes = ((width, 3), (width, width), (2, width))
    layers = [{"weights": (rng.normal(size=shape) / math.sqrt(shape[1])).tolist(), "bias": [0] * shape[0],
               **({"activation": "tanh"} if shape[0] == width else {})} for shape in shapes]
    return {"kind": "neural", "states": ["x", "v"], "controls": ["u"], "layers": layers,
            "linear": [[0, 3, 0], [-3, -2, 1]]}


def prediction(report: Report) -> None:
    """The control changes at every row. The time is the whole job's, with its reply."""
    rng = np.random.default_rng(1)
    oscillator = ode(1, ("u",), x=(0, "v"), v=(0, "u - sin(x) - v"))
    models = {"equations": {"system": oscillator},
              "a 2 x 16 network": {"system": oscillator, "model": random_network(rng, 16)},
              "a 2 x 64 network": {"system": oscillator, "model": random_network(rng, 64)},
              "equations with a lag of 1 µs": {"system": ode(1, ("u",), x=(0, "v - x^3"), v=(0, "(u - v)/1e-6"))}}
    rows = [f"{0.05 * k:.2f},{u:.4f},0,0" for k, u in enumerate(rng.normal(size=ROWS))]
    report.table(f"Prediction of {ROWS:,} rows", "model", "ms")
    with Daemon() as daemon:
        dataset = daemon.upload("\n".join(["t,u,x,v", *rows]))
        for name, model in models.items():
            body = json.dumps({"type": "predict", "dataset": dataset, **model}).encode()
            replies = [daemon.send("/v1/jobs?wait=600", body) for _ in range(3)]
            assert json.loads(replies[0][0])["state"] == "succeeded"
            trip = min(trip for _, trip in replies)
            report.row(name, trip)
            if name == "a 2 x 16 network":
                report.target(f"prediction with {name} takes under {PREDICTION_MS} ms", trip < PREDICTION_MS)
