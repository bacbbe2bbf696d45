"""Algebraic variables: simulation against SUNDIALS IDAS, and plans against Radau collocation with Ipopt."""
import json
import math
import statistics
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

import peer
from daemon import Daemon
from problems import System
from report import Report, times
from simulation import least_ms

LEAD, STEPS, PLAN_STEPS = 2, 100, 50
PEER_TOLERANCE = 1e-9  # looser than ours; at 1e-10, IDAS takes a hundred times as long on the amplifier


def amplifier() -> System:
    """The two-stage transistor amplifier of Hairer and Wanner, with the capacitors' voltages as states."""
    return {
        "states": [{"name": name, "initial": value}
                   for name, value in (("v1", -3), ("e1", 3), ("v2", 3), ("e2", 3), ("v3", 6))],
        "controls": [{"name": "u", "min": -0.1, "max": 0.1}],
        "algebraic": [{"name": "b1", "guess": 3}, {"name": "b2", "guess": 3}, {"name": "out"}],
        "parameters": {"R": 9000, "alpha": 0.99},
        "definitions": {"g1": "1e-6*(exp((b1 - e1)/0.026) - 1)", "g2": "1e-6*(exp((b2 - e2)/0.026) - 1)",
                        "i1": "(0.1*sin(200*pi*t) + u - v1 - b1)/1000", "i2": "(6 - v2 - b2)/R - alpha*g1"},
        "equations": ["i1 + (6 - 2*b1)/R == (1 - alpha)*g1", "i2 + (6 - 2*b2)/R == (1 - alpha)*g2",
                      "(6 - v3 - out)/R == alpha*g2 + out/R"],
        "dynamics": {"v1": "i1/1e-6", "e1": "(g1 - e1/R)/2e-6", "v2": "i2/3e-6", "e2": "(g2 - e2/R)/4e-6",
                     "v3": "out/R/5e-6"},
        "running_cost": "100*(out^2 + 1000*u^2)", "horizon": 0.02}


