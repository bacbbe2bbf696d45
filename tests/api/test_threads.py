"""The threads that compute: a training's helpers, and those that yield to controllers."""
import os
from contextlib import suppress

import pytest

from harness import Daemon, wait_until
from samples import TRACKER, Json

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is no second core")


def training(daemon: Daemon, updates: int) -> Json:
    dataset = daemon.result(daemon.submit({"type": "sample", "system": "van_der_pol", "seed": 1}))["dataset"]
    return {"type": "train", "system": "van_der_pol", "dataset": dataset, "seed": 1, "batch_size": 128,
            "updates": updates, "model": {"kind": "neural", "hidden": [8]}}


def idle_threads(daemon: Daemon) -> set[str]:
    assert daemon.process
    with suppress(ProcessLookupError):
        threads = os.listdir(f"/proc/{daemon.process.pid}/task")
        return {thread for thread in threads if os.sched_getscheduler(int(thread)) == os.SCHED_IDLE}
    return idle_threads(daemon)


def test_a_model_is_the_same_with_helpers(own: Daemon) -> None:
    layers = []
    for workers in (1, 2):
        model = own.start("--workers", workers).result(own.submit(training(own, 20)))["model"]
        layers.append(own.get(f"/v1/models/{model}")["layers"])
        own.stop()
    assert layers[0] == layers[1]


@pytest.mark.parametrize("workers", [1, 2])
def test_helpers_keep_to_workers_yield_and_end_with_their_job(own: Daemon, workers: int) -> None:
    job = own.start("--workers", workers).submit(training(own, 10**6))
    wait_until(lambda: own.get(job)["progress"].get("iteration", 0) > 10)
    assert not idle_threads(own)
    own.post("/v1/controllers", {"system": TRACKER, "steps": 10})
    assert len(idle_threads(own)) == workers
    own.call("DELETE", job)
    wait_until(lambda: not idle_threads(own))


def test_a_thread_that_has_yielded_takes_further_plans_and_then_ends(own: Daemon) -> None:
    def threads_after_a_plan() -> set[str]:
        assert own.post("/v1/plan", {"system": TRACKER, "steps": 10})["status"] == "optimal"
        return idle_threads(own)

    own.start("--workers", 1).post("/v1/controllers", {"system": TRACKER, "steps": 10})
    wait_until(lambda: set() != threads_after_a_plan() == threads_after_a_plan() == threads_after_a_plan())
    wait_until(lambda: not idle_threads(own))
