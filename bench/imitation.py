"""Learning through the planner, beside the results in chapter 5 of the thesis that thesis.py cites."""
import random
import statistics
from dataclasses import dataclass

from daemon import Daemon, Reply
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
SPREAD = 0.25
NOISE = 0.01
UNSEEN = 5


@dataclass
class Setting:
    """What the learner is shown. The noise on the states, starts included, is a share of each one's range there."""
    neural: bool
    demonstrations: int
    with_states: bool
    noise: float = 0
    time_limit: float = 600  # which no fit reaches, so that the figures do not depend on the machine


@dataclass
class Learned:
    known: System
    model: str
    seconds: float  # of the daemon's CPU


def elsewhere(daemon: Daemon, system: System, spread: float, rng: random.Random) -> System:
    """The system from another start, from which the expert has a plan. A start of 0 counts as 2% of its range."""
    def moved(state: System) -> System:
        size = abs(state["initial"]) or 0.02 * (state["max"] - state["min"])
        start = state["initial"] + rng.uniform(-spread, spread) * size
        return state | {"initial": min(state["max"], max(state["min"], start))}

    while True:
        case = system | {"states": [moved(state) for state in system["states"]]}
        if daemon.plan(system=case)["status"] == "optimal":
            return case


def starts(daemon: Daemon, system: System, count: int, spread: float = SPREAD,
           unseen_count: int = UNSEEN) -> tuple[list[System], list[System]]:
    """Those to demonstrate, of which the first is the system's own, and the unseen ones."""
    rng = random.Random(SEED)
    unseen = [elsewhere(daemon, system, spread, rng) for _ in range(unseen_count)]
    return [system, *(elsewhere(daemon, system, spread, rng) for _ in range(count - 1))], unseen


def demonstrate(daemon: Daemon, systems: list[System], setting: Setting) -> str:
    names = [variable["name"] for key in ("states", "controls") for variable in systems[0][key]]
    lines, rng = [",".join(["trajectory", "t", *names])], random.Random(SEED)
    for number, system in enumerate(systems):
        plan = daemon.plan(system=system)
        for k, now in enumerate(plan["time"]):
            states = [values[k] + rng.gauss(0, setting.noise * (max(values) - min(values)))
                      if setting.with_states or k == 0 else "" for values in plan["states"].values()]
            controls = [values[k] if k < len(values) else "" for values in plan["controls"].values()]
            lines.append(",".join(map(str, [number, now, *states, *controls])))
    return daemon.upload("\n".join(lines))


def learn(daemon: Daemon, shown: list[System], setting: Setting) -> Learned:
    known, model = (blind(shown[0]), NEURAL) if setting.neural else misinformed(shown[0])
    dataset = demonstrate(daemon, shown[:setting.demonstrations], setting)
    began = daemon.cpu_seconds()
    result = daemon.job("train", method="end_to_end", system=known, model=model, dataset=dataset, seed=SEED,
                        time_limit=setting.time_limit)
    return Learned(known, result["model"], daemon.cpu_seconds() - began)


def try_from(daemon: Daemon, case: System, known: System, model: str | Reply | None) -> Score:
    return score(daemon, case, daemon.plan(system=known | {"states": case["states"]}, model=model))


def without_guess(daemon: Daemon, model: str) -> Reply:
    return {key: value for key, value in daemon.call(f"/v1/models/{model}").items() if key != "guess"}


def replay(daemon: Daemon, case: System, system: System, factor: float = 1) -> Score:
    """What the expert's controls for one start, times a factor, score from another."""
    plan = daemon.plan(system=system)
    controls = {name: [factor * value for value in values] for name, values in plan["controls"].items()}
    return score(daemon, case, plan | {"controls": controls})


def describe(ours: Score) -> str:
    return "no plan" if ours.miss == float("inf") else f"misses by {ours.miss:.1%}" if ours.miss >= 0.01 \
        else f"{round(ours.gap, 4) + 0:+.2%}".replace("+0.00", "0.00")


def passed(scores: list[Score]) -> int:
    return sum(ours.within(0.01) for ours in scores)


