"""Requests that combine limits: each is answered within the memory budget, or refused before it starts.

With STRESS set, there are more and larger ones, the kernel caps the daemon's memory and processor time, and the
figures are printed. SEED gives other requests. Times are the daemon's processor time.
"""
import math
import os
import random
import re
import resource
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import outsize
import pytest
from figures import STRESS
from harness import PATIENCE, Daemon, Reply, receive
from outsize import Document

BUDGET_MB, REQUESTS, TIME_LIMIT = (256, 200, 0.3) if STRESS else (16, 40, 0.05)
ALLOWANCE_MB = 128  # freed blocks that are kept for reuse, SQLite's cache, and OpenBLAS's buffers
UNTOUCHED_MB = 512  # stacks and buffers that count against the kernel's cap without being resident
MOST_SECONDS, MOST_REFUSING_SECONDS, MOST_OVERRUN_SECONDS = 170, 2, 2
REFUSAL = re.compile(r"MB of memory, and its budget is|than its budget of|the limit|more than 2000000 operations")
OUT_OF_TIME = "the time limit passed before there was a result"


class Generator:
    """Sizes are spread evenly in their logarithm, with a share at the very limit."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)

    def size(self, limit: int, quick_limit: int = 0) -> int:
        most = limit if STRESS else quick_limit or limit
        return most if self.chance.random() < 0.15 else round(most ** self.chance.random())

    def system(self, plain: bool = False) -> Document:
        states = self.size(512, 32)
        system = outsize.chain(states, self.size(64, 8), self.size(states))
        for extend, limit in ((outsize.with_product, 5000), (outsize.with_nesting, 98),
                              (outsize.with_definitions, 5000), (outsize.with_parameters, 1999),
                              (outsize.with_outputs, 256), (outsize.with_constraints, 512), (outsize.with_kinks, 2000)):
            if self.chance.random() < 0.25 and not (plain and extend in (outsize.with_constraints, outsize.with_kinks)):
                system = extend(system, self.size(limit, 98))
        return system

    def hidden(self) -> list[int]:
        return [self.size(600, 64) for _ in range(self.chance.randint(1, 2))]

    def scenario(self, plain: bool = False) -> Document:
        system = self.system(plain)
        model = {"model": outsize.network(system, self.hidden())} if self.chance.random() < 0.2 else {}
        return {"system": system, "steps": self.size(100000)} | model

    def data(self, system: Document) -> Document:
        columns = len(system["states"]) + len(system["controls"]) + 2
        rows = max(20, self.size(1500000, 20000) // columns)
        return outsize.dataset(system, rows, self.size(min(rows // 10, 1000)), self.chance.choice([1, 128, 128]),
                               self.size(800) if rows < 100 else 0)

    def plan(self) -> Document:
        choose = self.chance.choice
        if self.chance.random() < 0.2:
            return self.scenario(plain=True) | {"method": choose(["sweep", "msa", "neural_control"])}
        request = self.scenario()
        length = choose([length for length in range(1, 33) if request["steps"] % length == 0])
        return request | choose([
            {}, {"hold": choose(["linear", "quadratic"])}, {"segments": request["steps"] // length},
            {"method": choose(["single_shooting", "trapezoidal", "hermite_simpson"])},
            {"solver": choose(["ipopt", "sqp", "inexact_newton", "augmented_lagrangian", "extragradient", "agda"])},
            {"integrator": choose(["euler", "trapezoid"]), "substeps": self.size(4096)},
            {"sensitivities": True, "costates": True}, {"loss_gradient": {"states": {"x0": 1}}},
            {"starts": self.size(256), "trials": self.size(100)}, {"final": {"x0": 1000}}])

    def simulate(self) -> Document:
        request = self.scenario()
        return request | {"controls": dict.fromkeys(outsize.names(request["system"], "controls"), 0.5),
                          "integrator": self.chance.choice(["adaptive", "rk4", "trapezoid"]),
                          "substeps": self.size(4096)}

    def controller(self) -> Document:
        return self.scenario() | {"mode": self.chance.choice(["converged", "realtime"]), "deadline_ms": 60000}

    def closed_loop(self) -> Document:
        return {"controller": self.controller(), "period": 1 / self.size(100000)}

    def sample(self) -> Document:
        return self.scenario() | {"trajectories": self.size(1000), "smoothing": self.size(100)}

    def vector_field(self) -> Document:
        system = self.system()
        return {"system": system, "grid": dict.fromkeys(outsize.names(system, "controls"), 0)
                | {"x0": {"min": 0, "max": 1, "points": 1 + self.size(999999)}}}

    def predict(self) -> Document:
        system = self.system()
        return {"system": system, "dataset": self.data(system)}

    def train(self) -> Document:
        system = self.system(plain=True)
        neural = {"kind": "neural", "hidden": self.hidden()}
        parametric = {"kind": "parametric", "fit": {name: {} for name in list(system["parameters"])[:200]}}
        request = {"system": system} | self.chance.choice([
            {"model": neural}, {"model": neural, "window": self.size(2048), "batch_size": self.size(1024)},
            {"model": parametric}, {"model": parametric, "method": "end_to_end"},
            {"model": neural, "explore": {"trajectories": self.size(10000, 100)}}])
        return request if "explore" in request else request | {"dataset": self.data(system)}


@dataclass
class Trial:
    """A daemon with one worker, and what it did with each request."""
    daemon: Daemon
    outcomes: Counter[str] = field(default_factory=Counter)
    refusing: float = 0
    overrun: float = 0

    def read(self, name: str) -> str:
        assert self.daemon.process
        return Path(f"/proc/{self.daemon.process.pid}/{name}").read_text()

    def megabytes(self, name: str) -> float:
        return int(self.read("status").split(f"{name}:")[1].split()[0]) / 1024

    def seconds(self) -> float:
        return sum(map(int, self.read("stat").split()[13:15])) / os.sysconf("SC_CLK_TCK")

    def cap(self) -> None:
        assert self.daemon.process
        memory = int(self.megabytes("VmData") + BUDGET_MB + ALLOWANCE_MB + UNTOUCHED_MB) << 20
        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_DATA, (memory, memory))
        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    def call(self, method: str, path: str, body: Document | None = None) -> Reply:
        """Without the check against the schemas, which would take longer than all else."""
        return receive(self.daemon.send(method, path, body))

    def post(self, path: str, body: Document) -> Document | None:
        """The reply, unless the request was refused before it started or, run at once, had no result in time."""
        began = self.seconds()
        reply = self.call("POST", path, body)
        spent, document = self.seconds() - began, reply.json
        if reply.status < 300 or document["detail"] == OUT_OF_TIME:
            self.outcomes["accepted"] += 1
            if path in ("/v1/plan", "/v1/simulate"):
                self.overrun = max(self.overrun, spent - TIME_LIMIT)
            return document if reply.status < 300 else None
        assert reply.status == 422 and REFUSAL.search(document["detail"]), document
        self.outcomes["refused for memory" if "budget" in document["detail"] else "refused by another limit"] += 1
        self.refusing = max(self.refusing, spent)
        return None

    def run_job(self, request: Document) -> None:
        if posted := self.post("/v1/jobs", request | {"time_limit": TIME_LIMIT}):
            began = self.seconds()
            job = self.call("GET", f"/v1/jobs/{posted['id']}?wait={PATIENCE}").json
            self.overrun = max(self.overrun, self.seconds() - began - TIME_LIMIT)
            assert job["state"] == "succeeded" or job["error"] == OUT_OF_TIME, job["error"]

    def cancel_job(self, request: Document) -> None:
        if posted := self.post("/v1/jobs", request):
            time.sleep(TIME_LIMIT)
            began = self.seconds()
            assert self.call("DELETE", f"/v1/jobs/{posted['id']}").status == 204
            self.daemon.result(self.daemon.submit({"type": "plan", "system": "van_der_pol"}))  # the worker is free
            self.overrun = max(self.overrun, self.seconds() - began)


def test_requests_that_combine_limits(own: Daemon, capsys: pytest.CaptureFixture[str]) -> None:
    trial = Trial(own.start("--memory", BUDGET_MB, "--workers", 1))
    generator = Generator(int(os.environ.get("SEED", 1)))
    idle = trial.megabytes("VmRSS")
    if STRESS:
        trial.cap()
    kinds: list[Callable[[], Document]] = [
        generator.plan, generator.simulate, generator.plan, generator.train, generator.closed_loop, generator.plan,
        generator.sample, generator.train, generator.predict, generator.plan, generator.vector_field]
    for index in range(REQUESTS):
        kind = kinds[index % len(kinds)]
        request = kind() | {"type": kind.__name__}
        if index % 3 == 0 and request["type"] in ("plan", "simulate"):
            trial.post(f"/v1/{request['type']}", request | {"time_limit": TIME_LIMIT})
        else:
            (trial.cancel_job if index % 4 == 1 else trial.run_job)(request)
    assert min(trial.outcomes["accepted"], trial.outcomes["refused for memory"]) >= REQUESTS // 10, trial.outcomes
    if not STRESS:
        return
    growth = trial.megabytes("VmHWM") - idle
    with capsys.disabled():
        print(f"\nlimits: {dict(trial.outcomes)} at --memory {BUDGET_MB}; resident memory rose by {growth:.0f} MB; "
              f"slowest refusal {trial.refusing:.2f} s; longest past a time limit or a cancel {trial.overrun:.2f} s")
    assert growth <= BUDGET_MB + ALLOWANCE_MB
    assert trial.refusing <= MOST_REFUSING_SECONDS and trial.overrun <= MOST_OVERRUN_SECONDS


@pytest.mark.parametrize("path, more", [("/v1/plan", {}), ("/v1/jobs", {"type": "plan"}), ("/v1/controllers", {})])
def test_a_refusal_gives_an_estimate_that_holds(own: Daemon, path: str, more: Document) -> None:
    request = {"system": outsize.chain(4), "substeps": 1} | more
    own.start("--memory", 16)
    refusal = own.request("POST", path, request | {"steps": 100000})
    subject = "controller" if "controllers" in path else "request"
    refusal.assert_problem(422, "MB of memory, and its budget is 16 MB; take fewer steps")
    estimate = re.match(rf"this {subject} needs about (\d+) MB", refusal.json["detail"])
    assert estimate and own.get("/v1/jobs")["items"] == []

    fitting = 100000 * 16 / int(estimate[1])
    assert own.request("POST", path, request | {"steps": math.ceil(1.1 * fitting)}).status == 422
    accepted = own.post(path, request | {"steps": int(0.8 * fitting)})
    assert more == {} or own.result(f"/v1/jobs/{accepted['id']}")["status"] == "optimal"


def test_ipopt_is_refused_where_only_our_own_solver_fits(own: Daemon) -> None:
    request = {"system": outsize.chain(2), "steps": 5000}
    own.start("--memory", 16)
    own.request("POST", "/v1/plan", request | {"solver": "ipopt"}).assert_problem(422, "or the solver 'riccati'")
    assert own.post("/v1/plan", request)["status"] == "optimal"


def test_a_closed_loop_ends_at_its_time_limit_and_not_at_a_steps_deadline(own: Daemon) -> None:
    """A step of this controller would go on for longer than the test has patience."""
    system = outsize.chain(4)
    controller = {"system": system, "model": outsize.network(system, [64, 64], gain=30), "substeps": 4096,
                  "deadline_ms": 60000}
    job = own.start().post(f"/v1/jobs?wait={PATIENCE - 5}",
                           {"type": "closed_loop", "controller": controller, "time_limit": 0.2})
    assert job["error"] == OUT_OF_TIME
