"""How fast a controller's step is, alone and beside training, and how much replanning makes up for a poor model."""
import json
import math
import os
import random
import socket
import statistics
import time
from dataclasses import dataclass, field

import peer
from daemon import Daemon, Reply
from problems import NAME, System, load_all
from report import Report, times

SYSTEMS = load_all()
STEPS, PERIODS = 50, 150
NETWORK_LEAD, TAIL = 20, 5


class Stepper:
    """A new realtime controller, called through a bare socket: http.client would take longer than the daemon."""

    def __init__(self, daemon: Daemon, system: System, unix: bool, **options: object) -> None:
        self.controller = daemon.call("/v1/controllers", system=system, steps=STEPS, mode="realtime", **options)
        self.socket = socket.socket(socket.AF_UNIX if unix else socket.AF_INET)
        self.socket.connect(daemon.socket_path if unix else ("127.0.0.1", daemon.port))

    def step(self, **request: object) -> tuple[Reply, float]:
        """The reply, and the round trip in microseconds."""
        body = json.dumps(request)
        message = (f"POST /v1/controllers/{self.controller['id']}/step HTTP/1.1\r\nHost: localhost\r\n"
                   f"Content-Length: {len(body)}\r\n\r\n{body}").encode()
        began = time.perf_counter()
        self.socket.sendall(message)
        reply = self.socket.recv(4096)
        while reply and not reply.endswith(b"}"):
            reply += self.socket.recv(4096)
        trip = 1e6 * (time.perf_counter() - began)
        return json.loads(reply.partition(b"\r\n\r\n")[2]), trip


@dataclass
class Loops:
    """Times are in microseconds. The rest is of the last loop."""
    solves: list[float] = field(default_factory=list)
    trips: list[float] = field(default_factory=list)
    states: list[list[float]] = field(default_factory=list)
    cost: float = 0
    substeps: int = 1


def run_loops(daemon: Daemon, system: System, count: int = 10, unix: bool = False, pause: float = 0,
              **options: object) -> Loops:
    """Each loop's first step is a whole cold plan, and is not timed."""
    stepper, loops = Stepper(daemon, system, unix, **options), Loops()
    plant, period = peer.Equations(system).step(2), system["horizon"] / STEPS
    names = [state["name"] for state in system["states"]]
    with stepper.socket:
        for _ in range(count):
            loops.states, loops.cost = [[state["initial"] for state in system["states"]]], 0
            for k in range(PERIODS):
                reply, trip = stepper.step(state=dict(zip(names, loops.states[-1])), time=k * period)
                if k > 0:
                    loops.solves.append(1e3 * reply["solve_ms"])
                    loops.trips.append(trip)
                state, cost = plant(loops.states[-1], list(reply["control"].values()), k * period, period)
                loops.states.append(state.elements())
                loops.cost += float(cost)
                if pause:
                    time.sleep(pause)
    loops.substeps = stepper.controller["substeps"]
    return loops


def median_and_p99(values: list[float]) -> tuple[float, float]:
    return statistics.median(values), statistics.quantiles(values, n=100)[-1]


def record(daemon: Daemon, system: System, runs: int, seed: int = 0, noise: float = 0) -> dict[str, list[float]]:
    """Runs of ten steps from near the best plan, under random controls. `noise` is a share of each state's range."""
    rng, plan = random.Random(seed), daemon.plan(system=system, steps=STEPS)
    plant, period = peer.Equations(system).step(4), system["horizon"] / STEPS
    spans = {name: max(series) - min(series) for name, series in plan["states"].items()}
    rows = []
    for run in range(runs):
        node = rng.randrange(STEPS)
        state = [series[node] + 0.2 * spans[name] * rng.uniform(-1, 1) for name, series in plan["states"].items()]
        for k in range(11):
            control = [rng.uniform(item["min"], item["max"]) for item in system["controls"]]
            rows.append([run, k * period, *(rng.gauss(x, noise * span) for x, span in zip(state, spans.values())),
                         *control])
            state = plant(state, control, 0, period)[0].elements()
    return dict(zip(["trajectory", "t", *plan["states"], *plan["controls"]], map(list, zip(*rows))))


