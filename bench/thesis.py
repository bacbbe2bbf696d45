"""How good plans from learned models are on the true system, beside the results in chapter 4 of N. Howe, "Learning
Neural Ordinary Differential Equations for Optimal Control" (Université de Montréal, 2021)."""
import os
import statistics
from dataclasses import dataclass

import peer
from daemon import Daemon, Reply
from problems import System, load_all
from report import Report

SYSTEMS = load_all()
SEED = int(os.environ.get("SEED", 1))
NEURAL = {"kind": "neural"}


@dataclass
class Domain:
    """The thesis's costs are (best, achieved), on its own coarser integration. None: its training diverged."""
    unknown: str
    parametric: tuple[float, float] | None
    neural: tuple[float, float] | None
    runs: int = 0


DOMAINS = {
    "bacteria": Domain("r A B", (-7.98, -7.98), (-7.98, -2.72), 50),
    "bear_populations": Domain("r K m_p m_f", (12.28, 12.28), (12.28, 12.29), 40),
    "bioreactor": Domain("G D", (-1.39, -1.39), (-1.39, -1.39), 10),
    "cancer_treatment": Domain("r delta", (20.57, 20.57), (20.57, 20.57), 10),
    "cart_pole": Domain("g m1 m2 l", (87.78, 87.78), (87.78, 242.25), 700),
    "glucose": Domain("a b c", (1354.02, 1354.02), (1354.02, 1354.02), 10),
    "hiv_treatment": Domain("s m_1 m_2 m_3 r T_max k N", None, None),
    "mould_fungicide": Domain("r M", (23.50, 23.50), (23.50, 23.50), 10),
    "mountain_car": Domain("power gravity", (8.57, 8.57), (8.57, 15.87), 500),
    "pendulum": Domain("g m l", (25.75, 25.49), (25.42, 20.88), 100),
    "predator_prey": Domain("d_1 d_2", (1.79, 1.79), (1.79, 1.95), 500),
    "timber_harvest": Domain("k", (-5104.67, -5104.67), (-5104.67, -3928.77), 100),
    "tumour": Domain("xi b d G mu", (7571.67, 7571.73), (7571.67, 8468.68), 200),
    "van_der_pol": Domain("a", (2.87, 2.87), (2.87, 11.12), 30),
}


@dataclass
class Score:
    """The excess cost, and the worst miss of a target or a bound as a share of the state's range."""
    gap: float
    miss: float

    def cells(self) -> list[str]:
        return [f"{self.gap:+.3%}", f"{self.miss:.3%}"]

    def within(self, allowed: float) -> bool:
        return max(self.gap, self.miss) < allowed


def blind(system: System) -> System:
    return {key: value for key, value in system.items() if key != "dynamics"}


def score(daemon: Daemon, system: System, plan: Reply) -> Score:
    """Applies a plan to the true system, which CasADi integrates."""
    equations, cost, times = peer.Equations(system), 0.0, plan["time"]
    step, path = equations.step(10), [[state["initial"] for state in system["states"]]]
    for k, control in enumerate(zip(*plan["controls"].values())):
        end, spent = step(path[-1], control, times[k], times[k + 1] - times[k])
        path.append(end.elements())
        cost += float(spent)
    cost += float(equations.terminal(path[-1], control, times[-1]))
    misses = []
    for state, values in zip(system["states"], zip(*path)):
        low, high = state.get("min", min(values)), state.get("max", max(values))
        misses.append(max(abs(values[-1] - state.get("final", values[-1])), low - min(values), max(values) - high)
                      / (high - low))
    best = daemon.plan(system=system)["cost"]
    return Score((cost - best) / abs(best), max(misses) if plan["status"] == "optimal" else float("inf"))


def published(costs: tuple[float, float] | None) -> str:
    return f"{(costs[1] - costs[0]) / abs(costs[0]):+.1%}" if costs else "diverged"


def misinformed(system: System) -> tuple[System, Reply]:
    """The system with its unknown parameters 30% off, and the model that fits them."""
    wrong = {name: system["parameters"][name] * (1.3, 0.7)[i % 2]
             for i, name in enumerate(DOMAINS[system["name"]].unknown.split())}
    return (system | {"parameters": system["parameters"] | wrong},
            {"kind": "parametric", "fit": {name: {"min": 0} for name in wrong}})


