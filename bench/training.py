"""How fast training is, against JAX and as data grows."""
import contextlib
import math
import os
import statistics
import time
from collections.abc import Iterator

import jax_peer
import peer
from daemon import Daemon, Reply
from problems import System
from report import Report, times
from thesis import NEURAL, SEED, SYSTEMS, blind

PEER_SECONDS, UPDATE_LEAD, PLAN_LEAD = 30, 2, 20
PEER_WINDOWS = (1, 10, 40)  # steps that the peer runs freely for in its loss
Series = dict[str, list[float]]


def names(system: System, key: str) -> list[str]:
    return [item["name"] for item in system[key]]


def walks(daemon: Daemon, system: System, count: int, seed: int) -> tuple[str, Series]:
    dataset = daemon.job("sample", system=system, trajectories=count, seed=seed)["dataset"]
    return dataset, daemon.call(f"/v1/datasets/{dataset}")["data"]


def timed_training(daemon: Daemon, **request: object) -> tuple[Reply, float]:
    began = time.perf_counter()
    return daemon.job("train", **request), time.perf_counter() - began


def free_run_errors(daemon: Daemon, system: System, model: object, unseen: Series) -> list[float]:
    """Per trajectory, run from its first row: the RMS error of the states, each over its standard deviation."""
    states, errors, first = names(system, "states"), [], 0
    spreads = {name: statistics.pstdev(unseen[name]) for name in states}
    for run in daemon.job("predict", system=blind(system), model=model, warmup=1, dataset=unseen)["trajectories"]:
        errors.append(math.sqrt(statistics.fmean(
            math.inf if value is None else ((value - unseen[name][row]) / spreads[name]) ** 2
            for name in states for row, value in enumerate(run["states"][name], first))))
        first += len(run["states"][states[0]])
    return errors


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Keeps the peer's threads on one core, so that it is not charged CPU time for spinning on another."""
    def pin(cores: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    allowed = os.sched_getaffinity(0)
    pin({max(allowed)})
    try:
        yield
    finally:
        pin(allowed)


def training(report: Report) -> None:
    """Our defaults against the peer under each of its losses. The target is set by the best of them."""
    report.table("Free runs of 20 unseen trajectories, after training on 50", "system", "trained by", "CPU seconds",
                 "median run's error", "worst run's")
    with Daemon() as daemon:
        for system in (SYSTEMS[name] for name in ("cart_pole", "cancer_treatment")):
            (dataset, series), unseen = walks(daemon, system, 50, SEED), walks(daemon, system, 20, SEED + 1)[1]

            def score(label: str, model: object, seconds: float) -> float:
                errors = free_run_errors(daemon, system, model, unseen)
                report.row(system["name"], label, seconds, f"{statistics.median(errors):.1e}", f"{max(errors):.1e}")
                return statistics.median(errors)

            began = daemon.cpu_seconds()
            model = daemon.job("train", system=blind(system), dataset=dataset, model=NEURAL, seed=SEED)["model"]
            ours, networks = score("costate", model, daemon.cpu_seconds() - began), {}
            for window in PEER_WINDOWS:
                with one_core():
                    networks[window] = jax_peer.fit(series, names(system, "states"), names(system, "controls"),
                                                    [64, 64], "tanh", PEER_SECONDS, window, time.process_time)[0]
            best = min(score(f"JAX, {window}-step loss", network, PEER_SECONDS) for window, network in networks.items())
            report.target(f"{system['name']}: less error than JAX", ours < best)
        theirs = networks[jax_peer.WINDOW]
        plan = daemon.fastest_plan(system=blind(system), model=theirs, substeps=1)
    fatrop = peer.measure(system | {"model": theirs}, "fatrop", compiled=True)
    report.table("Planning through JAX's 2 x 64 network", "system", "ours, ms", "compiled Fatrop, ms", "lead")
    report.row(system["name"], plan["solve_ms"], fatrop.solve_ms, times(fatrop.solve_ms / plan["solve_ms"]))
    report.target(f"planning with a network {PLAN_LEAD}x", fatrop.solve_ms >= PLAN_LEAD * plan["solve_ms"]
                  and math.isclose(plan["cost"], fatrop.cost, rel_tol=1e-5))


def updates(report: Report) -> None:
    """The better of two tries each. Our time is that of the whole job, with its start, its losses and its result."""
    report.table("An update of a 2 x 100 sigmoid network, on 32 windows of 10 steps", "system", "ours, ms", "JAX, ms",
                 "lead")
    count, seconds = 3000, 2
    with Daemon() as daemon:
        for system in (SYSTEMS[name] for name in ("cancer_treatment", "cart_pole")):
            (dataset, series), ours, theirs = walks(daemon, system, 10, SEED), math.inf, math.inf
            for _ in range(2):
                ours = min(ours, timed_training(
                    daemon, system=blind(system), dataset=dataset, updates=count, validation=0,
                    batch_size=jax_peer.BATCH, window=jax_peer.WINDOW,
                    model=NEURAL | {"hidden": [100, 100], "activation": "sigmoid"})[1] / count)
                theirs = min(theirs, seconds / jax_peer.fit(series, names(system, "states"), names(system, "controls"),
                                                            [100, 100], "sigmoid", seconds)[1])
            report.row(system["name"], 1e3 * ours, 1e3 * theirs, times(theirs / ours))
            report.target(f"{system['name']}: an update {UPDATE_LEAD}x JAX", theirs >= UPDATE_LEAD * ours)


def rows(report: Report) -> None:
    report.table("A network for Van der Pol, with 1% noise", "rows", "iterations", "seconds", "µs per row",
                 "daemon's peak, MB")
    system, rates = SYSTEMS["van_der_pol"], []
    for runs in (250, 1000):
        with Daemon() as daemon:
            dataset = daemon.job("sample", system=system, trajectories=runs, noise=0.01, seed=SEED)["dataset"]
            result, seconds = timed_training(daemon, system=blind(system), dataset=dataset, model=NEURAL)
            rates.append(1e6 * seconds / result["rows"])
            report.row(f"{result['rows']:,}", result["iterations"], seconds, rates[-1], daemon.peak_megabytes())
            report.target(f"{result['rows']} rows under 1 GB", daemon.peak_megabytes() < 1000)
    report.target("training time linear in rows", rates[-1] <= 1.3 * rates[0])
