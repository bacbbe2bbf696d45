"""Learning through the planner, beside the results in chapter 5 of the thesis that thesis.py cites."""
import random
import time

from daemon import Daemon
from problems import System
from report import Report, times
from thesis import DOMAINS, NEURAL, SEED, SYSTEMS, Score, blind, misinformed, published, score

# The thesis's costs as (best, achieved), parametric and then neural. Where it missed a target, by how much at worst.
PUBLISHED: dict[str, tuple[tuple[float, float] | str | None, tuple[float, float] | str]] = {
    "bacteria": ((-7.98, -4.83), (-7.98, -7.60)),
    "bear_populations": ((12.28, 5606.96), (12.28, 12.40)),
    "bioreactor": ((-1.39, -1.39), (-1.39, -1.39)),
    "cancer_treatment": ((20.57, 20.57), (20.57, 20.58)),
    "cart_pole": ("3.10", "4.88"),
    "glucose": ((1354.02, 1354.48), (1354.02, 1354.12)),
    "hiv_treatment": (None, (-823.13, -822.96)),
    "mould_fungicide": ((23.50, 23.50), (23.50, 23.54)),
    "mountain_car": ((8.57, 8.57), "0.39"),
    "pendulum": ((25.75, 25.49), "2.69"),
    "predator_prey": ((1.79, 1.79), "1.84"),
    "timber_harvest": ((-5104.67, -3516.24), (-5104.67, -500.00)),
    "tumour": ((7571.67, 7614.09), (7571.67, 9161.23)),
    "van_der_pol": ("1.18", "1.75"),
}
TIME_LIMIT = 30


def elsewhere(system: System, rng: random.Random) -> System:
    """The system from a start within 10% of its own."""
    def moved(state: System) -> System:
        size = abs(state["initial"]) or 0.02 * (state["max"] - state["min"])
        start = state["initial"] + rng.uniform(-0.1, 0.1) * size
        return state | {"initial": min(state["max"], max(state["min"], start))}

    return system | {"states": [moved(state) for state in system["states"]]}


def demonstrate(daemon: Daemon, systems: list[System], with_states: bool) -> str:
    names = [variable["name"] for key in ("states", "controls") for variable in systems[0][key]]
    lines = [",".join(["trajectory", "t", *names])]
    for number, system in enumerate(systems):
        plan = daemon.plan(system=system)
        for k, now in enumerate(plan["time"] if plan["status"] == "optimal" else []):
            states = [values[k] if with_states or k == 0 else "" for values in plan["states"].values()]
            controls = [values[k] if k < len(values) else "" for values in plan["controls"].values()]
            lines.append(",".join(map(str, [number, now, *states, *controls])))
    return daemon.upload("\n".join(lines))


def describe(ours: Score) -> str:
    return "no plan" if ours.miss == float("inf") else f"misses by {ours.miss:.1%}" if ours.miss >= 0.01 \
        else f"{ours.gap:+.2%}"


def imitate(daemon: Daemon, system: System, neural: bool, count: int, with_states: bool) -> tuple[Score, Score, float]:
    """The scores from the demonstrated start and from an unseen one, and the seconds."""
    rng = random.Random(SEED)
    unseen, *others = (elsewhere(system, rng) for _ in range(count))
    known, model = (blind(system), NEURAL) if neural else misinformed(system)
    dataset = demonstrate(daemon, [system, *others], with_states)
    began = time.perf_counter()
    learned = daemon.job("train", method="end_to_end", system=known, model=model, dataset=dataset, seed=SEED,
                         time_limit=TIME_LIMIT)["model"]
    seconds = time.perf_counter() - began
    shown, other = (score(daemon, case, daemon.plan(system=known | {"states": case["states"]}, model=learned))
                    for case in (system, unseen))
    return shown, other, seconds


def tabulate(report: Report, title: str, neural: bool, count: int, needed: tuple[int, int]) -> None:
    report.table(title, "system", "with states", "unseen start", "s", "controls alone", "unseen start", "s", "thesis")
    passed = [0] * 4
    with Daemon() as daemon:
        for name in DOMAINS:
            cells: list[object] = []
            for column, (demonstrations, with_states) in enumerate(((count, True), (1, False))):
                shown, other, seconds = imitate(daemon, SYSTEMS[name], neural, demonstrations, with_states)
                cells += [describe(shown), describe(other), f"{seconds:.2f}"]
                passed[2 * column] += shown.within(0.01)
                passed[2 * column + 1] += other.within(0.01)
            theirs = PUBLISHED[name][neural]
            report.row(name, *cells, f"ends {theirs} off" if isinstance(theirs, str) else published(theirs))
    report.row("within 1%", *passed[:2], "", *passed[2:], "", 6 if neural else 8)
    report.target(f"{title}: {needed} within 1%", passed[0] >= needed[0] and passed[2] >= needed[1])


def imitate_parametric(report: Report) -> None:
    tabulate(report, "Table 5.1: parameters, learned end-to-end", False, 1, (14, 12))


def imitate_neural(report: Report) -> None:
    tabulate(report, "Table 5.2: networks, learned end-to-end", True, 4, (10, 7))


def gradients(report: Report) -> None:
    report.table("What a gradient adds to a plan's round trip, in ms", "problem", "unknowns", "plan", "its solve",
                 "the gradient", "in solves")
    with Daemon() as daemon:
        data = daemon.job("sample", system=SYSTEMS["van_der_pol"], seed=SEED)["dataset"]
        network = daemon.job("train", system=SYSTEMS["van_der_pol"], dataset=data, model=NEURAL, seed=SEED)["model"]
        for name, model in (("cancer_treatment", None), ("cart_pole", None), ("quadrotor", None),
                            ("van_der_pol", network)):
            request = {"system": SYSTEMS[name], "model": model}
            loss = {"controls": {control["name"]: 1 for control in SYSTEMS[name]["controls"]}}
            plain, full = daemon.fastest_plan(**request), daemon.fastest_plan(**request, loss_gradient=loss)
            added = full["trip_ms"] - plain["trip_ms"]
            report.row(name, "weights too" if model else "start, parameters", plain["trip_ms"], plain["solve_ms"],
                       added, times(added / plain["solve_ms"]))
            report.target(f"{name}: a gradient costs less than a solve", added < plain["solve_ms"])