def column(trays: int) -> System:
    """Binary distillation, from the condenser down. Each tray is at its bubble point, by Antoine's equation."""
    def flow(i: int) -> str:
        return "reflux" if i < trays // 2 else "(reflux + 1)"

    inner = range(1, trays)
    rates = [f"{flow(i - 1)}*x{i - 1} - {flow(i)}*x{i} + 3.2*(y{i + 1} - y{i})" + " + 0.5" * (i == trays // 2)
             for i in range(1, trays - 1)]
    rates = ["3.2*(y1 - x0)", *rates, f"(reflux + 1)*x{trays - 2} - 3.2*y{trays - 1} - (reflux - 2.2)*x{trays - 1}"]
    return {
        "states": [{"name": f"x{i}", "initial": 0.5} for i in range(trays)],
        "controls": [{"name": "reflux", "min": 2.3, "max": 3.1}],
        "algebraic": [{"name": f"T{i}", "guess": 365} for i in inner],
        "definitions": {f"y{i}": f"x{i}*exp(9.2675 - 2788.51/(T{i} - 52.36))" for i in inner},
        "equations": [f"y{i} + (1 - x{i})*exp(9.3804 - 3096.52/(T{i} - 53.67)) == 1" for i in inner],
        "dynamics": {f"x{i}": f"({rate})/0.5" for i, rate in enumerate(rates)},
        "running_cost": f"(x0 - 0.98)^2 + (x{trays - 1} - 0.02)^2 + 0.1*(reflux - 2.7)^2", "horizon": 10}


def chain(links: int) -> System:
    """Unit masses on unit rods, hanging from a cart whose acceleration is the control."""
    def balance(i: int) -> str:
        terms = [f"{links - max(i, j)}*(cos(q{i} - q{j})*a{j} + sin(q{i} - q{j})*w{j}^2)" for j in range(links)]
        return f"{' + '.join(terms)} + {links - i}*(9.81*sin(q{i}) + u*cos(q{i})) + 0.1*w{i} == 0"

    every = range(links)
    return {
        "states": [{"name": f"{kind}{i}", "initial": 0.5 * (kind == "q")} for kind in "qw" for i in every],
        "controls": [{"name": "u", "min": -5, "max": 5}],
        "algebraic": [{"name": f"a{i}"} for i in every], "equations": [balance(i) for i in every],
        "dynamics": {f"q{i}": f"w{i}" for i in every} | {f"w{i}": f"a{i}" for i in every},
        "running_cost": " + ".join(f"q{i}^2 + w{i}^2" for i in every) + " + 0.1*u^2", "horizon": 4}


SYSTEMS = {"transistor amplifier": amplifier(), "column of 20 trays": column(20), "chain of 4 links": chain(4)}


def middle(control: dict[str, Any]) -> float:
    return float(control["min"] + control["max"]) / 2


def dae_of(system: System) -> dict[str, Any]:
    """In the form that CasADi's integrators take. The text is the project's own, and is run as Python."""
    lists = {"x": system["states"], "z": system["algebraic"], "p": system["controls"]}
    dae = {key: ca.SX.sym(key, len(items)) for key, items in lists.items()} | {"t": ca.SX.sym("t")}
    scope = {**peer.FUNCTIONS, **system.get("parameters", {}), "t": dae["t"],
             **{item["name"]: dae[key][i] for key, items in lists.items() for i, item in enumerate(items)}}

    def value(text: str) -> Any:
        return eval(text.replace("^", "**"), {"__builtins__": {}}, scope)

    for name, text in system.get("definitions", {}).items():
        scope[name] = value(text)
    return dae | {"ode": ca.vertcat(*(value(system["dynamics"][state["name"]]) for state in system["states"])),
                  "alg": ca.vertcat(*(value(text.replace("==", "- (") + ")") for text in system["equations"])),
                  "quad": value(system["running_cost"])}


def starts(system: System) -> tuple[list[float], list[float]]:
    return [state["initial"] for state in system["states"]], [item.get("guess", 0) for item in system["algebraic"]]


def idas(system: System, start: list[float]) -> Callable[[], Any]:
    """A bare solve, from a start that is already consistent, and without the cost."""
    dae = {key: value for key, value in dae_of(system).items() if key != "quad"}
    solve = ca.integrator("run", "idas", dae, 0, np.linspace(0, system["horizon"], STEPS + 1)[1:],
                          {"reltol": PEER_TOLERANCE, "abstol": PEER_TOLERANCE, "max_num_steps": 10**5})
    return lambda: solve(x0=starts(system)[0], z0=start, p=list(map(middle, system["controls"])))["xf"]


def race_simulation(daemon: Daemon, system: System) -> tuple[float, float]:
    body = json.dumps({"system": system, "steps": STEPS,
                       "controls": {control["name"]: middle(control) for control in system["controls"]}}).encode()
    replies = [daemon.send("/v1/simulate", body) for _ in range(10)]
    run = json.loads(replies[0][0])
    solve = idas(system, [run["outputs"][item["name"]][0] for item in system["algebraic"]])
    assert abs(np.array(list(run["states"].values()))[:, 1:] - solve().full()).max() < 1e-7
    return min(trip for _, trip in replies), least_ms(solve)


def collocation(system: System, elements: int) -> Callable[[], Any]:
    """So many elements of three Radau points in each step, with the algebraic variables among Ipopt's unknowns."""
    dae = dae_of(system)
    field = ca.Function("field", [dae[key] for key in "xzpt"], [dae[key] for key in ("ode", "alg", "quad")])
    points = ca.collocation_points(3, "radau")
    slopes, _, weights = ca.collocation_coeff(points)
    (start, guess), controls, count = starts(system), system["controls"], PLAN_STEPS * elements
    us, h = ca.SX.sym("u", len(controls), PLAN_STEPS), system["horizon"] / count
    x, cost, unknowns, equations = ca.DM(start), 0, [ca.vec(us)], []
    for k in range(count):
        xs, zs = ca.SX.sym("x", len(start), 3), ca.SX.sym("z", len(guess), 3)
        rates, residuals, costs = field(xs, zs, us[:, k // elements], ca.DM(points).T * h + k * h)
        equations += [ca.vec(ca.horzcat(x, xs) @ slopes - h * rates), ca.vec(residuals)]
        unknowns += [ca.vec(xs), ca.vec(zs)]
        x, cost = xs[:, 2], cost + h * costs @ weights
    solve = ca.nlpsol("plan", "ipopt", {"x": ca.vertcat(*unknowns), "f": cost, "g": ca.vertcat(*equations)},
                      {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}, "error_on_fail": True,
                       "show_eval_warnings": False})
    inner = [*start * 3, *guess * 3] * count
    arguments = {"x0": [*map(middle, controls)] * PLAN_STEPS + inner, "lbg": 0, "ubg": 0,
                 "lbx": [control["min"] for control in controls] * PLAN_STEPS + [-math.inf] * len(inner),
                 "ubx": [control["max"] for control in controls] * PLAN_STEPS + [math.inf] * len(inner)}
    return lambda: float(solve(**arguments)["f"])


def race_plan(daemon: Daemon, system: System) -> tuple[float, float]:
    """The peer has the fewest elements that give our checked cost to 1%."""
    plan = daemon.fastest_plan(system=system, steps=PLAN_STEPS)
    assert plan["status"] == "optimal", plan
    for elements in (1, 2, 4, 8):
        solve = collocation(system, elements)
        if math.isclose(plan["check"]["cost"], solve(), rel_tol=1e-2):
            return plan["trip_ms"], least_ms(solve)
    raise AssertionError(f"our cost is {plan['check']['cost']}, and the peer's {solve()}")


def algebraic(report: Report) -> None:
    report.table("Algebraic variables: our round trip beside the peer's bare solve", "work", "ms", "peer, ms", "lead")
    leads = []
    with Daemon() as daemon:
        for kind, race in (("simulate", race_simulation), ("plan", race_plan)):
            for name, system in SYSTEMS.items():
                ours, theirs = race(daemon, system)
                leads.append(theirs / ours)
                report.row(f"{kind} a {name}", ours, theirs, times(leads[-1]))
                report.target(f"{kind} a {name} no slower than the peer", leads[-1] >= 1)
    mean = statistics.geometric_mean(leads)
    report.row("geometric mean", "", "", times(mean))
    report.target(f"algebraic systems lead their peers by {LEAD}x", mean >= LEAD)
