"""How often prediction bands hold what they claim to, over fresh logs of a plant that is known."""
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from daemon import Daemon, Reply
from report import Report

Array = npt.NDArray[np.float64]
STEP, SUBSTEPS, NOISE, TEST_ROWS = 0.2, 10, 0.03, 200
SYSTEM = {"states": [{"name": "x"}, {"name": "v"}], "controls": [{"name": "u"}], "horizon": 1}
EQUATIONS = {"parameters": {"k": 1.5, "c": 0.3, "a": 0.2}, "dynamics": {"x": "v", "v": "u - k*x - c*v - a*x^3"}}
PHYSICS = {"system": SYSTEM | EQUATIONS, "model": {"kind": "parametric", "fit": {"k": {"min": 0}, "c": {}, "a": {}}}}
NETWORK = {"system": SYSTEM, "model": {"kind": "neural", "hidden": [12]}}


class Case(NamedTuple):
    name: str
    request: dict[str, Any]
    seeds: int
    measured: str = "x"
    cubic: float = 0.5
    noise: float = NOISE
    process: float = 0
    rows: int = 600


CASES = (Case("parametric", PHYSICS, 60, rows=200),
         Case("parametric, process noise", PHYSICS, 60, process=0.05),
         Case("linear", {"model": {"kind": "linear"}}, 30, cubic=0),
         Case("linear, process noise", {"model": {"kind": "linear"}}, 30, cubic=0, process=0.05),
         Case("linear, of the nonlinear plant", {"model": {"kind": "linear"}}, 30),
         Case("network", NETWORK, 15, "xv"),
         Case("network, process noise", NETWORK, 15, "xv", process=0.05),
         Case("network, no noise", NETWORK, 15, "xv", noise=0),
         Case("network, by adam", NETWORK | {"optimizer": "adam", "updates": 2000}, 15, "xv"),
         Case("black box", {"model": {"kind": "neural", "order": 2, "hidden": [8]}}, 15))


def run_plant(case: Case, controls: Array, kicks: Array) -> Array:
    """A hardening spring. Each of RK4's substeps is followed by a kick to the speed."""
    def rates(z: complex, u: float) -> complex:
        return complex(z.imag, u - z.real - 0.5 * z.imag - case.cubic * z.real ** 3)

    state, path, h = 0j, [], STEP / SUBSTEPS
    for u, row in zip(controls.tolist(), kicks.tolist()):
        path.append((state.real, state.imag))
        for kick in row:
            a = rates(state, u)
            b = rates(state + h / 2 * a, u)
            c = rates(state + h / 2 * b, u)
            state += h / 6 * (a + 2 * b + 2 * c + rates(state + h * c, u)) + 1j * kick
    return np.array(path)


def experiment(case: Case, rows: int, draw: np.random.Generator) -> tuple[dict[str, list[float]], Array]:
    """A log, and the position if nothing had disturbed the plant."""
    controls = np.repeat(draw.uniform(-1.5, 1.5, rows // 8 + 1), 8)[:rows]
    kicks = draw.normal(0, case.process * (STEP / SUBSTEPS) ** 0.5, (rows, SUBSTEPS))
    measured = run_plant(case, controls, kicks) + draw.normal(0, case.noise, (rows, 2))
    log = {name: measured[:, "xv".index(name)].tolist() for name in case.measured}
    calm = run_plant(case, controls, 0 * kicks)[:, 0]
    return {"t": (STEP * np.arange(rows)).tolist(), "u": controls.tolist(), **log}, calm


def predict_afresh(daemon: Daemon, case: Case, seed: int) -> tuple[Reply, Array]:
    draw = np.random.default_rng(seed)
    request = case.request if "system" in case.request else case.request | {"controls": ["u"], "measured": ["x"]}
    fit = daemon.job("train", dataset=experiment(case, case.rows, draw)[0], seed=seed, **request)
    log, truth = experiment(case, TEST_ROWS, draw)
    system = request.get("system") or fit["system"]
    return daemon.job("predict", system=system, model=fit["model"], dataset=log, bands={"seed": seed}), truth


def score(daemon: Daemon, case: Case, seed: int) -> list[Any]:
    prediction, truth = predict_afresh(daemon, case, seed)
    trajectory, after = prediction["trajectories"][0], slice(prediction["warmup"], None)
    low, high = (np.array(trajectory["bands"]["model"]["x"][side], float)[after] for side in ("low", "high"))
    errors = ((trajectory["states"] | trajectory.get("outputs", {}))["x"] - truth)[after]
    return [np.mean((low <= truth[after]) & (truth[after] <= high)), prediction["coverage"]["x"],
            np.median(high - low) / 2, np.percentile(abs(errors), 95), prediction["diverged_draws"]]


def bands(report: Report) -> None:
    report.table("Bands at 95%", "model", "logs", "`model` holds, %", "`with_noise` holds, %", "`model`'s half width",
                 "95% of errors", "draws that blew up")
    with Daemon() as daemon:
        for case in CASES:
            scores = np.array([score(daemon, case, seed) for seed in range(case.seeds)])
            calm, noisy = 100 * scores[:, :2].mean(axis=0)
            report.row(case.name, case.seeds, f"{calm:.0f}", f"{noisy:.0f}", *np.median(scores[:, 2:4], axis=0),
                       int(scores[:, 4].sum()))
            report.target(f"{case.name}: bands hold 88% of the measurements or more", noisy >= 88)
