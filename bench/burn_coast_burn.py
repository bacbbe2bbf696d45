"""The gallery's orbit transfer, in three phases of free durations, against CasADi on the same transcription."""
import json
from typing import Any

import casadi as ca

import peer
from daemon import Daemon
from problems import ROOT, System
from report import Report, times

SYSTEM = json.loads((ROOT / "examples" / "gallery" / "orbit_transfer.json").read_text())["system"]
LEAD, SAME_COST = 4, 1e-5
STEPS, SUBSTEPS = 33, 2  # of each phase; with these the plan passes its check


class PhasedProgram(peer.Program):
    """In stage order, as Fatrop needs. The duration is a state, and a phase's last stage chooses the next one."""

    def __init__(self, system: System, steps: int, substeps: int, symbol: Any) -> None:
        phases, states, controls = system["phases"], system["states"], system["controls"]
        n, last = len(states), steps * len(phases)
        equations = [peer.Equations(system | {"parameters": system["parameters"] | phase.get("parameters", {})})
                     for phase in phases]
        maps, durations = [own.step(substeps) for own in equations], [phase["duration"] for phase in phases]
        lines = {item["name"]: peer.line(item, last + 1) for item in states + controls}
        nodes = [symbol.sym(f"x{k}", n + 1) for k in range(last + 1)]
        self.variables, self.guess, self.rows, self.low, self.high = [], [], [], [], []
        for k, node in enumerate(nodes):
            phase = min(k, last - 1) // steps
            self.add_variables(node, [lines[state["name"]][k] for state in states] + [durations[phase]["guess"]])
            if k < last:
                chosen = durations[phase + 1:phase + 2] if (k + 1) % steps == 0 else []
                u = symbol.sym(f"u{k}", len(controls) + len(chosen))
                self.add_variables(u, [lines[control["name"]][k] for control in controls] +
                                   [duration["guess"] for duration in chosen])
                end = maps[phase](node[:n], u[:len(controls)], 0, node[n] / steps)[0]
                self.limit(nodes[k + 1] - ca.vertcat(end, u[-1] if chosen else node[n]), [0] * (n + 1), [0] * (n + 1))
                self.limit(u, *peer.bounds(controls + chosen))
            limited = states + (durations[:1] if k == 0 else [])
            self.limit(node[:len(limited)], *peer.bounds(limited, {0: "initial", last: "final"}.get(k, "")))
        self.cost = equations[-1].terminal(nodes[-1][:n], ca.DM.zeros(len(controls)), 0)


def burn_coast_burn(report: Report) -> None:
    report.table("An orbit transfer in three phases", "steps", "substeps", "cost", "round trip, ms", "best peer",
                 "its cost", "its ms", "lead")
    request = {"system": SYSTEM, "steps": 3 * STEPS, "substeps": SUBSTEPS, "enforce": "nodes"}
    with Daemon() as daemon:
        plan = daemon.fastest_plan(**request)
    best = peer.fastest(lambda _, symbol: PhasedProgram(SYSTEM, STEPS, SUBSTEPS, symbol))
    lead = best.solve_ms / plan["trip_ms"]
    report.row(3 * STEPS, SUBSTEPS, f"{plan['cost']:.6f}", plan["trip_ms"], best.name, f"{best.cost:.6f}",
               best.solve_ms, times(lead))
    report.target(f"the orbit transfer is {LEAD}x as fast as CasADi, at the same cost",
                  plan["status"] == "optimal" and abs(plan["cost"] / best.cost - 1) < SAME_COST and lead >= LEAD)
