"""How often the 95% intervals of a fit of parameters hold the truth, under several kinds of noise."""
import math
import random
import statistics
from dataclasses import dataclass

from daemon import Daemon
from report import Report

FITS, LEAST_HELD, INTERVAL, SUBSTEPS = 200, 165, 0.1, 10
TRUTH = {"k": 2.0, "c": 0.5}
SPRING = {"states": [{"name": "x", "initial": 0}, {"name": "v", "initial": 0}], "controls": [{"name": "u"}],
          "parameters": {"k": 1, "c": 1}, "dynamics": {"x": "v", "v": "u - k*x - c*v"}, "horizon": 10}


@dataclass(frozen=True)
class Rig:
    colour: float = 0  # the sensor noise's correlation from row to row
    process: float = 0
    gain: float = 0  # of the feedback
    every: int = 1  # one of so many rows is logged
    rows: int = 300  # before that


RIGS = {"white": Rig(), "coloured": Rig(colour=0.9), "process": Rig(process=0.05),
        "process, under feedback": Rig(process=0.15, gain=2), "process, in 30 rows": Rig(process=0.05, every=10),
        "process, in 12 rows": Rig(process=0.05, every=10, rows=120), "white, in 12 rows": Rig(every=10, rows=120)}


def spring_log(seed: int, rig: Rig) -> dict[str, list[float]]:
    draw = random.Random(seed)
    x = v = target = 0.0
    error, step = draw.gauss(0, 0.02), INTERVAL / SUBSTEPS
    log: dict[str, list[float]] = {"t": [], "x": [], "u": []}
    for row in range(rig.rows):
        target = draw.uniform(-1, 1) if row % 10 == 0 else target
        force = target - rig.gain * (x + error)
        for name, value in zip(log, (INTERVAL * row, x + error, force)):
            log[name].append(value)
        for _ in range(SUBSTEPS):  # the midpoint rule
            half = v + step / 2 * (force - TRUTH["k"] * x - TRUTH["c"] * v)
            v += step * (force - TRUTH["k"] * (x + step / 2 * v) - TRUTH["c"] * half)
            x += step * half
            v += draw.gauss(0, rig.process * math.sqrt(step))
        error = rig.colour * error + draw.gauss(0, 0.02 * math.sqrt(1 - rig.colour ** 2))
    return {name: values[::rig.every] for name, values in log.items()}


def intervals(report: Report) -> None:
    report.table(f"95% intervals that hold the truth, of {FITS}", "noise", "stiffness", "damping",
                 "median standard error over the real one")
    model = {"kind": "parametric", "fit": {name: {} for name in TRUTH}}
    with Daemon() as daemon:
        for label, rig in RIGS.items():
            fits = [daemon.job("train", system=SPRING, dataset=spring_log(seed, rig), model=model)
                    for seed in range(FITS)]
            held, widths = [], []
            for name, truth in TRUTH.items():
                misses = [abs(fit["parameters"][name] - truth) for fit in fits]
                errors = [fit["standard_errors"][name] or math.inf for fit in fits]
                held.append(sum(miss <= 1.96 * error for miss, error in zip(misses, errors)))
                widths.append(statistics.median(errors) / math.sqrt(statistics.mean(miss ** 2 for miss in misses)))
            report.row(label, *map(str, held), " and ".join(f"{width:.2f}" for width in widths))
            report.target(f"{label}: {LEAST_HELD} intervals hold, unpadded",
                          min(held) >= LEAST_HELD and max(widths) < 1.3)