def thesis(name: str, neural: bool) -> str:
    theirs = PUBLISHED[name][neural]
    return f"ends {theirs} off" if isinstance(theirs, str) else published(theirs)


def imitate_parametric(report: Report) -> None:
    report.table("Table 5.1: parameters, learned end-to-end", "system", "zero control", "untrained", "with states",
                 "noisy states", "unseen start", "controls alone", "unseen start", "s", "thesis")
    rows = []
    with Daemon() as daemon:
        for name in DOMAINS:
            system = SYSTEMS[name]
            shown, unseen = starts(daemon, system, 1)
            exact, noisy, alone = (learn(daemon, shown, Setting(False, 1, with_states, noise))
                                   for with_states, noise in ((True, 0), (True, NOISE), (False, 0)))
            rows.append([replay(daemon, system, system, 0),
                         *(try_from(daemon, system, exact.known, model) for model in (None, exact.model)),
                         *(try_from(daemon, case, learned.known, learned.model)
                           for learned in (noisy, alone) for case in (system, unseen[0]))])
            report.row(name, *map(describe, rows[-1]), f"{alone.seconds:.2f}", thesis(name, False))
    counts = [passed(list(column)) for column in zip(*rows)]
    report.row("within 1%", *counts, "", 8)
    report.target("parameters: all within 1% with states, and 12 with noisy states or none",
                  counts[2] == len(DOMAINS) and min(counts[3], counts[5]) >= 12)


def imitate_neural(report: Report) -> None:
    report.table("Networks, learned end-to-end from the controls of eight demonstrations", "system", "replayed",
                 "unseen start", "without the guess", f"of {UNSEEN} starts", "s")
    rows, seconds, many = [], [], 0
    with Daemon() as daemon:
        for name in DOMAINS:
            shown, unseen = starts(daemon, SYSTEMS[name], 8)
            learned = learn(daemon, shown, Setting(True, 8, False))
            bare = [try_from(daemon, case, learned.known, without_guess(daemon, learned.model)) for case in unseen]
            rows.append([replay(daemon, unseen[0], shown[0]),
                         try_from(daemon, unseen[0], learned.known, learned.model), bare[0]])
            seconds.append(learned.seconds)
            many += passed(bare)
            report.row(name, *map(describe, rows[-1]), passed(bare), f"{learned.seconds:.1f}")
    counts = [passed(list(column)) for column in zip(*rows)]
    report.row("within 1%", *counts, f"{many} of {UNSEEN * len(DOMAINS)}", f"median {statistics.median(seconds):.1f}")
    report.target("networks: from controls alone, 12 unseen starts within 1% without the guess", counts[2] >= 12)


def imitate_neural_few(report: Report) -> None:
    report.table("Table 5.2: networks, learned end-to-end from fewer demonstrations", "system", "four with states",
                 "unseen start", "s", "one, controls alone", "without the guess", "unseen start", "s", "thesis")
    rows = []
    with Daemon() as daemon:
        for name in DOMAINS:
            shown, unseen = starts(daemon, SYSTEMS[name], 4, spread=0.1, unseen_count=1)
            four = learn(daemon, shown, Setting(True, 4, True, time_limit=30))
            one = learn(daemon, shown, Setting(True, 1, False))
            trials: list[tuple[System, str | Reply]] = [
                (shown[0], four.model), (unseen[0], four.model), (shown[0], one.model),
                (shown[0], without_guess(daemon, one.model)), (unseen[0], one.model)]
            rows.append([try_from(daemon, case, one.known, model) for case, model in trials])
            cells = list(map(describe, rows[-1]))
            report.row(name, *cells[:2], f"{four.seconds:.1f}", *cells[2:], f"{one.seconds:.1f}", thesis(name, True))
    counts = [passed(list(column)) for column in zip(*rows)]
    report.row("within 1%", *counts[:2], "", *counts[2:], "", 6)
    report.target("networks: 10 within 1% with states, and 7 from one demonstration's controls",
                  counts[0] >= 10 and counts[2] >= 7)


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