def fit_parameters(daemon: Daemon, system: System, noise: float = 0) -> Score:
    """From ten random walks."""
    known, wanted = misinformed(system)
    data = daemon.job("sample", system=system, noise=noise, seed=SEED)["dataset"]
    model = daemon.job("train", system=known, dataset=data, model=wanted)["model"]
    return score(daemon, system, daemon.plan(system=known, model=model))


def explore(daemon: Daemon, system: System, budget: int, noise: float = 0,
            learner: tuple[System, Reply] | None = None) -> tuple[Score, int, float]:
    """The learner is a network with no equations, unless given. Also the runs of the plant, and the CPU seconds."""
    known, wanted = learner or (blind(system), NEURAL)
    began = daemon.cpu_seconds()
    result = daemon.job("train", system=known, model=wanted, seed=SEED,
                        explore={"trajectories": budget, "noise": noise, "plant": {"system": system}})
    seconds = daemon.cpu_seconds() - began
    return score(daemon, system, daemon.plan(system=known, model=result["model"])), result["trajectories"], seconds


def parametric(report: Report) -> None:
    report.table("Table 4.1: plans from fitted parameters that start 30% off", "system", "excess cost", "miss",
                 "exploring: excess cost", "miss", "runs", "thesis's excess cost")
    with Daemon() as daemon:
        for name, domain in DOMAINS.items():
            ours = fit_parameters(daemon, SYSTEMS[name])
            explored, runs, _ = explore(daemon, SYSTEMS[name], 60, learner=misinformed(SYSTEMS[name]))
            report.row(name, *ours.cells(), *explored.cells(), runs, published(domain.parametric))
            report.target(f"{name}: fitted parameters plan within 0.1%", ours.within(1e-3) and explored.within(1e-3))


def neural(report: Report) -> None:
    report.table("Table 4.2: plans from Neural ODEs", "system", "excess cost", "miss", "runs", "CPU seconds",
                 "thesis's excess cost", "its runs")
    needed = {}
    with Daemon() as daemon:
        for name in [*DOMAINS, "epidemic_seir", "harvest", "rocket_landing"]:
            budget, allowed = (100, 1.5e-2) if name == "rocket_landing" else (60, 2e-3)
            ours, needed[name], seconds = explore(daemon, SYSTEMS[name], budget)
            theirs = [published(DOMAINS[name].neural), DOMAINS[name].runs or ""] if name in DOMAINS else ["", ""]
            report.row(name, *ours.cells(), needed[name], seconds, *theirs)
            report.target(f"{name}: a network plans within {allowed:.1%}", ours.within(allowed))
    report.target("the median domain needs at most 12 runs", statistics.median(needed[name] for name in DOMAINS) <= 12)


def noise(report: Report) -> None:
    """The thesis studies only the last two, in plots (figures 4.8 and 4.19)."""
    report.table("Under noise", "system", "noise", "network, 100 runs: excess cost", "miss", "CPU seconds",
                 "parameters, 10 random runs: excess cost")
    cases = [*((name, 0.01) for name in DOMAINS), ("cancer_treatment", 0.05), ("mould_fungicide", 0.05)]
    with Daemon() as daemon:
        for name, level in cases:
            ours, _, seconds = explore(daemon, SYSTEMS[name], 100, level)
            report.row(name, f"{level:.0%}", *ours.cells(), seconds,
                       fit_parameters(daemon, SYSTEMS[name], level).cells()[0])
            report.target(f"{name} at {level:.0%} noise within 1%", ours.within(1e-2))


def by_hand(report: Report) -> None:
    """As with a real rig: only the requests that a user would make, all at their defaults."""
    report.table("The best-guess loop by hand", "system", "runs", "excess cost", "miss")
    with Daemon() as daemon:
        for system in (SYSTEMS[name] for name in ("cart_pole", "pendulum", "hiv_treatment")):
            datasets, model = [daemon.job("sample", system=system, seed=SEED)["dataset"]], None
            while True:
                model = daemon.job("train", system=blind(system), dataset=datasets, model=NEURAL, start_from=model,
                                   seed=SEED)["model"]
                plan = daemon.plan(system=blind(system), model=model, trials=5)
                runs, ours = 9 + len(datasets), score(daemon, system, plan)
                if ours.within(1e-3) or runs >= 60:
                    break
                datasets += [daemon.job("sample", system=system, controls=controls, spread=0, trajectories=1)["dataset"]
                             for controls in plan["trials"]]
            report.row(system["name"], runs, *ours.cells())
            report.target(f"{system['name']}: by hand within 0.2%", ours.within(2e-3))