def neural_step(report: Report) -> None:
    report.table("A realtime step with a 2 x 32 network, in µs", "problem", "median", "p99",
                 "warm compiled Fatrop", "p99", "lead", "cost / that with the equations")
    system = SYSTEMS["cart_pole_balance"]
    with Daemon() as daemon:
        model = daemon.job("train", system=system, dataset=record(daemon, system, 100), time_limit=5,
                           model={"kind": "neural", "hidden": [32, 32]})["model"]
        loops = run_loops(daemon, system, model=model, extrapolate=True)  # the same program as the peer's
        exact = run_loops(daemon, system, 1)
        learned = system | {"model": daemon.call(f"/v1/models/{model}")}
    theirs = [1e3 * ms for ms in peer.replanning_ms(learned, STEPS, loops.substeps, loops.states)]
    lead = statistics.median(theirs) / statistics.median(loops.solves)
    report.row(system["name"], *median_and_p99(loops.solves), *median_and_p99(theirs), times(lead),
               f"{loops.cost / exact.cost:.4f}")
    report.target(f"a network's step {NETWORK_LEAD}x Fatrop", lead >= NETWORK_LEAD)


def latency(report: Report) -> None:
    report.table("A step's round trip beside training, in µs", "workers training", "over", "pause between steps",
                 "median", "p99", "p99 / median")
    system, cores = SYSTEMS["cart_pole_balance"], len(os.sched_getaffinity(0))
    for workers in sorted({0, cores - 1, cores}):
        with Daemon("--workers", str(workers)) as daemon:
            data = record(daemon, system, 300)
            jobs = [daemon.call("/v1/jobs", type="train", system=system, dataset=data,
                                model={"kind": "neural", "hidden": [48, 48]})["id"] for _ in range(10 * workers)]
            for unix, pause in ((False, 0), (True, 0), (False, 0.001)):
                median, p99 = median_and_p99(run_loops(daemon, system, 20, unix, pause).trips)
                report.row(workers, "Unix socket" if unix else "TCP", "1 ms" if pause else "none", median, p99,
                           times(p99 / median))
                report.target(f"p99 within {TAIL}x the median beside {workers} workers", p99 <= TAIL * median)
            if jobs and daemon.call(f"/v1/jobs/{jobs[-1]}")["state"] != "queued":
                raise RuntimeError("the workers may have run out of training")


def poor_model(daemon: Daemon, system: System, flaw: float, seed: int) -> object:
    """Every parameter off by the share `flaw`, up or down; or from 1 upwards, a network trained on that many runs."""
    if flaw >= 1:
        return daemon.job("train", system=system, dataset=record(daemon, system, int(flaw), seed, 0.01),
                          seed=seed, model={"kind": "neural"}, time_limit=3)["model"]
    rng, dynamics = random.Random(seed), json.dumps([system["dynamics"], system.get("definitions")])
    return {"kind": "parametric", "parameters": {name: value * (1 + rng.choice((-flaw, flaw)))
                                                 for name, value in system["parameters"].items()
                                                 if name in NAME.findall(dynamics)}}


def true_costs(daemon: Daemon, system: System, model: object) -> list[float]:
    """On the true system: of the model's plan, of replanning, and of that with an offset estimated for each rate."""
    controller = {"system": system, "model": model, "steps": STEPS, "shrinking": True, "deadline_ms": 50}
    estimator = {"disturbances": [state["name"] for state in system["states"]]}
    controls = daemon.plan(system=system, model=model, steps=STEPS)["controls"]
    costs = []
    for kind, request in (("simulate", {"system": system, "controls": controls}),
                          ("closed_loop", {"controller": controller}),
                          ("closed_loop", {"controller": controller | {"estimator": estimator}})):
        try:
            costs.append(daemon.job(kind, **request, time_limit=5)["cost"])
        except RuntimeError:  # there was no plan, or the plant blew up
            costs.append(math.inf)
    return costs


def replanning(report: Report) -> None:
    report.table("Cost above the optimum on the true system, median of 5 models", "system", "model", "open loop",
                 "replanning", "with disturbances")
    with Daemon() as daemon:
        for name in ("cancer_treatment", "mould_fungicide", "van_der_pol", "cart_pole_balance"):
            states = [{key: value for key, value in state.items() if key != "final"}
                      for state in SYSTEMS[name]["states"]]  # or a missed target would look cheap
            system = SYSTEMS[name] | {"states": states}
            best = daemon.plan(system=system, steps=STEPS)["cost"]
            for flaw in (0.1, 0.5, 20, 5, 2):
                costs = [true_costs(daemon, system, poor_model(daemon, system, flaw, seed)) for seed in range(5)]
                report.row(name, f"network, {flaw} runs" if flaw >= 1 else f"parameters {flaw:.0%} off",
                           *(f"{statistics.median(column) / best - 1:,.1%}" for column in zip(*costs)))
