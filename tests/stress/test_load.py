"""Many clients at once: all are answered, the daemon does not grow, and steps come first."""
import http.client
import multiprocessing
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from figures import STRESS, Latency, process_figure, resident_mb, seconds_for, show, threads_and_files
from harness import PATIENCE, wait_until
from samples import ENDLESS, SLIDER
from traffic import Busy, Client, audit

CLIENTS, REQUESTS, STAGES = (256, 100_000, 10) if STRESS else (32, 1200, 2)
full_size_only = pytest.mark.skipif(not STRESS, reason="it only measures")


def connect(daemon, seed=0):
    return Client(seed, http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=4 * PATIENCE))


def test_mixed_load(own):
    def act_until(client, requests):
        while client.statuses.total() < requests:
            client.act()

    own.start("--workers", 2)
    at_rest = threads_and_files(own)
    clients = [connect(own, seed) for seed in range(CLIENTS)]
    memory, held, start = [], [], time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as threads:
        for stage in range(1, STAGES + 1):
            list(threads.map(act_until, clients, [stage * REQUESTS / STAGES / CLIENTS] * CLIENTS))
            memory.append(resident_mb(own))
            held.append(threads_and_files(own))
    statuses = sum((client.statuses for client in clients), Counter())
    show(f"requests of {CLIENTS} clients", f"{statuses.total()} in {time.monotonic() - start:.0f} s")
    show("statuses", dict(sorted(statuses.items())))
    show("resident MB, by stage", memory)
    show("threads and files, by stage", held)
    show("write-ahead log, MB", own.database.with_name("test.db-wal").stat().st_size >> 20)
    audit(own, clients)
    wait_until(lambda: threads_and_files(own) == at_rest)
    show("threads and files, before and after", at_rest)
    assert not own.events("fault")
    assert not STRESS or max(memory[STAGES // 2:]) <= 1.1 * max(memory[:STAGES // 2])


@full_size_only
def test_memory_returns_after_large_requests(own):
    def ask(seed):
        with closing((client := connect(own, seed)).connection):
            for steps in (5000, 20_000, 50_000):
                with suppress(Busy):
                    client.call("POST", "/v1/plan", {"system": SLIDER, "steps": steps})
                    client.create("datasets", {"t": list(range(4 * steps))})

    before = resident_mb(own.start())
    with ThreadPoolExecutor(32) as threads:
        list(threads.map(ask, range(32)))
    show("resident MB before a burst, and at its peak", (before, process_figure(own, "status", "VmHWM") >> 10))
    try:
        wait_until(lambda: resident_mb(own) < before + 100)  # 64 are kept on purpose
    finally:
        show("resident MB afterwards", resident_mb(own))


def stepper(daemon):
    client = connect(daemon)
    path = client.create("controllers", {"system": "van_der_pol", "horizon": 5, "steps": 50, "mode": "realtime"})

    def step():
        reply = client.call("POST", f"{path}/step", {"state": {"x": 1, "v": 0}, "time": 0})
        assert reply.json["status"] in ("optimal", "approximate")
    return step


def test_steps_are_answered_while_plans_are_refused(own):
    step = stepper(own.start("--workers", 1))
    own.submit(ENDLESS)
    endless_run = {"system": SLIDER, "controls": {"u": 1}, "integrator": "rk4", "steps": 10_000, "substeps": 4096}
    with ExitStack() as calls:
        for _ in range(64):
            calls.enter_context(closing(own.send("POST", "/v1/simulate", endless_run)))
        wait_until(lambda: own.metrics()["costate_solves_running"] == 64)
        own.request("POST", "/v1/plan", {"system": SLIDER}).assert_problem(429, "64 requests are running")
        for _ in range(20):
            step()


def flood(daemon, finished):
    """From more clients than may compute at once."""
    def keep_asking(seed):
        client, plan = connect(daemon, seed), {"type": "plan", "system": "cart_pole", "steps": 200}
        while not finished.is_set():
            try:
                client.call("POST", "/v1/plan" if seed % 8 else "/v1/jobs?wait=60", plan, (200, 202))
            except Busy:
                finished.wait(1)  # as Retry-After says

    with ThreadPoolExecutor(96) as threads:
        list(threads.map(keep_asking, range(96)))


@full_size_only
def test_step_latency_under_a_flood(own):
    def measure():
        return Latency.of([time.sleep(0.002) or seconds_for(step) for _ in range(5000)])

    step = stepper(own.start())
    step()
    show("a step, alone", measure())
    finished = multiprocessing.Event()
    flooder = multiprocessing.Process(target=flood, args=(own, finished))  # or its threads would hold up the timing
    flooder.start()
    try:
        wait_until(lambda: own.metrics()["costate_solves_running"] >= 32)
        flooded = measure()
    finally:
        finished.set()
        flooder.join()
    show("a step, in a flood of plans and jobs", flooded)
    show("plans solved in that flood", int(own.metrics()['costate_solve_seconds_count{type="plan"}']))
    assert flooder.exitcode == 0 and flooded.median < 2 and flooded.p99 < 20
