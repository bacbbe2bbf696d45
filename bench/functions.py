"""Unknown functions in equations: fitting one against JAX, planning with one, and the friction of a real axis."""
import math
import statistics
from typing import Any

import numpy as np

from daemon import Daemon
from jax_function_peer import Peer
from measured_logs import available_logs
from report import Report, times

RIG: dict[str, Any] = {
    "states": [{"name": "x", "initial": 0, "final": 0.6}, {"name": "v", "initial": 0, "final": 0}],
    "controls": [{"name": "u", "min": -5, "max": 5}], "parameters": {"M": 1},
    "functions": {"friction": {"arguments": 1}},
    "dynamics": {"x": "v", "v": "(u - friction(v))/M - 4*x"}, "running_cost": "u^2", "horizon": 4}
PLANT = RIG | {"parameters": {"M": 2}, "functions": {},
               "dynamics": {"x": "v", "v": "(u - 0.8*tanh(3*v) - 0.3*v*abs(v))/M - 4*x"}}
FIT = {"kind": "parametric", "fit": {"M": {"min": 0}, "friction": {}}}
ROWS, STEP, NOISE, SEEDS = 2000, 0.05, 0.005, 3
EQUAL = 1.25  # times the daemon's error, which is about how much that differs from log to log
PATIENCE = 20  # CPU seconds for a peer
EMPS = {"states": [{"name": "y"}, {"name": "v"}], "controls": [{"name": "u"}], "parameters": {"M": 50},
        "functions": {"friction": {"arguments": 1}}, "dynamics": {"y": "v", "v": "(35.15065188*u - friction(v))/M"}}


def positions(daemon: Daemon, controls: list[float], **request: object) -> Any:
    run = daemon.call("/v1/simulate", horizon=ROWS * STEP, steps=ROWS, controls={"u": controls}, **request)
    return np.array(run["states"]["x"][:ROWS])


def rig_log(daemon: Daemon, seed: int, noise: float) -> dict[str, list[float]]:
    random = np.random.default_rng(seed)
    controls = np.repeat(random.uniform(-5, 5, ROWS), 15)[:ROWS].tolist()
    measured = positions(daemon, controls, system=PLANT) + random.normal(0, noise, ROWS)
    return {"t": [STEP * row for row in range(ROWS)], "u": controls, "x": measured.tolist()}


def function_fit(report: Report) -> None:
    methods = {"adam": "Adam", "lbfgs": "L-BFGS", "levenberg_marquardt": "Levenberg-Marquardt, written for it"}
    ours, theirs = [], {method: list[tuple[float, float]]() for method in methods}
    with Daemon() as daemon:
        test = rig_log(daemon, SEEDS, 0)
        for seed in range(SEEDS):
            log, began = rig_log(daemon, seed, NOISE), daemon.cpu_seconds()
            model = daemon.job("train", system=RIG, dataset=log, model=FIT)["model"]
            ours.append(daemon.cpu_seconds() - began)
            wanted = EQUAL * math.dist(positions(daemon, test["u"], system=RIG, model=model), test["x"])
            peer = Peer(log, seed)

            def good(weights: Any) -> bool:
                return math.dist(np.array(peer.run(weights, np.zeros(2), np.array(test["u"]))), test["x"]) <= wanted

            for method in methods:
                theirs[method].append(peer.race(method, good, PATIENCE))
    own = statistics.median(ours)
    report.table(f"A mass and a friction curve from {ROWS} noisy positions: median CPU seconds to within {EQUAL} times "
                 "costate's error on another run", "fit", "compiling", "fitting", "over costate's", "with compiling")
    report.row("costate, the whole job", 0, own, "", "")
    for method, label in methods.items():
        compiling, fitting = (statistics.median(each) for each in zip(*theirs[method]))
        least = min(fitting, PATIENCE)
        report.row(f"JAX, {label}", compiling, fitting if least < PATIENCE else f"over {PATIENCE}", times(least / own),
                   times((compiling + least) / own))
        report.target(f"a function is fitted ten times as fast as by JAX's {label}, compiling included",
                      compiling + least >= 10 * own)


def function_plans(report: Report) -> None:
    """The same layers as a function, and as a residual network that is fed only the speed."""
    report.table("A plan of 80 steps with learned friction, in ms", "hidden layers", "as a function", "as a network",
                 "ratio")
    random = np.random.default_rng(0)
    with Daemon() as daemon:
        for hidden in ([8], [32, 32]):
            widths = [1, *hidden, 1]
            layers = [{"weights": random.normal(0, columns ** -0.5, (rows, columns)).tolist(), "activation": "tanh"}
                      for columns, rows in zip(widths, widths[1:])]
            layers[-1]["activation"] = "none"
            function = daemon.fastest_plan(system=RIG, steps=80, model={
                "kind": "parametric", "parameters": {}, "functions": {"friction": {"layers": layers}}})
            frictionless = RIG | {"functions": {}, "dynamics": {"x": "v", "v": "u - 4*x"}}
            network = daemon.fastest_plan(system=frictionless, steps=80, model={
                "kind": "neural", "states": ["v"], "controls": [], "residual": True, "layers": layers,
                "output_scale": [-1]})
            ratio = function["solve_ms"] / network["solve_ms"]
            report.row(str(hidden), function["solve_ms"], network["solve_ms"], times(ratio))
            report.target(f"a function of {hidden} plans as fast as that network",
                          ratio < 1.2 and math.isclose(function["cost"], network["cost"], rel_tol=1e-5))


def function_emps(report: Report) -> None:
    for log in (log for log in available_logs() if log.name == "emps"):
        report.table("EMPS with an unknown friction", "mass, kg", "test RMSE, mm", "CPU seconds")
        with Daemon() as daemon:
            dataset, began = daemon.upload((log.folder / "train.csv").read_text()), daemon.cpu_seconds()
            result = daemon.job("train", system=EMPS, dataset=dataset, model=FIT)
            seconds = daemon.cpu_seconds() - began
            report.row(result["parameters"]["M"], 1000 * log.test_error(daemon, EMPS, result["model"]), seconds)
