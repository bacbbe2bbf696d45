"""Every method, integrator, hold and solver beside the default."""
import json

from daemon import Daemon, Reply
from problems import System, load_all
from report import Report, show

PROBLEMS = ("vehicle", "cancer_treatment", "van_der_pol", "cart_pole")
CHOICES: dict[str, list[object]] = {
    "method": ["multiple_shooting", "single_shooting", "trapezoidal", "hermite_simpson", "sweep", "msa", "lqr",
               "neural_control", "hjb"],
    "segments": [10],
    "integrator": ["euler", "heun", "midpoint", "backward_euler", "trapezoid", "radau"],
    "hold": ["linear", "quadratic"],
    "solver": ["ipopt", "sqp", "inexact_newton", "augmented_lagrangian", "extragradient", "agda"]}
TIME_LIMIT = 10


def run(daemon: Daemon, system: System, option: str, value: object) -> Reply | None:
    """As a job, which every method can be. None if the request is refused."""
    request = {"type": "plan", "system": system, "time_limit": TIME_LIMIT, option: value}
    plans: list[Reply] = []
    while not plans or (len(plans) < 5 and plans[0]["solve_ms"] < 100):
        try:
            plans.append(json.loads(daemon.send("/v1/jobs?wait=60", json.dumps(request).encode())[0])["result"])
        except RuntimeError:
            return None
    return min(plans, key=lambda plan: float(plan["solve_ms"]))


def describe(plan: Reply | None, best: float) -> str:
    if not plan:
        return "refused"
    if plan["status"] not in ("optimal", "approximate", "inaccurate"):
        return f"`{plan['status']}`"
    gap = plan["check"]["cost"] / best - 1
    notes = [f"{gap:+.2%}"] * (abs(gap) >= 5e-5) + ["`inaccurate`"] * (plan["status"] == "inaccurate")
    return show(float(plan["solve_ms"])) + (f" ({', '.join(notes)})" if notes else "")


def methods(report: Report) -> None:
    report.table("Every method: solver time in ms, and cost beside the default's", "option", *PROBLEMS)
    systems = [load_all()[name] for name in PROBLEMS]
    with Daemon() as daemon:
        costs = [daemon.plan(system=system)["check"]["cost"] for system in systems]
        for option, values in CHOICES.items():
            for value in values:
                cells = [describe(run(daemon, system, option, value), cost) for system, cost in zip(systems, costs)]
                report.row(f"{option} `{value}`", *cells)
