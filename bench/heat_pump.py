"""The gallery's heat pump, which is on or off, against HiGHS on the same mixed-integer program."""
import json
import time
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

from daemon import Daemon
from problems import ROOT, load_all
from report import Report

REQUEST = json.loads((ROOT / "examples" / "gallery" / "house.json").read_text())
STEPS, STEP = 96, 0.25
OPTIMA = {0: 6.8, 2: 7.01875}  # by steps of dwell: the best known, from dynamic programming on a fine grid
PEER_SECONDS, MOST_MS, MOST_EXCESS = 10, 1000, 0.03


def solve_with_highs(dwell: int) -> tuple[float, float, float]:
    """Its cost, its bound and its seconds. The variables are the compressor, the air and the walls at each step."""
    price, outside = (np.repeat(series["values"], STEPS // len(series["values"]))
                      for series in (REQUEST["inputs"]["price"], REQUEST["inputs"]["outside"]))
    flow = linalg.expm(STEP * np.array([[-7 / 12, 1 / 2, 1], [1 / 15, -1 / 15, 0], [0, 0, 0]]))
    carry, push = flow[:2, :2], flow[:2, 2:]
    drift = push * outside / 12
    drift[:, 0] += carry @ [21, 21]
    motion = sparse.hstack([-sparse.kron(push, sparse.diags(1.25 * (3 + 0.08 * outside))),
                            sparse.eye(2 * STEPS) - sparse.kron(carry, sparse.eye(STEPS, k=-1))])
    constraints = [optimize.LinearConstraint(motion, drift.ravel(), drift.ravel())]
    for lag in range(1, dwell):  # after a switch, the value is still the new one
        kept = sparse.diags([-1.0, 1.0, -1.0], [0, 1, 1 + lag], (STEPS - 1 - lag, 3 * STEPS))
        constraints.append(optimize.LinearConstraint(kept, -1, 0))
    lower, upper = np.repeat([0, 20, -np.inf], STEPS), np.repeat([1, 23, np.inf], STEPS)
    lower[-1] = 21
    began = time.perf_counter()
    found = optimize.milp(np.concatenate([price * 2.5 * STEP / 100, np.zeros(2 * STEPS)]), constraints=constraints,
                          integrality=np.repeat([1, 0, 0], STEPS), bounds=optimize.Bounds(lower, upper),
                          options={"time_limit": PEER_SECONDS})
    return found.fun or np.inf, found.mip_dual_bound or -np.inf, time.perf_counter() - began


def heat_pump(report: Report) -> None:
    report.table("A heat pump that is on or off, over 96 steps", "dwell, h", "best known", "cost", "lower bound", "ms",
                 "HiGHS's cost", "its bound", "its ms")
    system: Any = load_all()[REQUEST["system"]]
    with Daemon() as daemon:
        for dwell, best in OPTIMA.items():
            system["controls"][0]["min_dwell"] = dwell * STEP
            plan = min((daemon.plan(**REQUEST | {"system": system}) for _ in range(5)), key=itemgetter("solve_ms"))
            cost, bound, seconds = solve_with_highs(dwell)
            costs = (f"{value:.3f}" for value in (best, plan["cost"], plan["lower_bound"]))
            report.row(f"{dwell * STEP:g}", *costs, plan["solve_ms"], f"{cost:.3f}", f"{bound:.3f}", 1e3 * seconds)
            report.target(f"the heat pump with a dwell of {dwell} steps is within 3% of the best known in under 1 s",
                          plan["status"] == "approximate" and plan["cost"] <= (1 + MOST_EXCESS) * best
                          and plan["solve_ms"] < MOST_MS)
